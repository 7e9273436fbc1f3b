package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// Flags are the settings of etcd that bear on membership.
type Flags struct {
	Name, DataDir        string
	PeerURLs, ClientURLs []string
	// Cluster is the initial one, with the first URL of each name.
	Cluster      []Peer
	Token        string
	Joins, Force bool
	MaxLearners  int
}

// A Peer is one entry of --initial-cluster.
type Peer struct{ Name, URL string }

// settings has the value of each flag that is set, by its name.
type settings map[string]string

// Flags reads etcd's arguments, its variables and its config file. As in etcd, a file outranks the rest, and a flag that is set
// twice, by an argument and by a variable, is fatal.
func (c *Container) Flags(args []string) (Flags, error) {
	set, err := parseArgs(args)
	if err != nil {
		return Flags{}, err
	}
	if file := cmp.Or(set["config-file"], c.Env["ETCD_CONFIG_FILE"]); file != "" {
		set, err = c.parseFile(file)
	} else {
		err = set.addVariables(c.Env)
	}
	if err != nil {
		return Flags{}, err
	}
	return set.flags()
}

func parseArgs(args []string) (settings, error) {
	set := settings{}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			return nil, fmt.Errorf("%q is not a valid flag", args[i])
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case strings.ContainsAny(name, " \t\n"):
			return nil, fmt.Errorf("there is no flag %q", args[i])
		case hasValue:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
			value = args[i]
		default:
			value = "true"
		}
		set[name] = value
	}
	return set, nil
}

func (s settings) addVariables(env map[string]string) error {
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		rest, isEtcds := strings.CutPrefix(variable, "ETCD_")
		if !isEtcds || env[variable] == "" {
			continue
		}
		name := strings.ReplaceAll(strings.ToLower(rest), "_", "-")
		if _, twice := s[name]; twice {
			return fmt.Errorf("the variable %s conflicts with the flag --%s", variable, name)
		}
		s[name] = env[variable]
	}
	return nil
}

func (c *Container) parseFile(file string) (settings, error) {
	text, err := c.readFile(file)
	if err != nil {
		return nil, err
	}
	var values map[string]json.RawMessage
	if err := yaml.Unmarshal([]byte(text), &values); err != nil {
		return nil, fmt.Errorf("the config file %s: %w", file, err)
	}
	set := settings{}
	for name, raw := range values {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw) // a number, a truth value or a section
		}
		set[name] = value
	}
	return set, nil
}

func (s settings) flags() (Flags, error) {
	for _, name := range []string{"discovery", "discovery-srv", "discovery-token", "discovery-endpoints"} {
		if s[name] != "" {
			return Flags{}, fmt.Errorf("a cluster that is found by --%s %w", name, ErrUnreadable)
		}
	}
	if strict, err := strconv.ParseBool(s["strict-reconfig-check"]); err == nil && !strict {
		return Flags{}, fmt.Errorf("what etcd does without --strict-reconfig-check %w", ErrUnreadable)
	}
	f := Flags{Name: cmp.Or(s["name"], "default"), Token: cmp.Or(s["initial-cluster-token"], "etcd-cluster"), Joins: s["initial-cluster-state"] == "existing",
		PeerURLs:   strings.Split(cmp.Or(s["initial-advertise-peer-urls"], "http://localhost:2380"), ","),
		ClientURLs: strings.Split(cmp.Or(s["advertise-client-urls"], "http://localhost:2379"), ",")}
	f.DataDir = cmp.Or(s["data-dir"], f.Name+".etcd")
	var badForce, badLearners error
	f.Force, badForce = strconv.ParseBool(cmp.Or(s["force-new-cluster"], "false"))
	f.MaxLearners, badLearners = strconv.Atoi(cmp.Or(s["max-learners"], s["experimental-max-learners"], "1"))
	problems := []error{badForce, badLearners}
	if state := cmp.Or(s["initial-cluster-state"], "new"); state != "new" && !f.Joins {
		problems = append(problems, fmt.Errorf("--initial-cluster-state is %q", state))
	}
	for entry := range strings.SplitSeq(cmp.Or(s["initial-cluster"], f.Name+"="+f.PeerURLs[0]), ",") {
		name, peerURL, _ := strings.Cut(strings.TrimSpace(entry), "=")
		if name != "" && !slices.ContainsFunc(f.Cluster, func(p Peer) bool { return p.Name == name }) {
			f.Cluster = append(f.Cluster, Peer{name, peerURL})
		}
	}
	for _, text := range slices.Concat(f.PeerURLs, f.ClientURLs) {
		if Host(text) == "" {
			problems = append(problems, fmt.Errorf("%q is not a URL with a host and a port", text))
		}
	}
	return f, errors.Join(problems...)
}

// Host returns the host of one of etcd's URLs, or "" if it is malformed.
func Host(text string) string {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Port() == "" || u.Path != "" {
		return ""
	}
	return u.Hostname()
}
