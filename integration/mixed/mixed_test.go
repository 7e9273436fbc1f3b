package mixed

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	module  = "github.com/quorate-go/quorate"
	release = "1c5e865"
)

// One program cannot have two versions of a module. So the release is copied out of the history under another import path, into a
// module that also has testdata/beside_test.go.
func TestBesideTheRelease(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("../..")
	must(err)
	if exec.Command("git", "-C", root, "cat-file", "-e", release).Run() != nil {
		t.Fatalf("this test needs a clone whose history has the commit %s; try git fetch --unshallow", release)
	}
	archive, err := exec.Command("git", "-C", root, "archive", "--format=zip", release).Output()
	must(err)
	released, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(err)
	dir := t.TempDir()
	put := func(name string, from fs.FS, source string, replacements ...string) {
		data, err := fs.ReadFile(from, source)
		must(err)
		must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(replacements...).Replace(string(data))), 0o644))
	}
	for _, f := range released.File {
		if strings.HasSuffix(f.Name, ".go") && !strings.HasSuffix(f.Name, "_test.go") {
			put("released/"+f.Name, released, f.Name, `"`+module, `"mixed/released`)
		}
	}
	put("go.mod", os.DirFS(root), "go.mod", "module "+module, "module mixed\nrequire "+module+" v0.0.0\nreplace "+module+" => \""+filepath.ToSlash(root)+"\"")
	put("go.sum", os.DirFS(root), "go.sum")
	put("beside_test.go", os.DirFS("testdata"), "beside_test.go")
	cmd := exec.Command("go", "test", "-v", "-timeout=0", "-trimpath", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOFLAGS=-mod=mod")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	must(err)
}
