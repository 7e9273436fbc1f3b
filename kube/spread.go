package kube

import (
	"encoding/json"
	"fmt"
)

// Spread returns the affinity that keeps the pods with those labels on different nodes and in different zones, where there are
// enough of them. Affinity is corev1.Affinity, or another type with its JSON form.
//
// It is a preference. A rule could leave a member without any node, since its volume may tie it to one; and topology spread
// constraints would ignore every node that has no zone.
func Spread[Affinity any](labels map[string]string) (*Affinity, error) {
	selector, _ := json.Marshal(labels) // it cannot fail
	term := func(weight int, key string) string {
		return fmt.Sprintf(`{"weight":%d,"podAffinityTerm":{"topologyKey":%q,"labelSelector":{"matchLabels":%s}}}`, weight, key, selector)
	}
	affinity := new(Affinity)
	err := json.Unmarshal(fmt.Appendf(nil, `{"podAntiAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[%s,%s]}}`,
		term(100, "kubernetes.io/hostname"), term(100, "topology.kubernetes.io/zone")), affinity)
	if err != nil {
		return nil, fmt.Errorf("kube: %T is not an affinity: %w", affinity, err)
	}
	return affinity, nil
}
