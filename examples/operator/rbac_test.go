//go:build real

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// usedEveryRight compares the shipped roles with the API server's audit log: each account was refused nothing, and has
// used every verb that it has.
func (s *site) usedEveryRight() {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.controlPlane.dir, "audit.log"))
	check(s.t, err)
	account := "system:serviceaccount:" + s.namespace + ":"
	// client-go uses these only at times: to count a repeated event, and if a watch cannot send the initial list.
	used := map[string]bool{"etcd-operator patch events": true, "etcd-operator list etcdclusters": true, "etcd-operator list statefulsets": true}
	for line := range bytes.Lines(data) {
		if !bytes.Contains(line, []byte(account)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var e struct {
			Verb           string
			User           struct{ Username string }
			ObjectRef      struct{ Resource, Subresource string }
			ResponseStatus struct{ Code int }
		}
		check(s.t, json.Unmarshal(line, &e))
		use := strings.TrimPrefix(e.User.Username, account) + " " + e.Verb + " " + path.Join(e.ObjectRef.Resource, e.ObjectRef.Subresource)
		used[use] = e.ResponseStatus.Code != 403 // the last counts, since a new role takes a moment to apply
	}
	for use, allowed := range used {
		if !allowed {
			s.t.Errorf("forbidden: %s", use)
		}
	}
	var roles rbacv1.RoleList
	check(s.t, s.admin.List(s.t.Context(), &roles, client.InNamespace(s.namespace)))
	for _, role := range roles.Items {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					if use := role.Name + " " + verb + " " + resource; !used[use] {
						s.t.Errorf("granted and never used: %s", use)
					}
				}
			}
		}
	}
}
