package kube

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
)

// An object is what is read of a pod or a claim.
type object struct {
	Metadata struct {
		Name, UID, DeletionTimestamp string
		Annotations                  map[string]string
		Finalizers                   []string
	}
	Spec   struct{ NodeName string }
	Status struct {
		Phase, Reason                            string
		Conditions                               []Condition
		InitContainerStatuses, ContainerStatuses []container
	}
}

type container struct {
	Name  string
	State struct {
		Running    *struct{}
		Waiting    *struct{ Reason string }
		Terminated *struct{ ExitCode int }
	}
}

func (o *object) deleted() bool { return o.Metadata.DeletionTimestamp != "" }

// state ignores readiness: the driver asks the engine itself, and a learner is not ready until it has been promoted.
func (o *object) state(engine string) (_ quorate.ProcessState, detail string) {
	switch {
	case o.Status.Phase == "Failed" || o.Status.Phase == "Succeeded":
		return quorate.Ended, strings.TrimSuffix("its pod has ended: "+o.Status.Reason, ": ")
	case o.deleted():
		return quorate.Stopping, "its pod is being deleted" // on a node that is cut off, it runs on
	}
	containers := o.Status.InitContainerStatuses
	if at := slices.IndexFunc(o.Status.ContainerStatuses, func(c container) bool { return c.Name == engine }); at >= 0 {
		if o.Status.ContainerStatuses[at].State.Running != nil {
			return quorate.Running, ""
		}
		containers = append(slices.Clip(containers), o.Status.ContainerStatuses[at])
	}
	for _, c := range containers {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case ended != nil && (ended.ExitCode != 0 || c.Name == engine):
			return quorate.Failed, fmt.Sprintf("its container %s has exited with %d", c.Name, ended.ExitCode)
		case waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason):
			return quorate.Failed, "its container " + c.Name + " is in " + waiting.Reason
		}
	}
	for _, c := range o.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == isFalse && c.Reason == "Unschedulable" {
			return quorate.Failed, strings.TrimSuffix("its pod cannot be scheduled: "+c.Message, ": ")
		}
	}
	return quorate.Starting, ""
}
