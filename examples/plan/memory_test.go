//go:build linux || darwin

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// largeInput is a cluster at the start of a shrink, in about 6 MB.
func largeInput() string {
	var members, slots []string
	for i := range 18_000 {
		name, role := fmt.Sprintf("node-%0115d", i), "data"
		if i < 5 {
			role = "voter"
		}
		members = append(members, fmt.Sprintf(`{"name":%q,"id":"id-%d","role":%q,"health":"up"}`, name, i, role))
		slots = append(slots, fmt.Sprintf(`{"name":%q,"role":%q}`, name, role))
	}
	return `{"cluster":{"members":[` + strings.Join(members, ",") + `]},"goal":{"members":[` + strings.Join(slots[:len(slots)-10], ",") +
		`]},"policy":{"engine":"zen2"}}`
}

// BenchmarkPeakMemory runs the program itself, and reports its largest resident size.
func BenchmarkPeakMemory(b *testing.B) {
	program := filepath.Join(b.TempDir(), "plan")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, test := range []struct{ name, input, want string }{
		{"answered", largeInput(), `"end":"done"`},
		{"refused", `{"cluster":{"members":[` + strings.Repeat("{},", 2_000_000) + `{}]}}`, "the limit is"},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command(program, "-json")
				cmd.Stdin = strings.NewReader(test.input)
				if out, err := cmd.Output(); !strings.Contains(string(out), test.want) {
					b.Fatalf("%v\n%.300s", err, out)
				}
				peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				if runtime.GOOS == "linux" {
					peak *= 1024 // it counts in KiB
				}
				b.ReportMetric(peak/1e6, "peak-MB")
			}
		})
	}
}
