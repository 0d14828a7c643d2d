package compat

import (
	"database/sql"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"flowbridge/engine"
	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

var must = testbroker.Must

// dropTime is the date of the file in the drop folder, which git does not keep.
var dropTime = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	folders, err := filepath.Glob("testdata/[0-9]*")
	if len(folders) == 0 {
		t.Fatal("no release was found", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

// A site is a bridge that works among copies of a release's files.
type site struct {
	*testbridge.Bridge
	t       *testing.T
	release string
}

func newSite(t *testing.T, release string, flowFiles ...string) *site {
	if runtime.GOOS != "linux" {
		t.Skip("the recorded file positions are under /proc")
	}
	_, err := testbridge.Binary() // which builds only inside the module
	must(t, err)
	s := &site{Bridge: testbridge.New(t), t: t}
	s.release, err = filepath.Abs(filepath.Join(release, "store"))
	must(t, err)
	for _, name := range flowFiles {
		s.Save(name, "%s", s.read(name))
	}
	t.Chdir(t.TempDir())
	must(t, os.CopyFS(".", os.DirFS(filepath.Join(s.release, "files"))))
	must(t, os.Chtimes("inbox/drop.txt", dropTime, dropTime))
	return s
}

func (s *site) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(s.release, name))
	must(s.t, err)
	return content
}

// restore brings the recorded store, with its keys as fresh as when it was written.
func (s *site) restore() {
	must(s.t, os.Mkdir(s.Data, 0o700))
	must(s.t, os.WriteFile(filepath.Join(s.Data, "store.db"), s.read("store.db"), 0o600))
	s.sql("UPDATE seen_keys SET expires_at = expires_at - seen_at + ?1, seen_at = ?1", time.Now().UnixMilli())
}

// sql runs a statement on the store of the stopped bridge, and gives its first value, if any.
func (s *site) sql(statement string, args ...any) (value string) {
	db, err := sql.Open("sqlite", filepath.Join(s.Data, "store.db"))
	must(s.t, err)
	defer db.Close()
	if err := db.QueryRow(statement, args...).Scan(&value); err != sql.ErrNoRows {
		must(s.t, err)
	}
	return value
}

func (s *site) stateQueue() testbroker.Destination {
	return testbroker.Queue(strings.TrimPrefix(s.sql("SELECT name FROM notes WHERE name LIKE 'checkpoint %'"), "checkpoint "))
}

func (s *site) send(queue string, bodies ...string) {
	for _, body := range bodies {
		s.Command("queue", "send", "local", queue, "--body", body)
	}
}

// browse waits until a local queue has so many messages, and gives all of it as envelopes.
func (s *site) browse(queue string, count int) (envelopes string) {
	s.t.Helper()
	testbroker.Eventually(s.t, "messages on "+queue, func() bool {
		envelopes = s.Command("queue", "browse", "local", queue)
		return strings.Count(envelopes, "\n") >= count
	})
	return envelopes
}

func (s *site) awaitState(flow string, state engine.State, reason string) {
	s.t.Helper()
	s.Await(flow, "to be "+string(state)+" "+reason, func(f engine.FlowStatus) bool {
		return f.State == state && strings.Contains(f.Reason, reason)
	})
}
