package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/quorum"
)

const (
	clusterLabel         = "quorate.example.com/cluster"
	generationAnnotation = "quorate.example.com/generation"
)

func labelsOf(cluster *EtcdCluster) map[string]string {
	return map[string]string{clusterLabel: cluster.Name}
}

func setOf(cluster string) kube.StatefulSet {
	return kube.StatefulSet{Name: cluster, Volume: "data", Container: "etcd"}
}

// ensure creates or updates the object that has the cluster's name. It adopts an orphan of an earlier resource, and
// leaves alone one that is a stranger's, or that the garbage collector is about to take.
func (c *controller) ensure(ctx context.Context, cluster *EtcdCluster, o client.Object, change func() error) error {
	o.SetNamespace(cluster.Namespace)
	o.SetName(cluster.Name)
	_, err := controllerutil.CreateOrUpdate(ctx, c.client, o, func() error {
		if owner := metav1.GetControllerOf(o); owner != nil && owner.UID != cluster.UID || o.GetUID() != "" && o.GetLabels()[clusterLabel] != cluster.Name {
			return fmt.Errorf("the %T named %s belongs to someone else", o, cluster.Name)
		}
		if err := change(); err != nil {
			return err
		}
		o.SetLabels(labels.Merge(o.GetLabels(), labelsOf(cluster)))
		return controllerutil.SetControllerReference(cluster, o, c.client.Scheme(), controllerutil.WithBlockOwnerDeletion(false))
	})
	return err
}

// ensureWorkload keeps the Service and the StatefulSet in shape. Only steps change the replica count or the version, or delete a pod.
func (c *controller) ensureWorkload(ctx context.Context, h *host) error {
	cluster, service, set := h.cluster, &corev1.Service{}, &appsv1.StatefulSet{}
	if err := c.ensure(ctx, cluster, service, func() error {
		// Members must find each other before any of them is ready.
		service.Spec.ClusterIP, service.Spec.PublishNotReadyAddresses, service.Spec.Selector = corev1.ClusterIPNone, true, labelsOf(cluster)
		service.Spec.Ports = []corev1.ServicePort{{Name: "client", Protocol: corev1.ProtocolTCP, Port: clientPort, TargetPort: intstr.FromInt32(clientPort)}}
		return nil
	}); err != nil {
		return err
	}
	return c.ensure(ctx, cluster, set, func() error {
		if h.superseded(set) {
			return quorate.ErrStaleGoal
		}
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, generationAnnotation, strconv.FormatInt(cluster.Generation, 10))
		template, err := c.podTemplate(cluster)
		if err != nil {
			return err
		}
		if set.UID != "" {
			setVersion(&template, cmp.Or(revisionOf(set), cluster.Spec.Version))
			if !cluster.Spec.Paused && !equality.Semantic.DeepDerivative(template, set.Spec.Template) {
				set.Spec.Template = template
			}
			return nil
		}
		instances, err := h.Observe(ctx)
		set.Spec = appsv1.StatefulSetSpec{
			Replicas: new(h.set.InitialReplicas(instances)), ServiceName: cluster.Name, Template: template,
			Selector:            &metav1.LabelSelector{MatchLabels: labelsOf(cluster)},
			PodManagementPolicy: appsv1.ParallelPodManagement,
			UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")}},
			}}},
		}
		return err
	})
}

func revisionOf(set *appsv1.StatefulSet) string {
	return set.Spec.Template.Annotations[kube.RevisionAnnotation]
}

func setVersion(template *corev1.PodTemplateSpec, version string) {
	image := &template.Spec.Containers[0].Image
	*image = strings.TrimSuffix(*image, template.Annotations[kube.RevisionAnnotation]) + version
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, kube.RevisionAnnotation, version)
}

// podTemplate says nothing of which cluster to found or join. The gate works that out at every start.
func (c *controller) podTemplate(cluster *EtcdCluster) (corev1.PodTemplateSpec, error) {
	gate := []string{"gate", "-namespace=" + cluster.Namespace, "-cluster=" + cluster.Name, "-member=$(POD_NAME)", "-data-dir=/data/etcd"}
	env := []corev1.EnvVar{{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	mounts := []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "tools", MountPath: "/tools"}}
	apart, err := kube.Spread[corev1.Affinity](labelsOf(cluster))
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(cluster), Annotations: map[string]string{kube.RevisionAnnotation: cluster.Spec.Version}},
		Spec: corev1.PodSpec{
			ServiceAccountName: "etcd-gate",
			Affinity:           apart,
			EnableServiceLinks: new(false), // etcd would read a Service's ETCD_* variables as flags
			SecurityContext:    &corev1.PodSecurityContext{RunAsUser: new(int64(65532)), FSGroup: new(int64(65532))},
			Volumes:            []corev1.Volume{{Name: "tools", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			InitContainers: []corev1.Container{{Name: "gate", Image: c.gateImage, Env: env, VolumeMounts: mounts,
				Command: slices.Concat([]string{"/operator"}, gate, []string{"-install=/tools/operator"})}},
			Containers: []corev1.Container{{Name: "etcd", Image: c.etcdImage + ":v" + cluster.Spec.Version, Env: env, VolumeMounts: mounts,
				Command: slices.Concat([]string{"/tools/operator"}, gate, []string{"--", "/usr/local/bin/etcd",
					fmt.Sprint("--listen-client-urls=http://0.0.0.0:", clientPort), fmt.Sprint("--listen-peer-urls=http://0.0.0.0:", peerPort)}),
				ReadinessProbe: &corev1.Probe{TimeoutSeconds: 3, PeriodSeconds: 5, SuccessThreshold: 1, FailureThreshold: 2,
					ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/tools/operator", "ready", fmt.Sprint("http://127.0.0.1:", clientPort)}}}},
			}},
		},
	}, err
}

func (c *controller) ensureBudget(ctx context.Context, cluster *EtcdCluster, members []membership.Member) error {
	voters := slices.DeleteFunc(slices.Clone(members), func(m membership.Member) bool { return m.Role != membership.Voter })
	budget := &policyv1.PodDisruptionBudget{}
	return c.ensure(ctx, cluster, budget, func() error {
		floor, err := quorum.DisruptionFloor(len(voters), int(cluster.Spec.Replicas))
		budget.Spec.MinAvailable, budget.Spec.Selector = new(intstr.FromInt(floor)), &metav1.LabelSelector{MatchLabels: labelsOf(cluster)}
		return err
	})
}
