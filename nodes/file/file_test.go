package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/nodes/generate"
	"flowbridge/nodes/nodetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", filepath.Base(path), got, err, want)
	}
}

func TestConformance(t *testing.T) {
	for format, can := range map[string]nodetest.Abilities{
		"lines":    {Computed: true},
		"envelope": {Computed: true, Headers: nodetest.Writable, TypedProperties: true, Binary: true},
	} {
		dir := t.TempDir()
		suite := nodetest.Suite{
			Connector: Connector(openStore(t)), Sink: fmt.Sprintf(`{file: %q, format: %s}`, dir+"/new/NAME", format), Can: can,
			Source:    fmt.Sprintf(`{file: {path: %q, follow: true}, format: %s}`, dir+"/new/NAME", format),
			Forbidden: []string{"..", ".", "a/b", `a\b`},
			Take: func(t *testing.T, name string, _ int) []*message.Message {
				written, err := os.ReadFile(filepath.Join(dir, "new", name))
				check(t, err)
				return nodetest.ReadLines(t, written, format)
			},
		}
		if format == "lines" {
			suite.Unfit = []*message.Message{nodetest.Text("two\nlines")}
		}
		t.Run(format, suite.Run)
	}
}

// load reads a folder whose one flow ends in the file.
func load(t *testing.T, path string) (dir string, _ *flows.Result) {
	dir = t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "flow.yaml"), fmt.Appendf(nil, "nodes:\n- source: generate\n- sink: {file: %q}\n", path), 0o600))
	return dir, flows.NewLoader(flows.Options{Kinds: nodes.Kinds{Connectors: []nodes.Connector{Connector(nil), generate.Connector}}}).Load(dir)
}

func open(t *testing.T, path string) (dir string, _ *nodetest.Sink) {
	dir, result := load(t, path)
	if len(result.Problems) > 0 {
		t.Fatal(result.Problems)
	}
	return dir, nodetest.OpenSink(t, result.Flows[0].Nodes[1].Sink)
}

func to(name string) *message.Message {
	return nodetest.Text("line", message.Property{Name: "to", Value: name})
}

func TestATornLineNeverJoinsTheNext(t *testing.T) {
	dir, sink := open(t, "out.jsonl")
	path := filepath.Join(dir, "out.jsonl")
	check(t, os.WriteFile(path, []byte("whole\n{\"tor"), 0o600))
	sink.Confirmed(nodetest.Text("a"))
	sink.Confirmed(nodetest.Text("b"))
	holds(t, path, "whole\n{\"tor\na\nb\n")
}

func TestRotation(t *testing.T) {
	dir, sink := open(t, "logs/out.jsonl")
	path := filepath.Join(dir, "logs", "out.jsonl")
	for i, rotate := range []func() error{
		func() error { return os.Rename(path, path+".1") },
		func() error { return errors.Join(os.Rename(path, path+".2"), os.WriteFile(path, nil, 0o600)) },
		func() error { return os.Truncate(path, 0) },
		func() error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		check(t, rotate())
		sink.Confirmed(nodetest.Text(fmt.Sprint(i)))
		holds(t, path, fmt.Sprintln(i))
	}
}

func TestAFlowFileIsNeverWritten(t *testing.T) {
	for _, path := range []string{"out.json", "flow.yaml", "sub/../out.yml"} {
		if _, result := load(t, path); len(result.Problems) != 1 || !strings.Contains(result.Problems[0].Message, "read as a flow file") {
			t.Errorf("%s gave %v", path, result.Problems)
		}
	}
}

func TestABadPathCostsOnlyItsMessage(t *testing.T) {
	dir, sink := open(t, "{{ properties.to }}")
	check(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	batch := sink.Deliver(to("good"), to("new.yaml"), to("folder"), to(strings.Repeat("x", 300)), to("good"))
	for _, d := range batch[1:4] {
		if d.Verdict != nodes.Failed || nodes.KindOf(d.Err) != nodes.KindBadMessage {
			t.Errorf("%.20s gave verdict %d and the error %v", d.Address.Name, d.Verdict, d.Err)
		}
	}
	holds(t, filepath.Join(dir, "good"), "line\nline\n")
	holds(t, filepath.Join(dir, "new.yaml"), "")
}

func TestAFixedPathThatCannotBeWrittenIsAnOutage(t *testing.T) {
	dir, sink := open(t, "out")
	path := filepath.Join(dir, "out")
	check(t, errors.Join(os.Remove(path), os.Mkdir(path, 0o700)))
	batch := sink.Batch(to(""))
	if err := sink.Settle(t.Context(), batch); nodes.KindOf(err) != nodes.KindOutage || batch[0].Verdict != nodes.InDoubt {
		t.Errorf("got %v and verdict %d", err, batch[0].Verdict)
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	dir, opened := open(t, "out/{{ properties.to }}")
	for i := range 2 * (maxOpenFiles + 10) {
		opened.Confirmed(to(fmt.Sprint(i % (maxOpenFiles + 10))))
	}
	if count := len(opened.Sink.(*sink).files); count > maxOpenFiles {
		t.Errorf("%d files are open", count)
	}
	holds(t, filepath.Join(dir, "out", "0"), "line\nline\n")
}

func openWith(t *testing.T, settings string) (path string, _ *nodetest.Sink) {
	path = filepath.Join(t.TempDir(), "out")
	return path, nodetest.OpenSink(t, (&nodetest.Suite{Connector: Connector(nil)}).PlanSink(t, fmt.Sprintf(settings, path)))
}

func TestEachCSVFileHasOneHeader(t *testing.T) {
	path, sink := openWith(t, "{file: %q, format: csv}")
	sink.Confirmed(nodetest.Text(`{"a":1,"b":2}`))
	nodetest.OpenSink(t, sink.Plan).Confirmed(nodetest.Text(`{"b":4,"a":3}`))
	holds(t, path, "a,b\n1,2\n3,4\n")
	check(t, os.Truncate(path, 0))
	sink.Confirmed(nodetest.Text(`{"c":5}`))
	holds(t, path, "c\n5\n")
	check(t, os.WriteFile(path, []byte("c\n\"torn\nin a quo"), 0o600))
	sink.Confirmed(nodetest.Text(`{"c":5}`))
	holds(t, path, "c\n\"torn\nin a quo\"\n5\n")
	check(t, os.WriteFile(path, []byte("\xff\xfec\x00\n\x00"), 0o600))
	nodetest.ErrorSays(t, sink.Settle(t.Context(), sink.Batch(nodetest.Text(`{"c":5}`))), "UTF-16")
}

func TestAWholeFileIsReplacedOnlyOnRequest(t *testing.T) {
	first, second := nodetest.Text("one\nbody"), nodetest.Text("another")
	path, sink := openWith(t, "{file: %q, format: whole}")
	if batch := sink.Deliver(first, second, first); nodes.KindOf(batch[1].Err) != nodes.KindRefusal || batch[2].Verdict != nodes.Confirmed {
		t.Errorf("got %+v", batch)
	}
	holds(t, path, "one\nbody")
	path, sink = openWith(t, "{file: {path: %q, overwrite: true}, format: whole}")
	sink.Confirmed(first, second)
	holds(t, path, "another")
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestManyWholeFilesAtOnce(t *testing.T) {
	path, sink := openWith(t, `{file: "%s/{{ properties.to }}", format: whole}`)
	messages := []*message.Message{to(strings.Repeat("x", 300))}
	for n := range 2 * syncsAtOnce {
		messages = append(messages, to(fmt.Sprint(n)))
	}
	for i, d := range sink.Deliver(messages...) {
		if tooLong := i == 0; tooLong != (nodes.KindOf(d.Err) == nodes.KindBadMessage) || tooLong == (d.Verdict == nodes.Confirmed) {
			t.Errorf("message %d has verdict %d and the error %v", i, d.Verdict, d.Err)
		}
	}
	if left, _ := os.ReadDir(path); len(left) != 2*syncsAtOnce {
		t.Errorf("the folder holds %v", left)
	}
}
