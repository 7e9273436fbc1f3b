package main

import (
	"net"
	"strings"
	"testing"
)

func inspectWith(t *testing.T, env map[string]string, args ...string) (code int, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = run(t.Context(), args, func(name string) string { return env[name] }, &out, &errs)
	if code != 0 && out.Len() > 0 {
		t.Errorf("it failed, and printed %q", out.String())
	}
	return code, errs.String()
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":                                       "--endpoints",
		"http://a:1":                             "not a flag",
		"--endpoints=ftp://a:1":                  "ftp://a:1",
		"--endpoints=a":                          "host:port",
		"--endpoints=a:1/path":                   "host:port",
		"--endpoints=a:1 --user=root":            "--password",
		"--endpoints=a:1 --cert=main.go":         "go together",
		"--endpoints=a:1 --cacert=missing.pem":   "missing.pem",
		"--endpoints=a:1 --cacert=main.go":       "no certificate",
		"--endpoints=a:1 -w yaml":                "yaml",
		"--endpoints=a:1 --dial-timeout=0":       "above 0",
		"--endpoints=a:1 --no-such-flag":         "no-such-flag",
		"--endpoints=a:1 --cert=x.pem --key=y.k": "x.pem",
	} {
		if code, stderr := inspectWith(t, nil, strings.Fields(args)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, %q; want %q in it", args, code, stderr, want)
		}
	}
}

func TestSilenceNamesEachEndpointAndItsCause(t *testing.T) {
	listen := func() net.Listener {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { l.Close() })
		return l
	}
	mute, closed := listen(), listen()
	closed.Close()
	env := map[string]string{"ETCDCTL_ENDPOINTS": closed.Addr().String() + ", http://" + mute.Addr().String() + "/"}
	code, stderr := inspectWith(t, env, "--dial-timeout=200ms")
	for _, want := range []string{closed.Addr().String() + ": connect: connection refused", mute.Addr().String() + ": context deadline exceeded"} {
		if code != 1 || !strings.Contains(stderr, want) {
			t.Errorf("exit %d, %q; want %q in it", code, stderr, want)
		}
	}
}
