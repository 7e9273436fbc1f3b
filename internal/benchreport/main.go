// Benchreport runs the benchmarks, and prints each figure as a ratio beside its target. The two sides of a ratio take
// turns, and each is the median of its rounds.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

var suites = []struct{ dir, pattern, benchtime string }{
	{"quorum", "Margin|NestedAny", "200ms"},
	{".", "Settled", "1s"},
	{"examples/plan", "PeakMemory", "1x"},
	{"membership", "Next|Scale", "500ms"},
	{"fake", "GrowAndReplace", "500ms"},
	{"kubetest", "Scenario", "200x"},
	{"integration/stores", "^BenchmarkTransition", "1s"},
	{"integration/etcd", "Grow|Replace|Stall", "1x"},
}

// A row compares the sum of some benchmarks with another. Without that other, it is the figure itself.
type row struct {
	what, unit string
	ours       []string
	against    string
	limit      float64
	atLeast    bool
}

func pair(what, benchmark string, limit float64) row {
	return row{what: what, unit: "ns/op", ours: []string{benchmark + "/ours"}, against: benchmark + "/bare", limit: limit}
}

func rows() (all []row) {
	for _, n := range []string{"3", "5", "7"} {
		all = append(all, pair("Margin of "+n+" / VoteResult", "Margin/"+n, 0.25),
			row{what: "  allocations", unit: "allocs/op", ours: []string{"Margin/" + n + "/ours"}})
	}
	all = append(all,
		row{what: "Margin of 80 nested Any", unit: "ns/op", ours: []string{"NestedAny"}, limit: float64(10 * time.Millisecond)},
		row{what: "Settled Step at 1,000 / at 100", unit: "ns/op", ours: []string{"Settled/Step/1000"}, against: "Settled/Step/100", limit: 12},
		row{what: "Settled Step / Next, at 1,000", unit: "ns/op", ours: []string{"Settled/Step/1000"}, against: "Settled/Next/1000", limit: 5},
		row{what: "examples/plan on 6 MB, answered", unit: "peak-MB", ours: []string{"PeakMemory/answered"}, limit: 100},
		row{what: "  refused", unit: "peak-MB", ours: []string{"PeakMemory/refused"}, limit: 100})
	for _, call := range []string{"Next", "Check"} {
		large, small := []string{"Scale/" + call + "/10000"}, "Scale/"+call+"/1000"
		all = append(all, row{what: call + " at 10,000 / at 1,000", unit: "ns/op", ours: large, against: small, limit: 12},
			row{what: "  memory", unit: "B/op", ours: large, against: small, limit: 12})
	}
	return append(all,
		row{what: "A kubetest scenario", unit: "ns/op", ours: []string{"Scenario"}, limit: float64(60 * time.Millisecond)},
		pair("Replace a dead member / bare calls", "Replace", 1.2),
		pair("Grow 1 to 3 / bare calls", "Grow", 1.2),
		pair("Stall, leader removed / MemberRemove", "LeaderRemovalStall", 0.2),
		pair("Transition on etcd / read and swap", "Transition/etcd", 1.2),
		pair("Transition on SQLite / read and swap", "Transition/sqlite", 1.2),
		row{what: "Grow and replace: real etcd / the fake", unit: "ns/op", ours: []string{"Grow/ours", "Replace/ours"},
			against: "GrowAndReplace", limit: 5000, atLeast: true})
}

func main() {
	rounds := flag.Int("rounds", 5, "how often to run each benchmark")
	flag.Parse()
	if err := run(*rounds); err != nil {
		fmt.Fprintln(os.Stderr, "benchreport:", err)
		os.Exit(1)
	}
}

func run(rounds int) error {
	dir, err := os.MkdirTemp("", "quorate-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	results := samples{}
	for _, s := range suites {
		fmt.Fprintln(os.Stderr, "running", s.dir)
		binary := filepath.Join(dir, "bench.test")
		if out, err := exec.Command("go", "test", "-c", "-o", binary, "./"+s.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", s.dir, err, out)
		}
		for range rounds {
			cmd := exec.Command(binary, "-test.run=^$", "-test.bench="+s.pattern, "-test.benchtime="+s.benchtime, "-test.benchmem")
			cmd.Dir = s.dir
			out, err := cmd.CombinedOutput()
			if err != nil {
				return fmt.Errorf("running %s: %w\n%s", s.dir, err, out)
			}
			results.read(string(out))
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WHAT\tMEASURED\tRATIO\tTARGET\t")
	for _, r := range rows() {
		line, err := results.judge(r)
		if err != nil {
			return err
		}
		fmt.Fprintln(table, line)
	}
	return table.Flush()
}

// samples are the figures of each benchmark, by its name and the unit.
type samples map[[2]string][]float64

func (s samples) read(output string) {
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		if len(words) < 4 || !strings.HasPrefix(words[0], "Benchmark") {
			continue
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(words[0], "Benchmark"), "-")
		for i := 2; i+1 < len(words); i += 2 {
			if value, err := strconv.ParseFloat(words[i], 64); err == nil {
				key := [2]string{name, words[i+1]}
				s[key] = append(s[key], value)
			}
		}
	}
}

func (s samples) sumOfMedians(unit string, names ...string) (sum float64, _ error) {
	for _, name := range names {
		values := slices.Sorted(slices.Values(s[[2]string{name, unit}]))
		if len(values) == 0 {
			return 0, fmt.Errorf("%s gave no %s", name, unit)
		}
		sum += (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	return sum, nil
}

func (s samples) judge(r row) (string, error) {
	figure, err := s.sumOfMedians(r.unit, r.ours...)
	measured, ratio := show(figure, r.unit), ""
	if err == nil && r.against != "" {
		var base float64
		base, err = s.sumOfMedians(r.unit, r.against)
		figure /= base
		measured, ratio = measured+" / "+show(base, r.unit), strconv.FormatFloat(figure, 'f', 2, 64)
	}
	bound, verdict := "at most", "met"
	if r.atLeast {
		bound = "at least"
	}
	if r.atLeast && figure < r.limit || !r.atLeast && figure > r.limit {
		verdict = "MISSED"
	}
	limit := fmt.Sprint(r.limit)
	if r.against == "" {
		limit = show(r.limit, r.unit)
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s %s\t%s", r.what, measured, ratio, bound, limit, verdict), err
}

func show(value float64, unit string) string {
	switch {
	case unit == "B/op":
		return fmt.Sprintf("%.0f kB", value/1000)
	case unit == "peak-MB":
		return fmt.Sprintf("%.0f MB", value)
	case unit != "ns/op":
		return fmt.Sprint(value)
	case value < 1000:
		return fmt.Sprintf("%.1fns", value)
	}
	round := time.Duration(1)
	for value/float64(round) >= 1000 {
		round *= 10
	}
	return time.Duration(value).Round(round).String()
}
