package main

import "testing"

func TestAMissIsReportedAsAMiss(t *testing.T) {
	s := samples{}
	s.read("goos: linux\nBenchmarkX/ours-2 10 1300 ns/op\nBenchmarkX/ours-2 10 9000 ns/op\nBenchmarkX/ours-2 10 1200 ns/op\nBenchmarkX/bare-2 10 1000 ns/op\nPASS\n")
	for limit, want := range map[float64]string{1.2: "x\t1.3µs / 1µs\t1.30\tat most 1.2\tMISSED", 1.3: "x\t1.3µs / 1µs\t1.30\tat most 1.3\tmet"} {
		if got, err := s.judge(pair("x", "X", limit)); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := s.judge(pair("y", "Y", 1)); err == nil {
		t.Error("a benchmark that did not run has a figure")
	}
}
