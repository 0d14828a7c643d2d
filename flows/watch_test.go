package flows

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func sendingTo(queue string) string {
	return "nodes:\n  - source: in\n  - sink:\n      connection: local\n      queue: " + queue + "\n"
}

type watching struct {
	*testing.T
	results chan *Result
	// seen describes each result so far.
	seen []string
}

func watch(t *testing.T, paths ...string) *watching {
	w, done := &watching{T: t, results: make(chan *Result, 1000)}, make(chan error)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- testLoader(false).Watch(ctx, paths, func(r *Result) { w.results <- r }) }()
	t.Cleanup(func() {
		cancel()
		must(t, <-done)
	})
	return w
}

// until waits for a result with these queues, and a "!" at the end if it has problems.
func (w *watching) until(want string) *Result {
	w.Helper()
	for deadline := time.After(30 * time.Second); ; {
		select {
		case result := <-w.results:
			var parts []string
			for _, flow := range result.Flows {
				parts = append(parts, strings.TrimPrefix(flow.Node("sink").Sink.Name, "local queue "))
			}
			if len(result.Problems) > 0 {
				parts = append(parts, "!")
			}
			if w.seen = append(w.seen, strings.Join(parts, " ")); strings.Join(parts, " ") == want {
				return result
			}
		case <-deadline:
			w.Fatalf("waited for %q, and saw %q", want, w.seen)
		}
	}
}

func TestWatchFollowsEveryWayOfSaving(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := filepath.Join(folder, "a.yaml")
	write(t, path, sendingTo("1"))
	write(t, filepath.Join(folder, "b.yaml"), sendingTo("b"))
	w := watch(t, folder)
	other := w.until("1 b").Flows[1]

	write(t, path, sendingTo("2"))
	w.until("2 b")
	for _, queue := range []string{"3", "4", "5"} {
		write(t, path+".swp", sendingTo(queue))
		must(t, os.Rename(path+".swp", path))
		w.until(queue + " b")
	}
	must(t, os.Remove(path))
	write(t, path, sendingTo("6"))
	good := w.until("6 b").Flows[0]

	for _, broken := range []string{"", "nodes: [", "vars: {cut: off}\n", "flows:\n"} {
		write(t, path, broken)
		same(t, w.until("6 b !").Flows[0], good)
		write(t, path, "# only a comment\n"+sendingTo("6"))
		same(t, w.until("6 b").Flows[0], good)
	}
	write(t, filepath.Join(folder, "0.yaml"), "name: b\n"+sendingTo("thief"))
	w.until("6 b !")
	must(t, os.Remove(filepath.Join(folder, "0.yaml")))
	w.until("6 b")
	same(t, slices.Contains(w.seen, "b"), false)
	must(t, os.Remove(path))
	same(t, w.until("b").Flows[0], other)
	write(t, filepath.Join(folder, "b.yaml"), "flows: {}\n")
	w.until("")
}

func TestWatchFollowsWhatAFileDependsOn(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path, library, value := filepath.Join(folder, "a.yaml"), filepath.Join(folder, "new/er/lib.yaml"), filepath.Join(folder, "values/q")
	write(t, path, "import: new/er/lib.yaml\n"+sendingTo(`"{{ vars.q }}"`))
	w := watch(t, path)
	w.until("!")
	write(t, library, "vars: {q: 1}\n")
	w.until("1")
	write(t, value, "2")
	write(t, library, "vars: {q: '${file:../../values/q}'}\n")
	w.until("2")
	write(t, value, "3")
	w.until("3")
	write(t, library, "import: ../../a.yaml\n")
	w.until("3 !")
	write(t, library, "vars: {q: 4}\n")
	w.until("4")
}

func TestWatchFollowsSwappedLinksAndFolders(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "flows")
	publish := func(version string) { // as Kubernetes does a ConfigMap
		write(t, filepath.Join(folder, ".."+version, "a.yaml"), sendingTo(version))
		must(t, os.Symlink(".."+version, filepath.Join(folder, "..next")))
		must(t, os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data")))
	}
	publish("1")
	must(t, os.Symlink("..data/a.yaml", filepath.Join(folder, "a.yaml")))
	w := watch(t, folder)
	w.until("1")
	publish("2")
	w.until("2")
	write(t, filepath.Join(folder+".new", "a.yaml"), sendingTo("3"))
	must(t, os.Rename(folder, folder+".old"))
	must(t, os.Rename(folder+".new", folder))
	w.until("3")
	write(t, filepath.Join(folder, "a.yaml"), sendingTo("4"))
	w.until("4")
}

func TestWatchWaitsForAHalfWrittenFile(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	path := filepath.Join(t.TempDir(), "a.yaml")
	write(t, path, sendingTo("old"))
	w := watch(t, path)
	w.until("old")
	saving, err := os.Create(path)
	must(t, err)
	_, _ = saving.WriteString(strings.TrimSpace(sendingTo("half")))
	time.Sleep(3 * cutAtLineEnd) // the slow writer, not a wait for the watcher
	_, _ = saving.WriteString("-and-half\n")
	must(t, saving.Close())
	w.until("half-and-half")
	same(t, len(w.seen), 2)
}

func TestSignsOfAHalfWrittenFile(t *testing.T) {
	const old = "a: one\nb: two\n"
	for text, want := range map[string]time.Duration{
		"a: one\nb: tw": cutInLine, "a: one\n": cutAtLineEnd, "": cutAtLineEnd, "a: new\nb: tw": cutAtLineEnd,
		"a: new\n": 0, "a: one\nb: two": 0,
	} {
		same(t, suspicion(old, text), want)
	}
}
