package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// inspect finds the members through the endpoints, and has the library judge them.
func inspect(ctx context.Context, o *options) (report, error) {
	// The driver goes by names, which only the cluster can tell. So the URLs are filled in as they are learnt.
	clientURLs := map[string]string{}
	driver, err := etcd.New(etcd.Config{Client: o.client, Timeout: o.timeout,
		ClientURL: func(name string) string { return clientURLs[name] }, PeerURL: func(string) string { return "" }})
	if err != nil {
		return report{}, err
	}
	defer driver.Close()
	silent, err := learnNames(ctx, driver, o, clientURLs)
	if err != nil {
		return report{}, err
	}
	cluster, err := quorate.Inspect(ctx, driver, slices.Collect(maps.Keys(clientURLs))...)
	if err != nil {
		return report{}, fmt.Errorf("%s: %w", strings.Join(o.endpoints, ","), err)
	}
	r, err := judge(cluster, membership.Policy{Engine: driver.Engine()})
	for _, cause := range silent {
		r.Warnings = append(r.Warnings, warning{Kind: "Endpoint", Message: cause.Error()})
	}
	return r, err
}

// learnNames asks every endpoint at once. A member that was given is reached there, and any other where it says that it is. It
// returns the errors of the endpoints that told nothing, and fails if none did.
func learnNames(ctx context.Context, driver *etcd.Driver, o *options, clientURLs map[string]string) (silent []error, _ error) {
	reports, errs := make([]bootstrap.Report, len(o.endpoints)), make([]error, len(o.endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range o.endpoints {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, o.timeout)
			defer cancel()
			if reports[i], errs[i] = driver.Ask(ctx, endpoint); errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", endpoint, errs[i])
			}
		})
	}
	wg.Wait()
	at, err := bootstrap.Locate(reports, "", "")
	if errors.Is(err, bootstrap.ErrNoCluster) {
		return nil, errors.Join(append([]error{err}, errs...)...)
	} else if err != nil {
		return nil, err
	}
	given := map[string]string{}
	for i, r := range reports {
		given[r.From.ID] = o.endpoints[i]
	}
	for i, member := range at.Members {
		name := member.Name
		if _, taken := clientURLs[name]; taken || membership.CheckName(name) != nil {
			name = "member-" + strconv.Itoa(i+1) // etcd allows any name, and the same one twice
		}
		if url := cmp.Or(given[member.ID], member.Address); url != "" {
			clientURLs[name] = url
		}
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil }), nil
}

func judge(c membership.Cluster, policy membership.Policy) (report, error) {
	margin, err := membership.Margin(c, policy)
	r := report{Margin: margin, Authoritative: !c.Stale, Warnings: []warning{}}
	for _, w := range membership.Warnings(c, policy) {
		r.Warnings = append(r.Warnings, warning{Kind: string(w.Kind), Member: w.Member, Message: w.Message})
	}
	for _, m := range c.Members {
		may := func(op membership.Op) answer {
			var refusal *membership.Refusal
			switch err := membership.Check(c, membership.Step{Op: op, ID: m.ID}, policy); {
			case errors.As(err, &refusal):
				return answer{Reason: refusal.Reason, Message: refusal.Message}
			case err != nil:
				return answer{Reason: membership.ReasonNotApplicable, Message: err.Error()}
			}
			return answer{Safe: true}
		}
		r.Members = append(r.Members, member{Name: m.Name, ID: m.ID, Role: m.Role, Health: m.Health, Leader: m.Leader, Version: m.Version,
			PeerURLs: m.Address, Detail: m.Detail, Restart: may(membership.OpRestart), Remove: may(membership.OpRemove)})
	}
	slices.SortFunc(r.Members, func(a, b member) int { return cmp.Or(membership.CompareNames(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return r, err
}
