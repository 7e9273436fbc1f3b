// Operator runs etcd clusters on Kubernetes. It is meant to be copied: see docs/operator.md.
//
//	operator -namespace NS -gate-image IMAGE -etcd-image REPOSITORY
//	operator gate ...
//	operator ready URL
//
// The first form is the controller. The others are the start gate and the readiness probe, which it puts into each pod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/kube"
)

const clientPort, peerPort = 2379, 2380

// A locator returns the URL of one of a member's ports.
type locator func(cluster *EtcdCluster, member string, port int) string

func (l locator) of(cluster *EtcdCluster, port int) func(member string) string {
	return func(member string) string { return l(cluster, member, port) }
}

func (l locator) driver(cluster *EtcdCluster) (*etcd.Driver, error) {
	return etcd.New(etcd.Config{PeerURL: l.of(cluster, peerPort), ClientURL: l.of(cluster, clientPort)})
}

func serviceURL(cluster *EtcdCluster, member string, port int) string {
	return fmt.Sprintf("http://%s.%s.%s.svc:%d", member, cluster.Name, cluster.Namespace, port)
}

// A program is the operator, with what it needs from its surroundings.
type program struct {
	config func() (*rest.Config, error)
	url    locator
	log    *slog.Logger
}

func main() {
	program{config: ctrl.GetConfig, url: serviceURL, log: slog.Default()}.main()
}

func (p program) main() {
	ctrl.SetLogger(logr.FromSlogHandler(p.log.Handler()))
	run, args := p.control, os.Args[1:]
	if len(args) > 0 && args[0] == "gate" {
		run, args = p.gate, args[1:]
	} else if len(args) == 2 && args[0] == "ready" {
		run, args = ready, args[1:]
	}
	if err := run(ctrl.SetupSignalHandler(), args); err != nil && !errors.Is(err, flag.ErrHelp) {
		p.log.Error(err.Error())
		os.Exit(1)
	}
}

// ready passes only for a voter with quorum, so that nothing else counts toward the disruption budget.
func ready(ctx context.Context, args []string) error {
	driver, err := locator(func(*EtcdCluster, string, int) string { return args[0] }).driver(nil)
	if err != nil {
		return err
	}
	defer driver.Close()
	return driver.Ready(ctx, "this member")
}

// connect returns a client that reads from the API server itself. The manager's own would read from its cache.
func (p program) connect() (*rest.Config, client.Client, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, nil, err
	}
	cfg, err := p.config()
	if err != nil {
		return nil, nil, err
	}
	bounded := rest.CopyConfig(cfg)
	bounded.Timeout = 30 * time.Second
	c, err := client.New(bounded, client.Options{Scheme: scheme})
	return cfg, c, err
}

func (p program) control(ctx context.Context, args []string) error {
	c := &controller{url: p.url, log: p.log}
	flags := flag.NewFlagSet("operator", flag.ContinueOnError)
	namespace := flags.String("namespace", "", "the namespace to work in")
	metrics := flags.String("metrics", "0", "the address to serve /metrics on, or 0 for none")
	var hook webhook.Options
	flags.StringVar(&hook.CertDir, "webhook-certs", "", "a directory with tls.crt and tls.key, to serve the eviction webhook with")
	flags.StringVar(&hook.Host, "webhook-host", "", "the address to serve it on, if not all")
	flags.IntVar(&hook.Port, "webhook-port", 9443, "the port to serve it on")
	flags.StringVar(&c.gateImage, "gate-image", "", "an image that has this program as /operator")
	flags.StringVar(&c.etcdImage, "etcd-image", "", "the repository of etcd's images, whose tags are v and the version")
	flags.DurationVar(&c.policy.StableFor, "stable-for", 10*time.Second, "how long members must be up before another is promoted, restarted or removed")
	flags.DurationVar(&c.policy.ReplaceAfter, "replace-after", 0, "how long a member must be down to be replaced, or 0 for never")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *namespace == "" || c.gateImage == "" || c.etcdImage == "" || flags.NArg() > 0 {
		return errors.New("the operator needs -namespace, -gate-image and -etcd-image, and takes no other arguments")
	}
	err := c.policy.Validate()
	if err != nil {
		return err
	}
	var cfg *rest.Config
	if cfg, c.client, err = p.connect(); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme:        c.client.Scheme(),
		Cache:         cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics:       metricsserver.Options{BindAddress: *metrics},
		WebhookServer: webhook.NewServer(hook),
	})
	if err != nil {
		return err
	}
	if hook.CertDir != "" {
		manager.GetWebhookServer().Register("/eviction", kube.EvictionWebhook(c.reserve))
	}
	c.events = manager.GetEventRecorder("etcd-operator")
	// The watches only wake the controller. Its own writes to the status do not; a status that was wiped does.
	wiped := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return len(e.ObjectNew.(*EtcdCluster).Status.Conditions) == 0 }}
	err = ctrl.NewControllerManagedBy(manager).
		For(&EtcdCluster{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, wiped))).
		Owns(&appsv1.StatefulSet{}, builder.OnlyMetadata).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(clusterOf), builder.OnlyMetadata).
		WithOptions(ctrlcontroller.Options{
			MaxConcurrentReconciles: 8, // a dead member costs its cluster a probe's timeout
			// The default backs off for a quarter of an hour, and time without an observation does not count as time down.
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](shortestWait, 30*time.Second),
		}).
		Complete(c)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func clusterOf(_ context.Context, pod client.Object) []ctrl.Request {
	if name := pod.GetLabels()[clusterLabel]; name != "" {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
	}
	return nil
}
