package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
)

type options struct {
	endpoints []string
	client    clientv3.Config
	timeout   time.Duration
	json      bool
}

type tlsFlags struct {
	authority, cert, key string
	skipVerify, plain    bool
}

func parseOptions(args []string, getenv func(string) string, help io.Writer) (options, error) {
	var (
		o                                 options
		t                                 tlsFlags
		endpoints, user, password, format string
	)
	flags := flag.NewFlagSet("inspect", flag.ContinueOnError)
	flags.StringVar(&endpoints, "endpoints", "", "client `URLs` of some members, with commas between them")
	flags.StringVar(&t.authority, "cacert", "", "verify the servers with this CA `file`")
	flags.StringVar(&t.cert, "cert", "", "the client's certificate `file`")
	flags.StringVar(&t.key, "key", "", "the client's key `file`")
	flags.BoolVar(&t.skipVerify, "insecure-skip-tls-verify", false, "do not verify the servers")
	flags.BoolVar(&t.plain, "insecure-transport", true, "use no TLS for an endpoint without a scheme, unless a TLS flag is given")
	flags.StringVar(&user, "user", "", "`name[:password]` to log in with")
	flags.StringVar(&password, "password", "", "the `password`; --user is then the name alone")
	flags.DurationVar(&o.timeout, "dial-timeout", 2*time.Second, "how long a member has to answer")
	flags.StringVar(&format, "write-out", "table", "`format`: table or json")
	flags.StringVar(&format, "w", "table", "short for --write-out")
	flags.BoolVar(&o.json, "json", false, "short for --write-out=json")
	flags.SetOutput(io.Discard)
	if err := cmp.Or(setFromEnvironment(flags, getenv), flags.Parse(args)); err != nil {
		if flags.SetOutput(help); errors.Is(err, flag.ErrHelp) {
			flags.PrintDefaults()
		}
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; give the members as --endpoints=URL[,URL]", flags.Arg(0))
	case !slices.Contains([]string{"table", "simple", "json"}, format):
		return o, fmt.Errorf("--write-out is %q, and must be table or json", format)
	case o.timeout <= 0:
		return o, errors.New("--dial-timeout must be above 0")
	}
	o.json = o.json || format == "json"
	if o.client.Username, o.client.Password = user, password; password == "" {
		o.client.Username, o.client.Password, _ = strings.Cut(user, ":")
	}
	if (o.client.Username == "") != (o.client.Password == "") {
		return o, errors.New("to log in, give --user=name:password, or --user and --password")
	}
	var err error
	if o.client.TLS, err = t.config(); err == nil {
		o.endpoints, err = parseEndpoints(endpoints, o.client.TLS != nil)
	}
	return o, err
}

func setFromEnvironment(flags *flag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *flag.Flag) {
		name := "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := getenv(name); value != "" && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s is %q, which --%s does not take", name, value, f.Name)
		}
	})
	return err
}

// config returns nil if no flag asks for TLS.
func (t tlsFlags) config() (*tls.Config, error) {
	if t == (tlsFlags{plain: true}) {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: t.skipVerify}
	if (t.cert == "") != (t.key == "") {
		return nil, errors.New("--cert and --key go together")
	}
	if t.cert != "" {
		pair, err := tls.LoadX509KeyPair(t.cert, t.key)
		if err != nil {
			return nil, fmt.Errorf("--cert %s and --key %s: %w", t.cert, t.key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.authority != "" {
		pem, err := os.ReadFile(t.authority)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--cacert: %s has no certificate in PEM form", t.authority)
		}
	}
	return config, nil
}

// parseEndpoints gives each a scheme, since etcdctl also takes host:port.
func parseEndpoints(list string, secure bool) ([]string, error) {
	var endpoints []string
	for e := range strings.SplitSeq(list, ",") {
		if e = strings.TrimSuffix(strings.TrimSpace(e), "/"); e == "" {
			continue
		}
		if !strings.Contains(e, "://") {
			e = map[bool]string{false: "http://", true: "https://"}[secure] + e
		}
		u, err := url.Parse(e)
		if err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) || u.Port() == "" || e != u.Scheme+"://"+u.Host {
			return nil, fmt.Errorf("the endpoint %q is not of the form http[s]://host:port", e)
		}
		endpoints = append(endpoints, e)
	}
	if len(endpoints) == 0 || len(endpoints) > quorate.MaxMembers {
		return nil, fmt.Errorf("give from 1 to %d members as --endpoints=URL[,URL]", quorate.MaxMembers)
	}
	return endpoints, nil
}
