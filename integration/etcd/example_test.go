package etcd

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func exampleCommand(t *testing.T) *exec.Cmd {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), example)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("the example left %v behind", left)
		}
	})
	return cmd
}

func TestRealEtcdExample(t *testing.T) {
	t.Parallel()
	out, err := exampleCommand(t).CombinedOutput()
	want := `(?s)promote etcd-2.*remove etcd-1.*promote etcd-4.*restart etcd-.*RevisionFails.*has the disk that it had.*Shrink.*remove etcd-.*acknowledged writes: [1-9].*lost writes: 0\n`
	if err != nil || !regexp.MustCompile(want).Match(out) {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestRealEtcdExampleCleansUpOnInterrupt(t *testing.T) {
	t.Parallel()
	cmd := exampleCommand(t)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.Contains(lines.Text(), "start etcd-1"); {
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Error(err)
	}
	_, _ = io.Copy(io.Discard, stdout)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}
