package api_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/kubetest/internal/api"
)

// The scripts in testdata/controllers.txt are played on the model here, and on the real controllers in real_test.go. Each line is a
// command, and the state that must follow. The script stands in for the kubelet.

type scriptLine struct{ command, want string }

func readScripts(t *testing.T) map[string][]scriptLine {
	text, err := os.ReadFile("testdata/controllers.txt")
	if err != nil {
		t.Fatal(err)
	}
	scripts, name := map[string][]scriptLine{}, ""
	for line := range strings.Lines(string(text)) {
		if title, isTitle := strings.CutPrefix(line, "== "); isTitle {
			name = strings.TrimSpace(title)
		} else if command, want, isStep := strings.Cut(line, "=>"); isStep && name != "" {
			scripts[name] = append(scripts[name], scriptLine{strings.TrimSpace(command), strings.TrimSpace(want)})
		}
	}
	return scripts
}

func TestTheModelFollowsTheScripts(t *testing.T) {
	known, err := api.NewTypes(runtime.NewScheme())
	if err != nil {
		t.Fatal(err)
	}
	for name, lines := range readScripts(t) {
		server := api.New(known)
		p := player{server.Client(api.Direct, api.Live), t.Context(), name}
		for _, line := range lines {
			refusal := p.do(line.command)
			if server.Settle(); refusal+p.state() != line.want {
				t.Errorf("%s: %s => %s", name, line.command, refusal+p.state())
			}
		}
	}
}

// A player plays a script on the StatefulSet "s", in a namespace of its own.
type player struct {
	client.Client
	ctx       context.Context
	namespace string
}

func (p player) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.namespace, Name: name, Labels: map[string]string{"app": "s"}}
}

func (p player) edit(o client.Object, change func() error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := p.Get(p.ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return err
		}
		return change()
	})
}

// do returns the reason for which the command was refused, in brackets, or "".
func (p player) do(command string) string {
	words := strings.Fields(command)
	if err := p.run(words[0], words[len(words)-1], words); err != nil {
		return "[" + string(apierrors.ReasonForError(err)) + "] "
	}
	return ""
}

func (p player) run(verb, arg string, words []string) error {
	n, _ := strconv.Atoi(arg)
	set, pod := &appsv1.StatefulSet{ObjectMeta: p.meta("s")}, &corev1.Pod{ObjectMeta: p.meta("s-" + arg)}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data-s-" + arg)}
	update := func(o client.Object, change func()) error {
		return p.edit(o, func() error { change(); return p.Update(p.ctx, o) })
	}
	switch verb {
	case "create":
		return p.Create(p.ctx, p.newSet(int32(n), words))
	case "scale":
		return update(set, func() { set.Spec.Replicas = new(int32(n)) })
	case "image":
		return update(set, func() { set.Spec.Template.Spec.Containers[0].Image = arg })
	case "partition":
		return update(set, func() { set.Spec.UpdateStrategy.RollingUpdate.Partition = new(int32(n)) })
	case "rename-service":
		return update(set, func() { set.Spec.ServiceName = "other" })
	case "change-args":
		return update(pod, func() { pod.Spec.Containers[0].Args = []string{"other"} })
	case "ready", "unready", "fail":
		return p.edit(pod, func() error {
			ready := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[verb == "ready"]
			pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
			if verb == "fail" {
				pod.Status.Phase = corev1.PodFailed
			}
			return p.Status().Update(p.ctx, pod)
		})
	case "delete":
		return p.Delete(p.ctx, pod)
	case "delete-other-uid":
		return p.Delete(p.ctx, pod, client.Preconditions{UID: new(types.UID("other"))})
	case "end":
		return p.Delete(p.ctx, pod, client.GracePeriodSeconds(0))
	case "delete-claim":
		return p.Delete(p.ctx, claim)
	case "hold-claim":
		return update(claim, func() { claim.Finalizers = append(claim.Finalizers, "example.com/hold") })
	case "free-claim":
		return update(claim, func() {
			claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(f string) bool { return f == "example.com/hold" })
		})
	case "orphan":
		return p.Delete(p.ctx, set, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	case "drop":
		return p.Delete(p.ctx, set)
	}
	panic("there is no command " + verb)
}

func (p player) newSet(replicas int32, options []string) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: p.meta("s"), Spec: appsv1.StatefulSetSpec{Replicas: &replicas, ServiceName: "s",
		Selector: &metav1.LabelSelector{MatchLabels: p.meta("").Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.meta("").Labels},
			Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "c", Image: "a"}}}},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}}}}}}}
	if slices.Contains(options, "parallel") {
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	if slices.Contains(options, "on-delete") {
		set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	}
	if slices.Contains(options, "drop-claims") {
		set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete", WhenDeleted: "Delete"}
	}
	return set
}

// state is in the form that the head of testdata/controllers.txt describes.
func (p player) state() string {
	pods, claims, set := &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, &appsv1.StatefulSet{}
	for _, list := range []client.ObjectList{pods, claims} {
		if err := p.List(p.ctx, list, client.InNamespace(p.namespace)); err != nil {
			return err.Error()
		}
	}
	marks := func(o client.Object) string { return map[bool]string{true: "!"}[o.GetDeletionTimestamp() != nil] }
	var words []string
	for _, pod := range pods.Items {
		orphan := map[bool]string{true: "?"}[len(pod.OwnerReferences) == 0]
		words = append(words, strings.TrimPrefix(pod.Name, "s-")+pod.Spec.Containers[0].Image+marks(&pod)+orphan)
	}
	words = append(words, "|")
	for _, claim := range claims.Items {
		words = append(words, strings.TrimPrefix(claim.Name, "data-s-")+marks(&claim))
	}
	if p.Get(p.ctx, client.ObjectKey{Namespace: p.namespace, Name: "s"}, set) == nil {
		s := set.Status
		words = append(words, fmt.Sprintf("| g%d/%d r%d c%d u%d", s.ObservedGeneration, set.Generation, s.ReadyReplicas, s.CurrentReplicas, s.UpdatedReplicas))
	}
	return strings.Join(words, " ")
}
