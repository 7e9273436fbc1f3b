package main

import (
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/quorate-go/quorate/membership"
)

var groupVersion = schema.GroupVersion{Group: "quorate.example.com", Version: "v1"}

// An EtcdCluster is the custom resource. deploy/crd.yaml describes its fields.
type EtcdCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is the cluster that the user wants.
type Spec struct {
	Replicas      int32    `json:"replicas"`
	Version       string   `json:"version"`
	Replace       []string `json:"replace,omitempty"`
	Paused        bool     `json:"paused,omitempty"`
	AllowDowntime bool     `json:"allowDowntime,omitempty"`
	EmptyVolumes  []string `json:"emptyVolumes,omitempty"`
	Asleep        bool     `json:"asleep,omitempty"`
	Recover       Approval `json:"recover,omitzero"`
}

// An Approval is a person's word that the cluster is to be rebuilt from one member.
type Approval struct {
	Outage string `json:"outage,omitempty"`
	Member string `json:"member,omitempty"`
}

// A Recovery is what could be approved, and what that may lose.
type Recovery struct {
	Approval `json:",inline"`
	AtRisk   string `json:"atRisk,omitempty"`
}

// Status is for people. No decision rests on it.
type Status struct {
	ClusterID  string             `json:"clusterID,omitempty"`
	Members    []Member           `json:"members,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Warnings   []string           `json:"warnings,omitempty"`
	Recovery   Recovery           `json:"recovery,omitzero"`
}

// A Member is one entry of the status.
type Member struct {
	Name    string `json:"name"`
	ID      string `json:"id,omitempty"`
	Role    string `json:"role"`
	Health  string `json:"health"`
	Leader  bool   `json:"leader,omitempty"`
	Version string `json:"version,omitempty"`
	Volume  string `json:"volume,omitempty"`
}

// An EtcdClusterList is a list of the resource.
type EtcdClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []EtcdCluster `json:"items"`
}

const maxReplicas = 9

var (
	// The name must suit a Service, and leave room in the labels that a StatefulSet gives its pods.
	validName    = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$`)
	validVersion = regexp.MustCompile(`^3\.([4-9]|[1-9]\d)\.\d{1,4}(-[a-z0-9.]{1,32})?$`)
	validID      = regexp.MustCompile(`^[1-9a-f][0-9a-f]{0,15}$`)
)

// goal returns what the spec asks for, or a *membership.InputError.
func (e *EtcdCluster) goal() (membership.Goal, error) {
	invalid := func(field, problem string) (membership.Goal, error) {
		return membership.Goal{}, &membership.InputError{Field: field, Problem: problem}
	}
	switch {
	case !validName.MatchString(e.Name):
		return invalid("metadata.name", "must start with a letter, and have at most 52 letters, digits and hyphens")
	case e.Spec.Replicas < 1 || e.Spec.Replicas > maxReplicas:
		return invalid("spec.replicas", fmt.Sprintf("is %d, and must be from 1 to %d", e.Spec.Replicas, maxReplicas))
	case !validVersion.MatchString(e.Spec.Version):
		return invalid("spec.version", fmt.Sprintf("%.60q is not a version from 3.4 on, such as 3.7.4", e.Spec.Version))
	}
	for _, id := range e.Spec.Replace {
		if !validID.MatchString(id) {
			return invalid("spec.replace", fmt.Sprintf("%.60q is not a member ID; take one from status.members", id))
		}
	}
	goal := membership.Goal{Members: membership.Ordinals(e.Name, int(e.Spec.Replicas)), Ordered: true,
		Revision: e.Spec.Version, Replace: e.Spec.Replace, Generation: e.Generation,
		Asleep: e.Spec.Asleep, Recover: membership.Approval{Outage: e.Spec.Recover.Outage, Member: e.Spec.Recover.Member}}
	if e.Spec.Paused {
		goal.Holds = []membership.Hold{{Reason: "spec.paused is set"}}
	}
	return goal, nil
}

func (e *EtcdCluster) clone() *EtcdCluster {
	c := *e
	e.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Replace, c.Spec.EmptyVolumes = slices.Clone(e.Spec.Replace), slices.Clone(e.Spec.EmptyVolumes)
	c.Status.Members, c.Status.Conditions = slices.Clone(e.Status.Members), slices.Clone(e.Status.Conditions)
	c.Status.Warnings = slices.Clone(e.Status.Warnings)
	return &c
}

// DeepCopyObject implements runtime.Object.
func (e *EtcdCluster) DeepCopyObject() runtime.Object { return e.clone() }

// DeepCopyObject implements runtime.Object.
func (l *EtcdClusterList) DeepCopyObject() runtime.Object {
	c := &EtcdClusterList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].clone())
	}
	return c
}

func newScheme() (*runtime.Scheme, error) {
	s := runtime.NewScheme()
	s.AddKnownTypes(groupVersion, &EtcdCluster{}, &EtcdClusterList{})
	metav1.AddToGroupVersion(s, groupVersion)
	return s, clientgoscheme.AddToScheme(s)
}
