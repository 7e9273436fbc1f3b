package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// An EvictionWebhook is a validating admission webhook for CREATE on pods/eviction. It lets a pod be evicted only if its member can
// be reserved. A disruption budget goes by readiness probes, and so grants an eviction while another member has just frozen.
//
// Register it with the side effects NoneOnDryRun, a timeout of 15 seconds and the failure policy Ignore, and keep the budget: it
// decides alone whenever the webhook is down or fails.
//
// The function is called for each eviction. It passes the pod's name, the holder and the duration to its cluster's
// [quorate.Reconciler.Reserve], and returns that error; or nil, if the pod is not one of yours.
type EvictionWebhook func(ctx context.Context, namespace, pod, holder string, d time.Duration) error

const (
	// evictionLasts outlasts the API server's tries at an eviction. From then on the pod is terminating, which says as much.
	evictionLasts = 30 * time.Second
	// answerWithin leaves time to say no. The API server would take silence for a yes.
	answerWithin  = 12 * time.Second
	largestReview = 1 << 20
)

type review struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Request    *reviewRequest  `json:"request,omitempty"`
	Response   *reviewResponse `json:"response,omitempty"`
}

type reviewRequest struct {
	UID, Namespace, Name, SubResource string
	DryRun                            bool
	Object                            struct{ DeleteOptions struct{ DryRun []string } }
}

type reviewResponse struct {
	UID     string `json:"uid"`
	Allowed bool   `json:"allowed"`
	Status  struct {
		Code    int    `json:"code,omitempty"`
		Message string `json:"message,omitempty"`
	} `json:"status,omitzero"`
}

// ServeHTTP answers an AdmissionReview. It denies with the code 429, after which kubectl drain tries again.
func (reserve EvictionWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in review
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestReview)).Decode(&in); err != nil {
		http.Error(w, "this is no AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	if in.Request == nil || in.Request.SubResource != "eviction" {
		http.Error(w, "this webhook is only for pods/eviction", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	answer := &reviewResponse{UID: in.Request.UID}
	var refusal *membership.Refusal
	switch err := reserve.ask(ctx, in.Request); {
	case err == nil, errors.As(err, &refusal) && refusal.Reason == membership.ReasonNotApplicable: // a pod without a member
		answer.Allowed = true
	case refusal != nil, ctx.Err() != nil:
		answer.Status.Code, answer.Status.Message = http.StatusTooManyRequests, cut(err.Error(), longestNote)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview", Response: answer}) // the caller has gone
}

// ask gives each request a holder of its own. With one for all, an eviction that the budget turns down would have its
// reservation renewed at every try, for ever and without a new look at the cluster.
func (reserve EvictionWebhook) ask(ctx context.Context, req *reviewRequest) error {
	if req.DryRun || len(req.Object.DeleteOptions.DryRun) > 0 {
		return nil
	}
	return reserve(ctx, req.Namespace, req.Name, "eviction-"+req.UID, evictionLasts)
}
