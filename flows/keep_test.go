package flows

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

// editable is a folder of flows in which each edit can be made and undone.
var editable = map[string]string{
	"lib/lib.yaml": `
connections: {near: mq://one, far: mq://two}
vars: {least: 1, most: 9}
templates:
  inner: {nodes: [filter: body.n > 1]}
  outer: {nodes: [use: inner, sink: {connection: far, queue: out}]}
`,
	"lib/queue": "first",
	"alone.yaml": `
import: lib/lib.yaml
nodes: [source: {connection: near, queue: alone}, filter: body.n < vars.most, sink: {connection: local, queue: x}]
`,
	"read.yaml": `nodes: [source: in, sink: {connection: local, queue: "${file:lib/queue}"}]` + "\n",
	"several.yaml": `
import: lib/lib.yaml
flows:
  nested: {nodes: [source: {connection: near, queue: a}, use: outer]}
  whole: {nodes: [source: {connection: local, queue: b}, filter: len(vars) > 0, sink: out]}
  stamped: {nodes: [source: {connection: local, queue: True}, {use: stamp, with: {origin: here}}, sink: out]}
`,
}

var edits = []struct{ file, old, new, rebuilds string }{
	{"several.yaml", "flows:", "# a comment\nflows:", ""},
	{"several.yaml", "queue: a", "queue: other", "nested"},
	{"several.yaml", "queue: True", "queue: true", "stamped"},
	{"alone.yaml", "nodes:", "order: strict\nnodes:", "alone"},
	{"lib/queue", "first", "second", "read"},
	{"lib/lib.yaml", "mq://one", "mq://three", "alone nested"},
	{"lib/lib.yaml", "mq://two", "mq://four", "nested"},
	{"lib/lib.yaml", "{near", "{local: mq://five, near", "alone whole stamped"},
	{"lib/lib.yaml", "least: 1", "least: 2", "whole"},
	{"lib/lib.yaml", "most: 9", "most: 8", "alone whole"},
	{"lib/lib.yaml", "body.n > 1", "body.n > 2", "nested"},
	{"lib/lib.yaml", "templates:", "templates:\n  stamp: {params: {origin: {}}, nodes: [filter: 'true']}", "stamped"},
	// These are mistakes, and undoing one rebuilds nothing.
	{"several.yaml", "import:", "import: [", "!"},
	{"several.yaml", "use: outer", "use: utter", "!"},
	{"lib/lib.yaml", "far: mq", "far: nonsense", "!"},
}

type edited struct {
	t      *testing.T
	folder string
	made   map[int]bool
	files  map[string]*file
}

func newEdited(t *testing.T) *edited {
	e := &edited{t: t, folder: t.TempDir(), made: map[int]bool{}}
	for name, text := range editable {
		write(t, filepath.Join(e.folder, name), text)
	}
	return e
}

func (e *edited) toggle(edit int) {
	e.made[edit] = !e.made[edit]
	name := edits[edit].file
	text := editable[name]
	for i, each := range edits {
		if e.made[i] && each.file == name {
			text = strings.Replace(text, each.old, each.new, 1)
		}
	}
	write(e.t, filepath.Join(e.folder, name), text)
	for _, f := range e.files { // as the watcher would see
		for in := range f.allInputs {
			if in.path == filepath.Join(e.folder, name) {
				in.info = nil
			}
		}
	}
}

func (e *edited) reload() *Result {
	p := testLoader(false).newPass([]string{e.folder})
	p.previous = e.files
	files := p.load()
	e.files = p.files
	return p.result(files, p.flowsOf(files, nil))
}

func TestAnEditRebuildsOnlyTheFlowsThatNeedIt(t *testing.T) {
	for i, edit := range edits {
		e := newEdited(t)
		before := e.reload().Flows
		e.toggle(i)
		after, rebuilt := e.reload(), []string{}
		if len(after.Problems) > 0 {
			e.toggle(i)
			after, rebuilt = e.reload(), []string{"!"}
		}
		for i, flow := range after.Flows {
			if flow != before[i] {
				rebuilt = append(rebuilt, flow.Name)
			}
		}
		same(t, edit.new+": "+strings.Join(rebuilt, " "), edit.new+": "+edit.rebuilds)
	}
}

func TestReloadingGivesWhatLoadingAfreshWould(t *testing.T) {
	outline := func(result *Result) string {
		text := rendered(result.Problems)
		for _, flow := range result.Flows {
			text += fmt.Sprintln(flow.Name, flow.Fingerprint)
		}
		return text
	}
	rapid.Check(t, func(drawn *rapid.T) {
		e := newEdited(t)
		for _, save := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, len(edits)-1), 0, 2), 2, 6).Draw(drawn, "saves") {
			for _, edit := range save {
				e.toggle(edit)
			}
			if got, want := outline(e.reload()), outline(testLoader(false).Load(e.folder)); got != want {
				drawn.Fatalf("reloading gave\n%s\nand loading\n%s", got, want)
			}
		}
	})
}
