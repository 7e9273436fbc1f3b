package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

func plan(stdin string, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = run(args, strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), status
}

func sample(t *testing.T) (pretty, line string) {
	data, err := os.ReadFile("replace.json")
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, data) != nil {
		t.Fatal(err)
	}
	return string(data), compact.String()
}

func Example() {
	run([]string{"replace.json"}, nil, os.Stdout, os.Stdout)
	// Output:
	// Now: act (ReplaceFailedMember), margin 0: removing etcd-2: etcd-2 has been down for 10m.
	//
	// #  STEP            MARGIN AFTER  REASON
	// 1  remove etcd-2   0             ReplaceFailedMember
	// 2  delete etcd-2   0             DeleteRemains
	// 3  add etcd-2      0             AddMember
	// 4  start etcd-2    0             StartMember
	// 5  promote etcd-2  1             PromoteLearner
	//
	// End: done (GoalReached): the cluster matches the goal, and every member is up.
}

func TestFilesFromWindowsReadLikeCleanOnes(t *testing.T) {
	pretty, _ := sample(t)
	want, _, _ := plan(pretty, "-json")
	crlf := strings.ReplaceAll(pretty, "\n", "\r\n")
	inUTF16 := func(order binary.ByteOrder) string {
		data, _ := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+crlf)))
		return string(data)
	}
	for name, text := range map[string]string{"CRLF": crlf, "BOM": "\ufeff" + crlf, "UTF-16LE": inUTF16(binary.LittleEndian), "UTF-16BE": inUTF16(binary.BigEndian)} {
		if got, stderr, status := plan(text, "-json"); got != want || status != 0 || !strings.Contains(got, `"end":"done"`) {
			t.Errorf("%s: %s %s", name, got, stderr)
		}
	}
}

func TestEachInputGetsOneLine(t *testing.T) {
	pretty, line := sample(t)
	var stream, wants []string
	for _, test := range [][2]string{
		{line[:len(line)/2], "not JSON"},
		{"hello", "not JSON"},
		{"[1]", "must be an object"},
		{"{}", "cluster: is missing"},
		{strings.Replace(line, `"policy"`, `"polcy"`, 1), `unknown field \"polcy\"`},
		{strings.Replace(line, `"revision":"v1"},"policy"`, `"revison":"v1"},"policy"`, 1), `unknown field \"revison\"`},
		{strings.Replace(line, `"goal":{`, `"goal":{"voters":"3",`, 1), "goal.voters: cannot be a JSON string"},
		{strings.Replace(line, `"health":"down"`, `"health":"down","health":"up"`, 1), "health: is given twice"},
		{strings.Replace(line, `"replaceAfter"`, `"replaceafter"`, 1), `unknown field \"replaceafter\"`},
		{"\ufeff" + pretty, `"verdict":"act"`},
		{strings.Replace(line, `"etcd",`, `"zen2",`, 1), `"op":"exclude"`},
		{strings.Replace(line, `"etcd",`, `"aistore",`, 1), `"op":"start"`},
	} {
		stream, wants = append(stream, test[0], line), append(wants, test[1], `"end":"done"`)
	}
	out, _, status := plan(strings.Join(stream, "\n"), "-json")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if len(lines) != len(wants) || status != 1 {
		t.Fatalf("status %d, and %d lines for %d inputs:\n%s", status, len(lines), len(wants), out)
	}
	for i, want := range wants {
		if !strings.Contains(lines[i], want) {
			t.Errorf("line %d is %s, want %s", i+1, lines[i], want)
		}
	}
}

func TestMisuse(t *testing.T) {
	for want, args := range map[string][]string{"usage": nil, "no such file": {"missing.json"}, "is empty": {"-"}, "is a directory": {"."}} {
		if out, stderr, status := plan("", args...); status == 0 || out != "" || !strings.Contains(stderr, want) {
			t.Errorf("%v: status %d, %q", args, status, stderr)
		}
	}
}
