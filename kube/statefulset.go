package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// RevisionAnnotation is the pod annotation that [Instances] reads a process's revision from.
const RevisionAnnotation = "quorate-go.github.io/revision"

// A StatefulSet names the parts of one whose ordinals start at 0. All fields are required.
type StatefulSet struct {
	// Name is the StatefulSet's, and the pool of its members.
	Name string
	// Volume is the name of the volume claim template that holds the engine's data.
	Volume string
	// Container is the name of the container that runs the engine.
	Container string
}

// Claim returns the name of a member's volume claim.
func (s StatefulSet) Claim(member string) string { return s.Volume + "-" + member }

func (s StatefulSet) ordinal(member string) (int32, bool) {
	digits, ours := strings.CutPrefix(member, s.Name+"-")
	n, err := strconv.ParseUint(digits, 10, 30)
	return int32(n), ours && err == nil && strconv.FormatUint(n, 10) == digits
}

// Replicas returns the replica count that a step implies, given the present one. A start raises it to reach the member.
// A delete lowers it only if the member is the highest and the goal has no use for its name; any other is recreated
// blank, and waits at its gate. A sleep lowers it below the member while the goal is Asleep; delete its pod too.
//
// Write the count with the resourceVersion that you read the present one at, and not at all if a newer goal has been
// seen: under that one, the name may belong to a voter again.
func (s StatefulSet) Replicas(present int32, step membership.Step, goal membership.Goal) int32 {
	n, ours := s.ordinal(step.Member)
	switch {
	case !ours:
	case step.Op == membership.OpStart, step.Op == membership.OpRebuild:
		return max(present, n+1)
	case step.Op == membership.OpSleep && goal.Asleep:
		return min(present, n)
	case step.Op == membership.OpDelete && n == present-1 &&
		!slices.ContainsFunc(goal.Members, func(slot membership.Slot) bool { return slot.Name == step.Member }):
		return n
	}
	return present
}

// Revision returns the revision that the pod template should have for a step, given its present one. Set it before you carry
// the step out, in the write that sets the replica count, and at no other time.
//
// A template that took the goal's revision at once would give it to any pod that is evicted, whether or not its turn has come.
// For OpenSearch that puts a manager ahead of its data nodes. So it moves only when a step has the goal's revision for one of
// this StatefulSet's members, or restarts one on another: a member that fails on a new revision is tried on its last good one.
func (s StatefulSet) Revision(present string, step membership.Step, goal membership.Goal) string {
	at := slices.IndexFunc(goal.Members, func(slot membership.Slot) bool { return slot.Name == step.Member })
	if _, ours := s.ordinal(step.Member); !ours || at < 0 {
		return present
	}
	isTheGoals := step.Revision == cmp.Or(goal.Members[at].Revision, goal.Revision)
	if isTheGoals || step.Op == membership.OpRestart {
		return cmp.Or(step.Revision, present)
	}
	return present
}

// InitialReplicas returns the replica count to create the StatefulSet with: just enough to keep the pods that a
// predecessor has left. For a new cluster that is 0, as it must be. A claim that was made before the record would have
// unknown contents, and keep the cluster from being founded.
func (s StatefulSet) InitialReplicas(instances []quorate.Instance) int32 {
	var replicas int32
	for i := range instances {
		if n, ours := s.ordinal(instances[i].Name); ours && instances[i].Process != "" {
			replicas = max(replicas, n+1)
		}
	}
	return replicas
}

// Instances returns what the StatefulSet has under each name, in order. Pod and Claim are corev1.Pod and
// corev1.PersistentVolumeClaim, or other types with their JSON form. Objects that are not named as the StatefulSet's
// are left out.
//
// A process is a pod's UID, and a disk a claim's. Nobody has looked inside a claim, so its contents are Unknown; unless
// it is being deleted and no pod on a node has it, since then it can never be mounted again.
func Instances[Pod, Claim any](s StatefulSet, pods []Pod, claims []Claim) ([]quorate.Instance, error) {
	ourPods, ourClaims, err := decodeBoth(s, pods, claims)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, objects := range []map[string]*object{ourPods, ourClaims} {
		for name := range objects {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, membership.CompareNames)
	var instances []quorate.Instance
	for _, name := range slices.Compact(names) {
		inst := quorate.Instance{Name: name, Pool: s.Name, Disk: bootstrap.Disk{Contents: bootstrap.Empty}}
		pod, claim := ourPods[name], ourClaims[name]
		if pod != nil {
			inst.Process, inst.Revision = pod.Metadata.UID, pod.Metadata.Annotations[RevisionAnnotation]
			inst.State, inst.Detail = pod.state(s.Container)
		}
		if claim != nil {
			inst.Disk.ID = claim.Metadata.UID
			if !claim.deleted() || pod != nil && pod.Spec.NodeName != "" {
				inst.Disk.Contents = bootstrap.Unknown
			}
		}
		instances = append(instances, inst)
	}
	return instances, nil
}

func decodeBoth[Pod, Claim any](s StatefulSet, pods []Pod, claims []Claim) (ourPods, ourClaims map[string]*object, _ error) {
	if s.Name == "" || s.Volume == "" || s.Container == "" {
		return nil, nil, fmt.Errorf("kube: StatefulSet needs all of its fields, and has %+v", s)
	}
	ourPods, podErr := decode(s, "", pods)
	ourClaims, claimErr := decode(s, s.Claim(""), claims)
	if err := errors.Join(podErr, claimErr); err != nil {
		return nil, nil, fmt.Errorf("kube: %w", err)
	}
	return ourPods, ourClaims, nil
}

// decode returns the objects whose names are a member's behind the prefix, by member.
func decode[T any](s StatefulSet, prefix string, list []T) (map[string]*object, error) {
	objects := map[string]*object{}
	for i := range list {
		o := new(object)
		data, err := json.Marshal(&list[i])
		if err == nil {
			err = json.Unmarshal(data, o)
		}
		if err == nil && (o.Metadata.Name == "" || o.Metadata.UID == "") {
			err = errors.New("it lacks metadata.name or metadata.uid")
		}
		if err != nil {
			return nil, fmt.Errorf("item %d of the %T: %w", i, list, err)
		}
		member, prefixed := strings.CutPrefix(o.Metadata.Name, prefix)
		if _, ours := s.ordinal(member); !prefixed || !ours {
			continue
		}
		if objects[member] != nil {
			return nil, fmt.Errorf("%s is listed twice; list one namespace", o.Metadata.Name)
		}
		objects[member] = o
	}
	return objects, nil
}
