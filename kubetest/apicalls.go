package kubetest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quorate-go/quorate/kubetest/internal/api"
)

// carryAPI takes a call to the API server, unless a fault is waiting for it.
func (w *world) carryAPI(ctx context.Context, r api.Request, run func() error) error {
	if w.manager.building.Load() {
		return run()
	}
	return w.board.place(ctx, &call{label: r.String, writes: r.Writes(), try: func() (bool, error) {
		switch {
		case !r.Writes():
			return true, run()
		case w.script.springs(FailWrite):
			w.log("FAULT the call %q fails", r)
			return true, apierrors.NewInternalError(errors.New("kubetest: a fault"))
		case r.CanConflict() && w.script.springs(Conflict):
			w.log("FAULT the call %q meets with a conflict", r)
			return true, apierrors.NewConflict(api.Resource{Resource: r.Kind}, r.Name, errors.New("kubetest: a fault"))
		}
		before := w.api.Revision()
		err := run()
		if isNews := w.api.Revision() != before && !strings.Contains(r.Verb, "status"); isNews {
			w.log("  %s%s", r, w.replicasAfter(r))
		}
		if err == nil && w.script.springs(LoseWriteReply) {
			w.log("FAULT the reply to %q is lost", r)
			err = apierrors.NewTimeoutError("kubetest: a fault", 0)
		}
		return true, err
	}})
}

// replicasAfter adds the one detail of a write that a report cannot do without.
func (w *world) replicasAfter(r api.Request) string {
	set := api.Find[*appsv1.StatefulSet](w.api, api.StatefulSets, w.resource.GetNamespace(), r.Name)
	if set == nil || r.Kind != "StatefulSet" {
		return ""
	}
	return fmt.Sprintf(" (%d replicas)", *set.Spec.Replicas)
}
