// Plan prints what quorate would do to bring a cluster to a goal.
//
//	go run ./examples/plan examples/plan/replace.json
//	go run ./examples/plan -json < cases.jsonl
//
// Its input is a stream of JSON objects with a cluster, a goal and a policy, from a file or from standard input. With
// -json it writes one line for each: the forecast, or {"error": "..."}. It exits with 1 if any input was refused.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/quorate-go/quorate/membership"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("plan", flag.ContinueOnError)
	flags.SetOutput(stderr)
	asJSON := flags.Bool("json", false, "write one line of JSON for each input")
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: plan [-json] FILE\nFILE may be -, or with -json left out, for standard input.")
	}
	if err := flags.Parse(args); err != nil {
		return 2
	}
	if flags.NArg() > 1 || flags.NArg() == 0 && !*asJSON {
		flags.Usage()
		return 2
	}
	if name := flags.Arg(0); name != "" && name != "-" {
		file, err := os.Open(name)
		if err != nil {
			fmt.Fprintln(stderr, "plan:", err)
			return 1
		}
		defer file.Close()
		stdin = file
	}
	status, n := 0, 0
	for in, err := range inputs(stdin) {
		var forecast membership.Forecast
		if err == nil {
			forecast, err = membership.Plan(*in.Cluster, in.Goal, in.Policy)
		}
		if n++; err != nil {
			status = 1
		}
		switch {
		case *asJSON:
			err = writeJSON(stdout, forecast, err)
		case err == nil:
			err = writeTable(stdout, forecast, n > 1)
		}
		if err != nil {
			fmt.Fprintf(stderr, "plan: input %d: %v\n", n, err)
			status = 1
		}
	}
	if n == 0 {
		fmt.Fprintln(stderr, "plan:", errEmpty)
		return 1
	}
	return status
}

var errEmpty = errors.New("the input is empty")

func writeJSON(w io.Writer, f membership.Forecast, refused error) error {
	if refused != nil {
		return json.NewEncoder(w).Encode(map[string]string{"error": refused.Error()})
	}
	return json.NewEncoder(w).Encode(f)
}

func writeTable(w io.Writer, f membership.Forecast, separate bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if separate {
		fmt.Fprintln(table)
	}
	fmt.Fprintf(table, "Now: %s (%s), margin %d: %s\n", f.Verdict, f.Reason, f.Margin, f.Message)
	if len(f.Steps) == 0 {
		return table.Flush()
	}
	fmt.Fprintln(table, "\n#\tSTEP\tMARGIN AFTER\tREASON")
	for i, step := range f.Steps {
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\n", i+1, step.Step, step.Margin, step.Reason)
	}
	fmt.Fprintf(table, "\nEnd: %s (%s): %s\n", f.End, f.EndReason, f.EndMessage)
	return table.Flush()
}
