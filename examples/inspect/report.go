package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/quorate-go/quorate/membership"
)

type report struct {
	Members []member `json:"members"`
	// Margin is how many further failures the cluster survives. Below 0 it has no quorum.
	Margin int `json:"margin"`
	// Authoritative says that a cluster with quorum gave the list.
	Authoritative bool      `json:"authoritative"`
	Warnings      []warning `json:"warnings"`
}

type member struct {
	Name     string            `json:"name"`
	ID       string            `json:"id"`
	Role     membership.Role   `json:"role"`
	Health   membership.Health `json:"health"`
	Leader   bool              `json:"leader"`
	Version  string            `json:"version,omitempty"`
	PeerURLs string            `json:"peerURLs"`
	Detail   string            `json:"detail,omitempty"`
	Restart  answer            `json:"restart"`
	Remove   answer            `json:"remove"`
}

// An answer says whether a step is safe now, and why not.
type answer struct {
	Safe    bool              `json:"safe"`
	Reason  membership.Reason `json:"reason,omitempty"`
	Message string            `json:"message,omitempty"`
}

func (a answer) String() string {
	if a.Safe {
		return "safe"
	}
	return "no: " + string(a.Reason)
}

type warning struct {
	Kind    string `json:"kind"`
	Member  string `json:"member,omitempty"`
	Message string `json:"message"`
}

func (r *report) write(w io.Writer, asJSON bool) error {
	if asJSON {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		return enc.Encode(r)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tROLE\tHEALTH\tVERSION\tRESTART\tREMOVE")
	var reasons []string
	for _, m := range r.Members {
		role := string(m.Role)
		if m.Leader {
			role += ", leader"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", cmp.Or(m.Name, "-"), m.ID, role, m.Health, cmp.Or(m.Version, "-"), m.Restart, m.Remove)
		reasons = append(reasons, m.Restart.Message, m.Remove.Message)
	}
	_ = table.Flush() // a Builder cannot fail
	fmt.Fprintf(&text, "\nmargin: %d (%s)\n", r.Margin, meaning(r.Margin))
	for _, warning := range r.Warnings {
		fmt.Fprintf(&text, "warning: %s\n", warning.Message)
	}
	said := map[string]bool{"": true}
	for _, reason := range reasons {
		if !said[reason] {
			said[reason] = true
			fmt.Fprintf(&text, "why not: %s\n", reason)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func meaning(margin int) string {
	switch {
	case margin < 0:
		return "there is no quorum"
	case margin == 0:
		return "one more failure would lose quorum"
	}
	return "so many more voters may fail"
}
