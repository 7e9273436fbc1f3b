// Package kubetest finds the bugs in an etcd operator, unmodified, in go test. The operator need not import quorate.
//
//	func TestOperator(t *testing.T) {
//		scheme := runtime.NewScheme()
//		_ = v1.AddToScheme(scheme)
//		kubetest.Check(t, kubetest.Operator[*v1.EtcdCluster]{
//			Scheme:   scheme,
//			New:      func(c client.Client) reconcile.Reconciler { return &Reconciler{Client: c, Scheme: scheme} },
//			Resource: &v1.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "etcd"}},
//			SetSize:  func(c *v1.EtcdCluster, size int) { c.Spec.Size = size },
//		}, kubetest.Options{})
//	}
//
// [Check] runs the operator's Reconcile through hundreds of random scenarios, on a model of Kubernetes. Each pod that runs etcd
// becomes a member of a fake cluster, which the operator's own clientv3 reaches under the pods' DNS names. Time is virtual. The
// verdicts come from the ground truth, and each failure is shrunk and printed as an incident report.
//
// # What the operator meets
//
// Kubernetes is controller-runtime's fake client, with UIDs, generations, status subresources, finalizers, owner references,
// StatefulSets, claims, Services, disruption budgets and a kubelet. Any change wakes the operator, and so does each minute.
//
// The kubelet reads etcd's flags, variables and config file from the pod. What it cannot read, such as a shell script, is an error
// that asks for [Operator.Command].
//
// # Limits
//
//   - A test that uses it must not run in parallel with others. During a scenario it replaces os.Stderr, http.DefaultTransport and
//     net.DefaultResolver, and takes over new gRPC clients.
//   - A scenario runs in a [testing/synctest] bubble. So make every channel and goroutine in [Operator.New] or later. A goroutine
//     that waits for a mutex, while another holds that across a call or a sleep, stops the clock for good.
//   - A panic outside Reconcile's own goroutine ends the test binary.
//   - Nothing runs a Deployment, a Job, a webhook or another operator. etcd has no watches, leases, transactions or snapshots, and
//     its auth is off. TLS and ports are ignored, and members reach each other whatever DNS says.
package kubetest
