package opensearch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
)

// Spelling is an engine's word for the elected node.
type Spelling string

// The spellings. The zero value means ClusterManager.
const (
	ClusterManager Spelling = "cluster_manager" // OpenSearch
	Master         Spelling = "master"          // Elasticsearch; OpenSearch still takes it
)

// Discovery says how nodes find each other. Transport is required.
type Discovery struct {
	// Transport returns the host:port of the transport of the node of that name.
	Transport func(name string) string
	// Seeds are further hosts to look at, such as a headless service. They let nodes that start with their data find
	// each other even when there is no record.
	Seeds    []string
	Spelling Spelling
}

// Initial holds the settings that tell a starting node which cluster it is in. They are for one start only, and the
// node's other configuration must have none of them.
type Initial struct {
	Name  string   // node.name
	Seeds []string // discovery.seed_hosts
	// Founders is cluster.initial_cluster_manager_nodes, or cluster.initial_master_nodes. It is set for a founder only:
	// two wiped nodes that still had the list could form a second cluster.
	Founders []string
	Spelling Spelling
}

// NewInitial renders what a gate has admitted. The seeds are never empty, since a node that has neither seeds nor
// founders founds a cluster by itself.
func NewInitial(s bootstrap.Settings, d Discovery) (Initial, error) {
	in, err := newInitial(&s, &d)
	if err != nil {
		return Initial{}, fmt.Errorf("opensearch: %w", err)
	}
	return in, nil
}

func newInitial(s *bootstrap.Settings, d *Discovery) (Initial, error) {
	in := Initial{Name: s.Name, Seeds: slices.Clone(d.Seeds), Spelling: d.Spelling}
	switch {
	case d.Transport == nil:
		return in, errors.New("Discovery.Transport is nil")
	case d.Spelling != "" && d.Spelling != ClusterManager && d.Spelling != Master:
		return in, fmt.Errorf("the spelling %q is not cluster_manager or master", d.Spelling)
	case s.Action == bootstrap.Found:
		if in.Founders = slices.Clone(s.Founders); !slices.Contains(in.Founders, s.Name) {
			return in, fmt.Errorf("%q is to found a cluster, and is not among the founders", s.Name)
		}
		if _, err := bootstrap.CheckFounders(in.Founders, in.Founders); err != nil {
			return in, err
		}
	case s.Action != bootstrap.Join && s.Action != bootstrap.Resume:
		return in, fmt.Errorf("the action %q starts no process", s.Action)
	}
	for _, name := range append([]string{s.Name}, in.Founders...) {
		if err := checkName(name); err != nil {
			return in, err
		}
		in.Seeds = append(in.Seeds, d.Transport(name))
	}
	for _, p := range s.Peers {
		// The name comes first, because the address on record may be that of a pod that is gone.
		if p.Name != "" {
			in.Seeds = append(in.Seeds, d.Transport(p.Name))
		} else if p.Address != "" {
			in.Seeds = append(in.Seeds, p.Address)
		}
	}
	slices.Sort(in.Seeds)
	in.Seeds = slices.Compact(in.Seeds)
	for _, seed := range in.Seeds {
		if checkName(seed) != nil || strings.Contains(seed, "/") {
			return in, fmt.Errorf("the seed %q is not of the form host or host:port", seed)
		}
	}
	return in, nil
}

type setting struct {
	key    string
	values []string
}

func (in Initial) lists() []setting {
	lists := []setting{{"discovery.seed_hosts", in.Seeds}}
	switch {
	case len(in.Founders) == 0:
	case in.Spelling == Master:
		lists = append(lists, setting{"cluster.initial_master_nodes", in.Founders})
	default:
		lists = append(lists, setting{"cluster.initial_cluster_manager_nodes", in.Founders})
	}
	return lists
}

// Flags returns the settings as arguments for bin/opensearch or bin/elasticsearch.
func (in Initial) Flags() []string {
	flags := []string{"-Enode.name=" + in.Name}
	for _, s := range in.lists() {
		flags = append(flags, "-E"+s.key+"="+strings.Join(s.values, ","))
	}
	return flags
}

// YAML returns the settings as lines to append to a fresh copy of opensearch.yml or elasticsearch.yml.
func (in Initial) YAML() string {
	name, _ := json.Marshal(in.Name) // strings always marshal, and JSON is YAML
	text := fmt.Sprintf("node.name: %s\n", name)
	for _, s := range in.lists() {
		values, _ := json.Marshal(append([]string{}, s.values...))
		text += fmt.Sprintf("%s: %s\n", s.key, values)
	}
	return text
}
