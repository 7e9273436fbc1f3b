// Package launch reads from a pod how its etcd is started, as the kubelet and etcd would.
package launch

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate/kubetest/internal/api"
)

// Any other error of this package is one with which etcd would exit.
var (
	// ErrUnreadable is for what a real pod could do, and this model cannot follow.
	ErrUnreadable = errors.New("cannot be read")
	// ErrMissing is for an object that the container needs, and that may yet be made.
	ErrMissing = errors.New("is missing")
)

// EtcdContainer returns the container that runs etcd, or nil. It goes by the command, then the name, and then the image.
func EtcdContainer(pod *corev1.Pod) *corev1.Container {
	for _, isEtcd := range []func(c corev1.Container) bool{
		func(c corev1.Container) bool { return len(c.Command) > 0 && path.Base(c.Command[0]) == "etcd" },
		func(c corev1.Container) bool { return c.Name == "etcd" },
		func(c corev1.Container) bool { return strings.Contains(path.Base(c.Image), "etcd") },
	} {
		if at := slices.IndexFunc(pod.Spec.Containers, isEtcd); at >= 0 {
			return &pod.Spec.Containers[at]
		}
	}
	return nil
}

// Version returns the tag of the container's image, without a leading v.
func Version(c *corev1.Container) string {
	image, _, _ := strings.Cut(path.Base(c.Image), "@")
	_, tag, _ := strings.Cut(image, ":")
	return strings.TrimPrefix(tag, "v")
}

// A Container is one that is about to start.
type Container struct {
	Env map[string]string
	// Command has the arguments too, with each $(NAME) replaced. Without a command, the image is taken to run etcd.
	Command []string

	server *api.Server
	pod    *corev1.Pod
	spec   *corev1.Container
}

// Prepare works out the container's environment and command.
func Prepare(server *api.Server, pod *corev1.Pod, spec *corev1.Container) (*Container, error) {
	c := &Container{Env: map[string]string{"HOSTNAME": pod.Name}, server: server, pod: pod, spec: spec}
	for _, from := range spec.EnvFrom {
		var values map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			values, err = c.values(api.ConfigMaps, ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			values, err = c.values(api.Secrets, ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			c.Env[from.Prefix+key] = value
		}
	}
	for i := range spec.Env {
		if err := c.set(&spec.Env[i]); err != nil {
			return nil, err
		}
	}
	for _, word := range slices.Concat(spec.Command, spec.Args) {
		c.Command = append(c.Command, c.expand(word))
	}
	if noProgram := len(c.Command) == 0 || strings.HasPrefix(c.Command[0], "-"); noProgram {
		c.Command = slices.Insert(c.Command, 0, "etcd")
	}
	return c, nil
}

// values returns what a ConfigMap or a Secret holds.
func (c *Container) values(r api.Resource, name string, optional *bool) (map[string]string, error) {
	values := map[string]string{}
	if found := api.Find[*corev1.ConfigMap](c.server, r, c.pod.Namespace, name); found != nil {
		maps.Copy(values, found.Data)
	} else if found := api.Find[*corev1.Secret](c.server, r, c.pod.Namespace, name); found != nil {
		for key, value := range found.Data {
			values[key] = string(value)
		}
	} else if optional == nil || !*optional {
		return nil, fmt.Errorf("%s/%s %w", r, name, ErrMissing)
	}
	return values, nil
}

func (c *Container) set(v *corev1.EnvVar) error {
	fromKey := func(r api.Resource, name, key string, optional *bool) error {
		values, err := c.values(r, name, optional)
		if value, found := values[key]; found {
			c.Env[v.Name] = value
		} else if err == nil && (optional == nil || !*optional) {
			return fmt.Errorf("the key %s of %s/%s %w", key, r, name, ErrMissing)
		}
		return err
	}
	switch from := v.ValueFrom; {
	case from == nil:
		c.Env[v.Name] = c.expand(v.Value)
	case from.FieldRef != nil:
		c.Env[v.Name] = field(c.pod, from.FieldRef.FieldPath)
	case from.ConfigMapKeyRef != nil:
		return fromKey(api.ConfigMaps, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	case from.SecretKeyRef != nil:
		return fromKey(api.Secrets, from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from.ResourceFieldRef == nil:
		return fmt.Errorf("the source of the variable %s %w", v.Name, ErrUnreadable)
	}
	return nil
}

func field(pod *corev1.Pod, fieldPath string) string {
	switch group, key, _ := strings.Cut(strings.TrimSuffix(fieldPath, "']"), "['"); group {
	case "metadata.labels":
		return pod.Labels[key]
	case "metadata.annotations":
		return pod.Annotations[key]
	}
	return map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.podIP": pod.Status.PodIP, "status.podIPs": pod.Status.PodIP, "status.hostIP": pod.Status.HostIP}[fieldPath]
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces each $(NAME) that is set. $$ stands for $.
func (c *Container) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		if value, isSet := c.Env[found[2:len(found)-1]]; isSet {
			return value
		}
		return found
	})
}

// Args returns etcd's arguments, if the container runs etcd and nothing else.
func (c *Container) Args() ([]string, error) {
	if path.Base(c.Command[0]) != "etcd" {
		return nil, fmt.Errorf("the command %.80q of the container %s %w", strings.Join(c.Command, " "), c.spec.Name, ErrUnreadable)
	}
	return c.Command[1:], nil
}

// Locate returns the volume that has a path, or nil for the container's own files, and the path within it.
func (c *Container) Locate(file string) (*corev1.Volume, string) {
	if !path.IsAbs(file) {
		file = path.Join("/", c.spec.WorkingDir, file)
	}
	var volume *corev1.Volume
	within, deepest := path.Clean(file), -1
	for _, mount := range c.spec.VolumeMounts {
		root := strings.TrimSuffix(path.Clean(mount.MountPath), "/")
		rest, below := strings.CutPrefix(path.Clean(file)+"/", root+"/")
		at := slices.IndexFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if below && at >= 0 && len(root) > deepest {
			volume, within, deepest = &c.pod.Spec.Volumes[at], path.Join(mount.SubPath, c.expand(mount.SubPathExpr), rest), len(root)
		}
	}
	return volume, within
}

// readFile returns a file that a ConfigMap or a Secret supplies.
func (c *Container) readFile(file string) (string, error) {
	var values map[string]string
	var items []corev1.KeyToPath
	var err error
	volume, key := c.Locate(file)
	switch {
	case volume != nil && volume.ConfigMap != nil:
		values, err = c.values(api.ConfigMaps, volume.ConfigMap.Name, volume.ConfigMap.Optional)
		items = volume.ConfigMap.Items
	case volume != nil && volume.Secret != nil:
		values, err = c.values(api.Secrets, volume.Secret.SecretName, volume.Secret.Optional)
		items = volume.Secret.Items
	default:
		return "", fmt.Errorf("the file %s, which is from no ConfigMap or Secret, %w", file, ErrUnreadable)
	}
	if at := slices.IndexFunc(items, func(item corev1.KeyToPath) bool { return item.Path == key }); at >= 0 {
		key = items[at].Key
	}
	text, found := values[key]
	if err == nil && !found {
		err = fmt.Errorf("there is no file %s", file)
	}
	return text, err
}

// CheckInit refuses an init container that could change what etcd finds on its volume.
func (c *Container) CheckInit(dataDir string) error {
	volume, _ := c.Locate(dataDir)
	for i := range c.pod.Spec.InitContainers {
		init := &c.pod.Spec.InitContainers[i]
		if volume != nil && slices.ContainsFunc(init.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && !m.ReadOnly }) {
			return fmt.Errorf("the init container %s, which can write to etcd's volume, %w", init.Name, ErrUnreadable)
		}
	}
	return nil
}
