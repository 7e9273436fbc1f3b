//go:build real

package machines

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/integration/internal/installed"
)

func TestASelfHostedControlPlaneLosesNothing(t *testing.T) {
	dir, err := installed.Dir("kubernetes")
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("go", "run", "github.com/quorate-go/quorate/examples/machines",
		"-etcd", filepath.Join(dir, "bin", "etcd"), "-apiserver", filepath.Join(dir, "bin", "kube-apiserver")).CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"acknowledged writes": 5, "  promote ": 4, "  remove ": 4, "the record cannot be read": 1} {
		if got := strings.Count(string(out), text); got != want {
			t.Errorf("%q is there %d times, want %d", text, got, want)
		}
	}
}
