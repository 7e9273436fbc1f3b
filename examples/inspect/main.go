// Command inspect prints a live etcd's members, margin and warnings, and which members could safely be restarted or removed now.
// It only reads.
//
//	go run ./examples/inspect --endpoints=https://10.0.0.1:2379 --cacert=ca.pem --cert=client.pem --key=client-key.pem
//
// The flags for TLS and auth are etcdctl's, and so are their ETCDCTL_ variables. With --json, or --write-out=json, it prints one
// JSON object. It exits with 1 if no endpoint answers, and with 2 for a bad flag; a cluster in trouble is no error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Getenv, os.Stdout, os.Stderr)) }

func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args, getenv, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintln(stderr, "inspect:", err)
		return 2
	}
	r, err := inspect(ctx, &o)
	if err == nil {
		err = r.write(stdout, o.json)
	}
	if err != nil {
		fmt.Fprintln(stderr, "inspect:", err)
		return 1
	}
	return 0
}
