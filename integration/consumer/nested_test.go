package consumer

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"
)

// The importable nested modules. Each requires the root at a commit, since their replace directives count only in this repository.
var nested = []string{"driver/hashiraft", "kubetest"}

func (w workshop) requiredRoot(folder string) (version, commit string) {
	text, err := os.ReadFile(filepath.Join("../..", folder, "go.mod"))
	w.must(err)
	found := regexp.MustCompile(regexp.QuoteMeta(module) + ` (v0\.0\.0-\d{14}-(\w{12}))`).FindSubmatch(text)
	if found == nil {
		w.Fatal(folder, "does not require the root at a commit")
	}
	return string(found[1]), string(found[2])
}

// runsItsTests resolves every import of the module's own tests, and runs them. To compile Kubernetes' client once more takes minutes,
// so only a long run does that.
func (w workshop) runsItsTests(dir, folder, version string) {
	name := path.Join(module, folder)
	w.must(os.Remove(filepath.Join(dir, "main.go")))
	w.run(dir, "go", "get", "-t", name+"@"+version)
	if w.run(dir, "go", "list", "-deps", "-test", name); folder != "kubetest" || os.Getenv("QUORATE_LONG") == "1" {
		w.run(dir, "go", "test", "-vet=off", name)
	}
}

func TestNestedModulesFromZips(t *testing.T) {
	t.Parallel()
	for _, folder := range nested {
		w, dir, proxies := newWorkshop(t)
		proxy := t.TempDir()
		root, _ := w.requiredRoot(folder)
		w.publish(proxy, ".", root)
		w.publish(proxy, folder, "v0.0.1")
		w.env = append(w.env, "GOPROXY=file://"+filepath.ToSlash(proxy)+","+proxies)
		w.runsItsTests(dir, folder, "v0.0.1")
	}
}

// This also shows that the commit which each requires has all that it needs of the root.
func TestNestedModulesFromALocalGitURL(t *testing.T) {
	t.Parallel()
	for _, folder := range nested {
		w, dir, _ := newWorkshop(t)
		_, commit := w.requiredRoot(folder)
		if !w.succeeds("git", "cat-file", "-e", commit) {
			t.Fatalf("%s requires the root at %s, which this clone lacks; try git fetch --unshallow, or else scripts/pin-root", folder, commit)
		}
		clone := t.TempDir()
		w.run("../..", "git", "init", "-q", "-b", "main", clone)
		w.run("../..", "git", "push", "-q", clone, "HEAD:refs/heads/history")
		w.run(clone, "git", "reset", "-q", "history")
		w.fromGit(clone, ".", folder).runsItsTests(dir, folder, "main")
	}
}
