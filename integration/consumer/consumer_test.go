package consumer

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/quorate-go/quorate"

type workshop struct {
	*testing.T
	env []string
}

func (w workshop) run(dir string, command ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), w.env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (w workshop) succeeds(command ...string) bool {
	return exec.CommandContext(w.Context(), command[0], command[1:]...).Run() == nil
}

func (w workshop) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w workshop) write(path string, data []byte) {
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.WriteFile(path, data, 0o644))
}

// eachFile visits the files that a release of the module in that folder has.
func (w workshop) eachFile(folder string, visit func(name string, data []byte)) {
	root := os.DirFS(filepath.Join("../..", folder))
	w.must(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if _, err := fs.Stat(root, name+"/go.mod"); entry.IsDir() && (err == nil || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && name != ".git" {
			data, err := fs.ReadFile(root, name)
			visit(name, data)
			return err
		}
		return nil
	}))
}

// newWorkshop returns a module with the program of the README, and a module cache of its own, so that no copy of the
// library is left in the user's. That cache is filled from the user's where it can be.
func newWorkshop(t *testing.T) (w workshop, dir, proxies string) {
	w, dir = workshop{T: t}, t.TempDir()
	proxies = "file://" + filepath.ToSlash(w.run(".", "go", "env", "GOMODCACHE")) + "/cache/download," + w.run(".", "go", "env", "GOPROXY")
	w.env = []string{"GOWORK=off", "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath -buildvcs=false -mod=mod", "GONOSUMDB=" + module, "GOPROXY=" + proxies}
	readme, err := os.ReadFile("../../README.md")
	w.must(err)
	_, use, _ := strings.Cut(string(readme), "## Run my cluster")
	_, use, _ = strings.Cut(use, "```go\n")
	use, _, _ = strings.Cut(use, "```")
	program, err := os.ReadFile("testdata/main.go.txt")
	w.must(err)
	w.write(filepath.Join(dir, "main.go"), []byte(strings.Replace(string(program), "README", use, 1)))
	w.write(filepath.Join(dir, "go.mod"), []byte("module consumer\n\ngo 1.25.0\n"))
	sums, err := os.ReadFile("../../go.sum")
	w.must(err)
	w.write(filepath.Join(dir, "go.sum"), sums)
	return w, dir, proxies
}

func (w workshop) works(dir string) {
	w.Helper()
	const steps = "remove etcd-1\ndelete etcd-1\nadd etcd-1\nstart etcd-1\npromote etcd-1"
	if got := w.run(dir, "go", "run", "."); got != steps+"\nplanned: remove b, delete b, add b, start b, promote b" {
		w.Errorf("the program printed:\n%s", got)
	}
}

// publish puts the module in that folder into a proxy's.
func (w workshop) publish(proxy, folder, version string) {
	name := path.Join(module, folder)
	versions := filepath.Join(proxy, name, "@v")
	var archive strings.Builder
	files := zip.NewWriter(&archive)
	w.eachFile(folder, func(file string, data []byte) {
		to, err := files.Create(name + "@" + version + "/" + file)
		w.must(err)
		_, err = to.Write(data)
		if w.must(err); file == "go.mod" {
			w.write(filepath.Join(versions, version+".mod"), data)
		}
	})
	w.must(files.Close())
	w.write(filepath.Join(versions, version+".zip"), []byte(archive.String()))
	w.write(filepath.Join(versions, version+".info"), []byte(`{"Version":"`+version+`"}`))
}

func (w workshop) fromZip(dir, proxies string) workshop {
	proxy := w.TempDir()
	w.publish(proxy, ".", "v0.0.1")
	w.env = append(w.env, "GOPROXY=file://"+filepath.ToSlash(proxy)+","+proxies)
	w.run(dir, "go", "mod", "edit", "-require", module+"@v0.0.1")
	return w
}

// fromGit serves the modules in those folders, as they are in the work tree, from a repository.
func (w workshop) fromGit(clone string, folders ...string) workshop {
	for _, folder := range folders {
		w.eachFile(folder, func(name string, data []byte) { w.write(filepath.Join(clone, folder, name), data) })
	}
	w.env = append(w.env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+filepath.ToSlash(clone)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	w.run(clone, "git", "init", "-q", "-b", "main")
	w.run(clone, "git", "add", ".")
	w.run(clone, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-qm", "A release")
	return w
}

func TestFromAModuleZip(t *testing.T) {
	t.Parallel()
	w, dir, proxies := newWorkshop(t)
	w.fromZip(dir, proxies).works(dir)
}

func TestFromALocalGitURL(t *testing.T) {
	t.Parallel()
	w, dir, _ := newWorkshop(t)
	w = w.fromGit(t.TempDir(), ".")
	w.run(dir, "go", "mod", "edit", "-require", module+"@main")
	w.works(dir)
}

// raft 3.7 does not compile with etcd server 3.6, so nothing in the library may lift it.
func TestBesideEtcdServer36(t *testing.T) {
	t.Parallel()
	w, dir, proxies := newWorkshop(t)
	w = w.fromZip(dir, proxies)
	w.write(filepath.Join(dir, "server.go"), []byte(`package main

import (
	_ "github.com/quorate-go/quorate/driver/etcd"
	_ "github.com/quorate-go/quorate/fake/etcdfront"
	_ "github.com/quorate-go/quorate/fake/scenario"
	_ "github.com/quorate-go/quorate/statemachine/etcdstore"
	_ "go.etcd.io/etcd/server/v3/embed"
)
`))
	w.run(dir, "go", "mod", "edit", "-require", "go.etcd.io/etcd/server/v3@v3.6.4")
	w.works(dir)
	if got := w.run(dir, "go", "list", "-m", "-f", "{{.Version}}", "go.etcd.io/raft/v3", "go.etcd.io/etcd/client/v3"); got != "v3.6.0\nv3.6.4" {
		t.Errorf("raft and the client have moved to %q", got)
	}
}
