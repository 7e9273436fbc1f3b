package quorate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// An observation is what the host and then the engine said. The host comes first: the other way round, a probe of a
// process that has since been replaced would vouch for its successor.
type observation struct {
	instances map[string]*Instance
	names     []string // of the goal, the host and the record, sorted
	view      View
	engineErr error
	engine    *membership.Engine
	margin    int
}

// observe returns an error only for the host. Without the engine there may still be members to start. The driver
// asks the instances that pass the filter.
func (r *Reconciler) observe(ctx context.Context, goal *membership.Goal, rec *bootstrap.Record, ask func(*Instance) bool) (*observation, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	list, err := r.config.Host.Observe(ctx)
	if err != nil {
		return nil, err
	}
	o := &observation{instances: make(map[string]*Instance, len(list))}
	o.names = make([]string, 0, len(list)+len(goal.Members)+len(rec.Seats))
	for i := range list {
		inst := &list[i]
		if err := membership.CheckName(inst.Name); err != nil {
			return nil, fmt.Errorf("it lists a bad %w", err)
		}
		if o.instances[inst.Name] != nil {
			return nil, fmt.Errorf("it lists %s twice", inst.Name)
		}
		o.instances[inst.Name], o.names = inst, append(o.names, inst.Name)
	}
	for i := range goal.Members {
		if name := goal.Members[i].Name; o.instances[name] == nil {
			o.names = append(o.names, name)
		}
	}
	for i := range rec.Seats {
		if name := rec.Seats[i].Name; name != "" && o.instances[name] == nil {
			o.names = append(o.names, name)
		}
	}
	slices.Sort(o.names)
	o.names = slices.Compact(o.names)
	q := o.query(rec, ask)
	o.view, o.engineErr = r.config.Driver.Observe(ctx, q)
	if rec.ClusterID != "" && o.view.ClusterID != "" && o.view.ClusterID != rec.ClusterID {
		o.view = View{Identities: o.view.Identities}
	}
	o.view.Authoritative = o.view.Authoritative && o.engineErr == nil
	if rec.Phase == bootstrap.Unclaimed && len(list) == 0 {
		o.engineErr = nil // nothing was expected to answer
	}
	return o, nil
}

func (o *observation) query(rec *bootstrap.Record, ask func(*Instance) bool) Query {
	q := Query{ClusterID: rec.ClusterID, Known: make([]bootstrap.Peer, len(o.names)), Ask: make([]string, 0, len(o.names))}
	seats := make([]*bootstrap.Seat, len(o.names))
	for i, name := range o.names {
		q.Known[i].Name = name
	}
	for i := range rec.Seats {
		s := &rec.Seats[i]
		at, named := slices.BinarySearch(o.names, s.Name)
		if named && (seats[at] == nil || !s.Removed) {
			seats[at] = s
		}
		switch peer := (bootstrap.Peer{Name: s.Name, ID: s.ID, Address: s.Address}); {
		case s.Removed:
		case named:
			q.Known[at] = peer
		default:
			q.Known = append(q.Known, peer)
		}
	}
	for i, name := range o.names {
		inst, seat := o.instances[name], seats[i]
		switch {
		case seat != nil && seat.Removed:
		case inst != nil && ask(inst),
			// A member may be alive where the host cannot see it, and nothing must be founded or replaced beside it.
			inst == nil && (rec.Phase == bootstrap.Unclaimed || seat != nil && seat.Used):
			q.Ask = append(q.Ask, name)
		}
	}
	return q
}

// about returns the evidence about one name. The host lists every disk, so a name that it lacks has an empty one.
func (o *observation) about(name string) bootstrap.Evidence {
	e := bootstrap.Evidence{Name: name, ClusterID: o.view.Identities[name], Disk: bootstrap.Disk{Contents: bootstrap.Empty}}
	if inst := o.instances[name]; inst != nil {
		e.Disk, e.Process, e.Running = inst.Disk, inst.Process, inst.mayRun()
	} else if e.ClusterID != "" {
		e.Disk.Contents = bootstrap.Data
	}
	e.Quorate = o.view.Authoritative && e.ClusterID != "" && e.ClusterID == o.view.ClusterID
	return e
}

func (o *observation) evidence(vouched []string) []bootstrap.Evidence {
	all := make([]bootstrap.Evidence, len(o.names))
	for i, name := range o.names {
		all[i] = o.about(name)
		all[i].Vouched = all[i].Disk.ID != "" && all[i].Disk.Contents == bootstrap.Unknown && slices.Contains(vouched, all[i].Disk.ID)
	}
	return all
}

// founders picks the goal's voters that would found a cluster: all of them, or as many as the goal or the engine wants,
// spread over the zones.
func founders(goal *membership.Goal, most int) (founders, others []string) {
	founders = make([]string, 0, len(goal.Members))
	for i := range goal.Members {
		if s := &goal.Members[i]; s.Role == "" || s.Role == membership.Voter {
			founders = append(founders, s.Name)
		} else {
			others = append(others, s.Name)
		}
	}
	n := min(len(founders), cmp.Or(goal.Voters, len(founders)), cmp.Or(most, len(founders)))
	if n == len(founders) {
		return founders, others
	}
	slices.SortFunc(founders, membership.CompareNames)
	if !goal.Ordered {
		zones, crowd, depth := map[string]string{}, map[string]int{}, map[string]int{}
		for _, s := range goal.Members {
			zones[s.Name] = s.Zone
		}
		for _, name := range founders {
			depth[name] = crowd[zones[name]]
			crowd[zones[name]]++
		}
		slices.SortStableFunc(founders, func(a, b string) int { return depth[a] - depth[b] })
	}
	return founders[:n:n], append(others, founders[n:]...)
}
