package kubetest_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate/kubetest"
)

func TestBadInputIsAnError(t *testing.T) {
	type operator = kubetest.Operator[*Cluster]
	for want, spoil := range map[string]func(*operator, *kubetest.Options){
		"needs a Scheme":      func(o *operator, _ *kubetest.Options) { o.New = nil },
		"Resource":            func(o *operator, _ *kubetest.Options) { o.Resource = nil },
		"Scheme lacks":        func(o *operator, _ *kubetest.Options) { o.Scheme = k8sruntime.NewScheme() },
		"Sizes":               func(o *operator, _ *kubetest.Options) { o.Sizes = []int{0} },
		"Probe":               func(o *operator, _ *kubetest.Options) { o.Probe = "/ready" },
		"a panic outside":     func(o *operator, _ *kubetest.Options) { o.SetSize = func(*Cluster, int) { panic("no") } },
		`Without has "Wipe"`:  func(_ *operator, o *kubetest.Options) { o.Without = []kubetest.Kind{"Wipe"} },
		`Accept has "panics"`: func(_ *operator, o *kubetest.Options) { o.Accept = []string{"panics"} },
	} {
		o, options := toy{}.operator(), kubetest.Options{}
		spoil(&o, &options)
		if _, err := kubetest.Search(t, o, options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	for _, s := range []kubetest.Scenario{{}, scenarioOf(kubetest.Event{Kind: "resize"}), scenarioOf(kubetest.Event{Kind: "wipe", Member: -1})} {
		if err := kubetest.Run(t, toy{}.operator(), s); err == nil || strings.HasPrefix(nameOf(err), "no-") {
			t.Errorf("%+v gives %v", s, err)
		}
	}
}

func TestAnOperatorThatHangsAndLeaksIsReported(t *testing.T) {
	stuck := operatorOf(func(client.Client) reconcile.Reconciler {
		return reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			go func() {
				for range time.Tick(time.Minute) {
					continue
				}
			}()
			select {}
		})
	})
	if err := kubetest.Run(t, stuck, scenarioOf()); nameOf(err) != "no-convergence/no-cluster" {
		t.Error(err)
	}
}

func TestOtherControllersGetTheirOwnObjects(t *testing.T) {
	o, reconciled := toy{}.operator(), map[string]bool{}
	o.Objects = []client.Object{&corev1.Secret{ObjectMeta: named("password")}}
	o.Others = []kubetest.Controller{{For: &corev1.Secret{}, New: func(client.Client) reconcile.Reconciler {
		return reconcile.Func(func(_ context.Context, r reconcile.Request) (reconcile.Result, error) {
			reconciled[r.Name] = true
			return reconcile.Result{}, nil
		})
	}}}
	if err := kubetest.Run(t, o, scenarioOf()); err != nil || len(reconciled) != 1 || !reconciled["password"] {
		t.Errorf("%v, with %v", err, reconciled)
	}
}

// One operation is one scenario, on one core.
func BenchmarkScenario(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// The virtual clock needs a *testing.T.
	passed := testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: b.Name(), F: func(t *testing.T) {
		o := toy{}.operator()
		if result, err := kubetest.Search(t, o, kubetest.Options{Scenarios: b.N, Without: withoutRepairs}); err != nil || result.Failures != nil {
			t.Fatal(result, err)
		}
	}}})
	if !passed {
		b.Fail()
	}
}
