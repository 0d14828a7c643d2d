package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"flowbridge/internal/store"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func openStore(t *testing.T) *store.Store {
	data, err := store.Open(t.TempDir(), store.Options{})
	check(t, err)
	t.Cleanup(func() { _ = data.Close() })
	return data
}

// A log is a file that another program writes, and the source that reads it.
type log struct {
	*testing.T
	*nodetest.Source
	path string
	plan *nodes.SourcePlan
}

func newLog(t *testing.T, content, settings string) *log {
	l := &log{T: t, path: filepath.Join(t.TempDir(), "app.log")}
	l.add("", content)
	l.plan = (&nodetest.Suite{Connector: Connector(openStore(t))}).PlanSource(t, fmt.Sprintf(settings, l.path))
	l.Source = nodetest.OpenSource(t, l.plan)
	return l
}

const following = "{file: {path: %q, follow: true}}"

func (l *log) add(suffix, content string) {
	file, err := os.OpenFile(l.path+suffix, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(l.T, err)
	_, err = file.WriteString(content)
	check(l.T, errors.Join(err, file.Close()))
}

func (l *log) replace(content string) { check(l.T, os.WriteFile(l.path, []byte(content), 0o600)) }

func (l *log) rename(suffix string) { check(l.T, os.Rename(l.path, l.path+suffix)) }

func (l *log) restart(meanwhile func()) {
	l.Stop()
	meanwhile()
	l.Source = nodetest.OpenSource(l.T, l.plan)
}

func (l *log) gives(want ...string) {
	l.Helper()
	for i, m := range l.Consume(len(want)) {
		if string(m.Body) != want[i] {
			l.Fatalf("got %q, want %q", m.Body, want[i])
		}
	}
}

func TestAPartialLineIsHeldBack(t *testing.T) {
	l := newLog(t, `{"a":`, following)
	l.Idle()
	l.add("", "1}\nhalf")
	l.gives(`{"a":1}`)
	l.restart(func() { l.add("", " and half\n") })
	l.gives("half and half")
	l.Idle()
}

func TestEachRowArrivesOnceThroughRotations(t *testing.T) {
	rows := func(from, to int) (text string) {
		for n := from; n <= to; n++ {
			text += fmt.Sprintf("%d,x\n", n)
		}
		return text
	}
	const header = "n,text\n"
	l := newLog(t, header+rows(1, 2), "{file: {path: %q, follow: true}, format: csv}")
	next := 1
	upTo := func(last int) {
		t.Helper()
		for ; next <= last; next++ {
			l.gives(fmt.Sprintf(`{"n":"%d","text":"x"}`, next))
		}
		l.Idle()
	}
	upTo(2)

	l.rename(".1")
	l.replace("")
	l.Idle()
	l.add(".1", "3,x") // the writer has not yet changed over
	l.add("", header+rows(4, 5))
	upTo(5)

	l.replace(header + rows(6, 9)) // truncated, and already longer than it was
	upTo(9)

	l.add(".2", header+rows(6, 10)) // copied with a row that was never seen here, then truncated
	l.replace(header + rows(11, 11))
	upTo(11)

	l.restart(func() {
		l.add("", rows(12, 12))
		l.rename(".3")
		l.replace(header + rows(13, 15))
	})
	upTo(15)
	l.restart(func() { l.replace(header + rows(16, 20)) })
	upTo(20)
}

func TestAFlowThatIsBehindMissesNoFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, "a\nb\n", following)
		l.gives("a")
		for _, line := range []string{"c", "d", "e"} {
			l.rename("." + line)
			l.replace(line + "\n")
			time.Sleep(time.Second)
		}
		l.gives("b", "c", "d", "e")
	})
}

func TestAFileIsReadToItsEndOnce(t *testing.T) {
	l := newLog(t, "a\nb", "{file: %q}")
	ends := func() {
		t.Helper()
		if batch, err := l.Next(t.Context(), 1); err != io.EOF { //nolint:errorlint // the engine takes no wrapped one
			t.Fatalf("got %v and %v", batch, err)
		}
	}
	l.gives("a")
	l.restart(func() {})
	l.gives("b")
	ends()
	l.restart(func() {})
	ends()
	l.restart(func() { l.replace("a\nB\n") })
	l.gives("a", "B")

	check(t, os.Remove(l.path))
	link, _ := nodetest.NewLink()
	if _, err := l.plan.Open(t.Context(), link); nodes.KindOf(err) != nodes.KindOutage {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestWrongSettings(t *testing.T) {
	suite := nodetest.Suite{Connector: Connector(nil)}
	for settings, want := range map[string]string{
		"{file: {path: a, follow: true}, format: whole}":    "`folder`",
		"{file: {path: a, separator: ;}}":                   "format: csv",
		"{file: {path: a, separator: ab}, format: csv}":     "one ASCII character",
		"{file: {path: a, columns: [b, b]}, format: csv}":   "twice",
		"{file: {path: a, encoding: klingon}, format: csv}": "windows-1252",
	} {
		nodetest.ErrorSays(t, suite.SourceProblems(t, settings), want)
	}
	nodetest.ErrorSays(t, suite.SinkProblems(t, "{file: {path: a, overwrite: true}}"), "format: whole")
}

func TestEveryFileThatWasRotatedDuringAStopIsRead(t *testing.T) {
	l := newLog(t, "a\nb\n", following)
	l.gives("a")
	l.restart(func() {
		l.rename(".3")
		l.add(".2", "c\n")
		l.add(".1", "d\n")
		l.add(".errors", "another log\n")
		l.replace("e\n")
		for age, suffix := range []string{"", ".errors", ".1", ".2", ".3"} {
			check(t, os.Chtimes(l.path+suffix, time.Time{}, time.Now().Add(-time.Duration(age)*time.Minute)))
		}
	})
	l.gives("b", "c")
	l.restart(func() {})
	l.gives("d", "e")
	l.Idle()
}

func TestRotatedFilesOfOneAgeGoByTheirNames(t *testing.T) {
	for _, oldestFirst := range [][]string{{".10", ".9", ".8"}, {"-20270101", "-20270102", "-20270103"}, {"-9", "-10", "-11"}} {
		l, now := newLog(t, "a\nb\n", following), time.Now()
		l.gives("a")
		l.restart(func() {
			l.rename(oldestFirst[0])
			l.add(oldestFirst[1], "c\n")
			l.add(oldestFirst[2], "d\n")
			l.replace("e\n")
			for _, suffix := range oldestFirst {
				check(t, os.Chtimes(l.path+suffix, now, now))
			}
		})
		l.gives("b", "c", "d", "e")
		if len(l.Notices) > 0 {
			t.Error(<-l.Notices)
		}
	}
}

func TestAFileThatOnlyItsNameShowsToBeOlderIsNoticed(t *testing.T) {
	l, now := newLog(t, "a\nb\n", following), time.Now()
	l.gives("a")
	l.restart(func() {
		l.rename(".1")
		l.add(".2", "older, or is it?\n")
		l.replace("c\n")
		check(t, os.Chtimes(l.path+".1", now, now))
		check(t, os.Chtimes(l.path+".2", now, now))
	})
	l.gives("b", "c")
	if len(l.Notices) != 1 {
		t.Errorf("there are %d notices", len(l.Notices))
	}
}

func TestAFlowThatIsTooFarBehindSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, "a\nb\n", following)
		l.gives("a")
		for n := range maxRotations + 4 { // one is being read, one has been, and one waits
			l.rename(fmt.Sprint(".", n))
			l.replace("c\n")
			time.Sleep(time.Second)
		}
		if len(l.Notices) != 1 {
			t.Errorf("one file was passed over, and there are %d notices", len(l.Notices))
		}
	})
}
