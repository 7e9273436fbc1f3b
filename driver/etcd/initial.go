package etcd

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Initial holds the settings that tell a starting etcd which cluster it is in. They are for one start only.
type Initial struct {
	Name    string // --name
	PeerURL string // --initial-advertise-peer-urls
	Cluster string // --initial-cluster
	State   string // --initial-cluster-state
	Token   string // --initial-cluster-token; set for a founder only, and for a restore

	// These are set only in a recovery, for a Host that handles OpRebuild.
	Force bool // --force-new-cluster
	// Snapshot is the one to restore before etcd is started. Move the data directory aside, and run etcdutl with
	// [Initial.RestoreArgs].
	Snapshot string
}

// NewInitial renders what a gate has admitted. Of the config it needs only PeerURL.
//
// A member that resumes gets a list of itself alone, in the state "existing". etcd ignores both if the disk has data.
// If it has none after all, etcd exits, where its defaults would found a new cluster.
func NewInitial(s bootstrap.Settings, c Config) (Initial, error) {
	if c.PeerURL == nil {
		return Initial{}, errors.New("etcd: Config.PeerURL is nil")
	}
	in := Initial{Name: s.Name, State: "existing"}
	peers := []bootstrap.Peer{{Name: s.Name}}
	switch s.Action {
	case bootstrap.Found:
		if s.Token == "" {
			return Initial{}, errors.New("etcd: a founder's settings need a token")
		}
		in.State, in.Token, peers = "new", s.Token, nil
		for _, name := range s.Founders {
			peers = append(peers, bootstrap.Peer{Name: name})
		}
	case bootstrap.Join:
		peers = s.Peers // etcd wants every member's URL, those of learners and of the dead included
	case bootstrap.Resume:
	case bootstrap.Force:
		in.Force = true
	case bootstrap.Restore:
		if in.Snapshot, in.Token = s.Snapshot, s.Token; s.Snapshot == "" || s.Token == "" {
			return Initial{}, errors.New("etcd: the settings of a restore need a snapshot and a token")
		}
	default:
		return Initial{}, fmt.Errorf("etcd: the action %q starts no process", s.Action)
	}
	var entries, names []string
	for _, p := range peers {
		urls := p.Address
		if urls == "" {
			urls = c.PeerURL(p.Name)
		}
		if p.Name == "" || slices.Contains(names, p.Name) {
			p.Name = "member-" + p.ID // only its URLs matter, but entries of one name would be merged
		}
		if err := membership.CheckName(p.Name); err != nil {
			return Initial{}, fmt.Errorf("etcd: %w", err)
		}
		if names = append(names, p.Name); p.Name == s.Name {
			in.PeerURL = urls
		}
		for u := range strings.SplitSeq(urls, ",") {
			if err := checkURL(u); err != nil {
				return Initial{}, err
			}
			entries = append(entries, p.Name+"="+u)
		}
	}
	if in.PeerURL == "" {
		return Initial{}, fmt.Errorf("etcd: %q is not in its own list of members", s.Name)
	}
	in.Cluster = strings.Join(entries, ",")
	return in, nil
}

func checkURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Port() == "" || u.Path != "" || u.RawQuery != "" || strings.ContainsAny(text, ", ") ||
		!slices.Contains([]string{"http", "https", "unix", "unixs"}, u.Scheme) {
		return fmt.Errorf("etcd: the peer URL %q is not of the form scheme://host:port", text)
	}
	return nil
}

// Flags returns the settings as arguments for etcd.
func (in Initial) Flags() []string {
	flags := []string{"--name=" + in.Name, "--initial-advertise-peer-urls=" + in.PeerURL,
		"--initial-cluster=" + in.Cluster, "--initial-cluster-state=" + in.State}
	if in.Token != "" {
		flags = append(flags, "--initial-cluster-token="+in.Token)
	}
	if in.Force {
		flags = append(flags, "--force-new-cluster")
	}
	return flags
}

// RestoreArgs returns the arguments for etcdutl that restore a snapshot from that file into a data directory, which must not
// exist.
func (in Initial) RestoreArgs(file, dataDir string) []string {
	return []string{"snapshot", "restore", "--name=" + in.Name, "--data-dir=" + dataDir, "--initial-advertise-peer-urls=" + in.PeerURL,
		"--initial-cluster=" + in.Cluster, "--initial-cluster-token=" + in.Token, "--", file}
}
