package quorate_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// files returns the text of each file with the suffix, by its path, leaving out tests.
func files(t *testing.T, suffix string) map[string]string {
	found := map[string]string{}
	if err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, suffix) && !strings.HasSuffix(name, "_test.go") {
			var data []byte
			data, err = os.ReadFile(name)
			found[name] = string(data)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheManualListsEveryReason(t *testing.T) {
	var defined []string
	for name, text := range files(t, ".go") {
		if !strings.HasPrefix(name, "examples/") {
			defined = append(defined, captures(`\bReason += "(\w+)"`, text)...)
		}
	}
	listed := captures("(?m)^\\| `(\\w+)` \\|", files(t, ".md")["docs/reasons.md"])
	slices.Sort(defined)
	if slices.Sort(listed); len(defined) == 0 || !cmp.Equal(defined, listed) {
		t.Error(cmp.Diff(defined, listed))
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for name, text := range pages {
		for _, target := range captures(`\]\(([^):#]+)[)#]`, text) {
			if _, err := os.Stat(path.Join(path.Dir(name), target)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if strings.HasPrefix(name, "docs/") && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestEachSafetyRuleLeadsToItsFunction(t *testing.T) {
	source := files(t, ".go")
	rules := regexp.MustCompile(`(?m)^\| (\d+) \|.*`).FindAllStringSubmatch(files(t, ".md")["docs/safety.md"], -1)
	for _, rule := range rules {
		links := regexp.MustCompile("\\[`(\\w+)`\\]\\(\\.\\./(\\S+?)\\)").FindAllStringSubmatch(rule[0], -1)
		if len(links) == 0 {
			t.Errorf("rule %s names no function", rule[1])
		}
		for _, link := range links {
			if !regexp.MustCompile(`(?m)^// ` + link[1] + ` is .*rule ` + rule[1] + `\b`).MatchString(source[link[2]]) {
				t.Errorf("%s has no %s that says it is rule %s", link[2], link[1], rule[1])
			}
		}
	}
	if len(rules) == 0 {
		t.Error("there are no rules")
	}
}

func TestPurePackagesStayPure(t *testing.T) {
	allowed := strings.Fields("bytes cmp encoding/json errors fmt hash/fnv maps math math/bits slices strconv strings time unicode unicode/utf8")
	impure := regexp.MustCompile(`time\.(Now|Since|Until|Sleep|After|New)|fmt\.Print|(?m)^\s*go `)
	for _, pkg := range []string{"quorum", "membership", "internal/seat", "bootstrap", "internal/merge", "internal/decide"} {
		for name, text := range files(t, ".go") {
			if path.Dir(name) != pkg {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
			if err != nil || impure.MatchString(text) {
				t.Fatalf("%s: %v %s", name, err, impure.FindString(text))
			}
			for _, spec := range file.Imports {
				if imported := strings.Trim(spec.Path.Value, `"`); !slices.Contains(allowed, imported) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
		allowed = append(allowed, "github.com/quorate-go/quorate/"+pkg)
	}
}

func TestTheGuideQuotesCodeThatIsCompiled(t *testing.T) {
	tests, err := os.ReadFile("examples/ownengine/driver_test.go")
	host, _ := os.ReadFile("examples/ownengine/lab_test.go")
	source := files(t, ".go")["examples/ownengine/driver.go"] + string(tests) + string(host)
	blocks := captures("(?s)```go\n(.*?)```", files(t, ".md")["docs/own-engine.md"])
	for _, block := range blocks {
		if !strings.Contains(source, block) {
			t.Errorf("examples/ownengine lacks:\n%s", block)
		}
	}
	if err != nil || len(blocks) == 0 {
		t.Error("there is nothing to compare:", err)
	}
}
