package aistore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/httpcall"
)

// Initial holds the settings that tell a starting node which cluster it is in. They are for one start only. In JSON it
// is those fields of the section "proxy" of the cluster's configuration file.
type Initial struct {
	PrimaryURL   string `json:"primary_url"`
	OriginalURL  string `json:"original_url"`
	DiscoveryURL string `json:"discovery_url"`

	// OwnMap says that no primary was found, and that the node is to go by the map on its disk. The URLs are then only
	// places to look.
	OwnMap bool `json:"-"`
}

// Env returns the setting as an environment variable, for nodes that share one configuration file. It takes precedence
// over that file, whose URLs should then all be a service's.
//
// It is empty under OwnMap, and AIS_PRIMARY_EP must then not be set. The variable outranks the map on disk too, so after a
// full stop it would tell the primary that another node is, and nothing would start.
func (in Initial) Env() []string {
	if in.OwnMap {
		return nil
	}
	return []string{"AIS_PRIMARY_EP=" + in.PrimaryURL}
}

// NewInitial renders what a gate has admitted. Only a founder gets its own URL, since a node with an empty disk that finds
// itself named as the primary founds a second cluster.
//
// Once the cluster has formed it looks for the primary, as [FindPrimary] does. If there is none, a newcomer gets that
// error, and should try again. A node that resumes is pointed at another member instead: it has a map of its own, and
// the cluster may be waiting for it.
//
// For some seconds after its start a primary lets targets in without a rebalance, which hides objects. In that time a node
// that is not in its map gets an error too, and should try again.
func NewInitial(ctx context.Context, s bootstrap.Settings, c Config) (Initial, error) {
	d, err := New(c)
	if err != nil {
		return Initial{}, err
	}
	in, err := d.initial(ctx, &s)
	if err != nil {
		return Initial{}, fmt.Errorf("aistore: the settings of %s: %w", s.Name, err)
	}
	return in, nil
}

func (d *Driver) initial(ctx context.Context, s *bootstrap.Settings) (Initial, error) {
	self, err := httpcall.Base(d.config.URL(s.Name))
	switch {
	case err != nil:
		return Initial{}, err
	case s.Action == bootstrap.Found && !slices.Equal(s.Founders, []string{s.Name}):
		return Initial{}, fmt.Errorf("the founders are %q, and AIStore is founded by one proxy alone", s.Founders)
	case s.Action == bootstrap.Found:
		return d.towards(self), nil
	case s.Action != bootstrap.Join && s.Action != bootstrap.Resume:
		return Initial{}, fmt.Errorf("the action %q starts no process", s.Action)
	}
	others, err := d.others(s, self)
	switch {
	case err != nil:
		return Initial{}, err
	case len(s.Founders) > 0:
		// The founder has no map to show until others have registered with it.
		return d.towards(others[0]), d.caller.mayJoinFounder(ctx, others[0])
	}
	primary, err := d.caller.findPrimary(ctx, others, self, s.ClusterID)
	switch {
	case err == nil:
		return d.towards(primary.URL), d.caller.mayJoin(ctx, primary.URL, s, self)
	case s.Action == bootstrap.Join || ctx.Err() != nil:
		return Initial{}, err
	}
	in := d.towards(others[0])
	in.OwnMap = true
	return in, nil
}

// mayJoinFounder is an error between the founder's start and the moment that it is ready. Before that, it needs the others
// in order to start at all.
func (c caller) mayJoinFounder(ctx context.Context, url string) error {
	founder, err := c.endpoint(url)
	if err != nil {
		return err
	}
	if h, silent := readHealth(ctx, founder); silent == nil && h.started() {
		return needReadyPrimary(ctx, founder)
	}
	return nil
}

// mayJoin is an error if the node's start would change the map, and the primary is not ready for that. A target that was
// shut down has left the map, and comes back as a newcomer does.
func (c caller) mayJoin(ctx context.Context, url string, s *bootstrap.Settings, self string) error {
	primary, err := c.endpoint(url)
	if err != nil {
		return err
	}
	unready := needReadyPrimary(ctx, primary)
	if unready == nil || s.Action == bootstrap.Join {
		return unready
	}
	m, err := readMap(ctx, primary)
	if err == nil && slices.ContainsFunc(m.nodes(), func(n node) bool { return n.Public.URL == self }) {
		return nil
	}
	return unready
}

func (d *Driver) towards(url string) Initial {
	return Initial{PrimaryURL: url, OriginalURL: url, DiscoveryURL: cmp.Or(d.config.DiscoveryURL, url)}
}

// others returns the URLs of the founder, the service and the peers, in that order and without self. There is at least one.
func (d *Driver) others(s *bootstrap.Settings, self string) ([]string, error) {
	var urls, others []string
	for _, name := range s.Founders {
		urls = append(urls, d.config.URL(name))
	}
	if d.config.DiscoveryURL != "" {
		urls = append(urls, d.config.DiscoveryURL)
	}
	for _, p := range s.Peers {
		if p.Name != "" {
			urls = append(urls, d.config.URL(p.Name))
		} else if p.Address != "" {
			urls = append(urls, p.Address)
		}
	}
	for _, url := range urls {
		base, err := httpcall.Base(url)
		if err != nil {
			return nil, err
		}
		if base != self && len(others) < quorate.MaxMembers {
			others = append(others, base)
		}
	}
	if len(others) == 0 {
		return nil, errors.New("no other member is on record; set Config.DiscoveryURL")
	}
	return others, nil
}
