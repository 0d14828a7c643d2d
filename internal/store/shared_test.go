package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"flowbridge/internal/testbroker"
)

func database(t testing.TB) string { return testbroker.Shared(t, testbroker.PostgreSQL).Database(t) }

// behindProxy gives another way to a database of the shared server.
func behindProxy(t *testing.T, url string) (*testbroker.Proxy, string) {
	direct := testbroker.Shared(t, testbroker.PostgreSQL).Addr(testbroker.SQL)
	proxy := testbroker.NewProxy(t, direct)
	return proxy, strings.Replace(url, direct, proxy.Addr(), 1)
}

func TestInstancesStartTogetherAndShareIDs(t *testing.T) {
	url := database(t)
	if _, err := OpenReader(url); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading an empty database gave %v", err)
	}
	var instances sync.WaitGroup
	for range 5 {
		instances.Go(func() {
			s := open(t, url, 0)
			for range 10 {
				check(s.Commit(t.Context(), Changes{Dead: []*DeadLetter{letter("a", "map", "no", "")}}))
				check(s.ChangeNote(t.Context(), "tally", func(old []byte) []byte { return append(old, 'x') }))
			}
		})
	}
	instances.Wait()
	equal(t, len(must(open(t, url, 0).Note(t.Context(), "tally"))), 50)
	s := open(t, url, 0)
	equal(t, []any{len(pageThrough(t, s, Filter{}, Page{})), must(s.DeadCounts(t.Context()))}, []any{50, map[string]int{"a": 50}})
}

func TestWhatAnInstanceHoldsPassesOnOnlyWhenItIsCutOff(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), database(t)
	proxy, detour := behindProxy(t, url)
	first, second := open(t, detour, 0), open(t, url, 0)
	mine, theirs := first.NewHold(), second.NewHold()
	parked := held("a", "1")
	check(first.Commit(ctx, Changes{Park: []*Held{parked}, ParkUnder: mine}))
	equal(t, must(mine.Lock(ctx, "x")), map[string]bool{"x": true})
	check(second.Publish(ctx, []Publication{{To: "q", Envelope: []byte("1")}, {To: "q", Envelope: []byte("2")}}))
	consumer, rival := first.Consume("q", 10, 100), second.Consume("q", 10, 100)
	equal(t, must(consumer.Take(ctx, 1)), []Queued{{ID: 1, Envelope: []byte("1")}})
	check(first.Consume("listener", 1, 1).Listen(ctx, "topic"))

	equal(t, must(theirs.Lock(ctx, "x", "y")), map[string]bool{"y": true})
	equal(t, must(theirs.Adopt(ctx, "a")), nil)
	equal(t, must(rival.Take(ctx, 10)), []Queued{{ID: 2, Envelope: []byte("2")}})

	proxy.Stall()
	testbroker.Eventually(t, "the lock to pass", func() bool { return must(theirs.Lock(ctx, "x"))["x"] })
	if !mine.Lapsed() {
		t.Error("two instances trust the same lock")
	}
	equal(t, must(theirs.Adopt(ctx, "a")), []*Held{parked})
	equal(t, must(rival.Take(ctx, 10)), []Queued{{ID: 1, Envelope: []byte("1"), Returns: 1}})
	testbroker.Eventually(t, "the subscription to go", func() bool {
		batch := []Publication{{To: "topic", IsTopic: true, Envelope: []byte{1}}}
		check(second.Publish(ctx, batch))
		return batch[0].Unheard
	})

	proxy.Restore()
	testbroker.Eventually(t, "the instance to join again", func() bool { return !first.NewHold().Lapsed() })
	_, err := consumer.Take(ctx, 1)
	equal(t, []bool{mine.Lost(), mine.Lapsed(), errors.Is(err, ErrLapsed)}, []bool{true, true, true})
	theirs.Release()
	testbroker.Eventually(t, "the news of the release", func() bool { return first.News().Orphans["a"] && first.News().Locks["x"] == "" })
}

func TestAPatientInstanceStartsDuringAnOutage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	proxy, url := behindProxy(t, database(t))
	proxy.Refuse()
	if _, err := Open(url, Options{}); err == nil {
		t.Fatal("a command would wait for the store")
	}
	s := must(Open(url, Options{Patient: true}))
	defer func() { check(s.Close()) }()
	early := s.NewHold()
	if err := s.SetPause(ctx, "a", "why"); err == nil || !strings.Contains(err.Error(), proxy.Addr()) || !early.Lapsed() {
		t.Fatalf("a write gave %v", err)
	}
	proxy.Restore()
	testbroker.Eventually(t, "the instance to join", early.Lost)
	equal(t, must(s.NewHold().Lock(ctx, "x")), map[string]bool{"x": true})
}

func TestALongOutageMakesNobodyDead(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), testbroker.Private(t, testbroker.PostgreSQL, testbroker.Options{})
	url := server.Database(t)
	first, second := open(t, url, 0), open(t, url, 0)
	mine := first.NewHold()
	must(mine.Lock(ctx, "x"))
	dead := letter("a", "map", "no", "")
	check(first.Commit(ctx, Changes{Dead: []*DeadLetter{dead}}))
	server.CrashPostgres()
	if err := first.SetPause(ctx, "a", "x"); err == nil || strings.Contains(err.Error(), testbroker.Password) {
		t.Errorf("a write in an outage gave %v", err)
	}
	time.Sleep(deadAfter + time.Second) // the outage itself
	equal(t, mine.Lapsed(), true)
	check(server.Start())
	testbroker.Eventually(t, "both to be back", func() bool { return !mine.Lapsed() && !second.NewHold().Lapsed() })
	equal(t, must(second.NewHold().Lock(ctx, "x")), map[string]bool{})
	equal(t, must(second.DeadLetter(ctx, dead.ID)), dead)
}

func TestACommitWhoseAnswerIsLostIsNotAFailure(t *testing.T) {
	url := database(t)
	proxy, detour := behindProxy(t, url)
	var armed atomic.Bool
	proxy.Tap(func() func([]byte) {
		return func(sent []byte) {
			if bytes.Contains(sent, []byte("in doubt")) && armed.Swap(false) {
				go proxy.StallReplies()
			}
		}
	})
	s, direct := open(t, detour, 0), open(t, url, 0)
	check(s.Commit(t.Context(), Changes{Dead: []*DeadLetter{letter("a", "map", "no", "")}}))
	// The trigger keeps the commit from answering before the proxy holds answers back.
	must(direct.db.ExecContext(t.Context(), `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1); RETURN NULL; END $$;
		CREATE TRIGGER slow AFTER INSERT ON dead_letters EXECUTE FUNCTION slow()`))
	armed.Store(true)
	doubted, done := letter("a", "map", "no", "in doubt"), make(chan error, 1)
	go func() { done <- s.Commit(t.Context(), Changes{Dead: []*DeadLetter{doubted}}) }()
	testbroker.Eventually(t, "the commit", func() bool { return must(direct.DeadCounts(t.Context()))["a"] == 2 })
	equal(t, len(done), 0)
	proxy.Cut()
	proxy.Restore()
	check(<-done)
	equal(t, must(direct.DeadLetter(t.Context(), doubted.ID)), doubted)
}

func TestThePasswordIsNeverShown(t *testing.T) {
	server := testbroker.Shared(t, testbroker.PostgreSQL).Addr(testbroker.SQL)
	for _, form := range []string{
		"postgres://bridge:hunter2@%s/postgres", "postgres://bridge:x@hunter2@%s/postgres", "postgres://bridge:12/hunter2@%s/postgres",
		"postgres://bridge:%%hunter2@%s/postgres", "postgres://bridge:1?hunter2@%s/postgres", "postgres://%s/postgres?user=bridge&password=hunter2",
		"postgres://bridge:hunter2@%s/postgres?sslmode=never",
	} {
		_, writing := Open(fmt.Sprintf(form, server), Options{})
		_, reading := OpenReader(fmt.Sprintf(form, server))
		if writing == nil || reading == nil || strings.Contains(writing.Error()+reading.Error(), "hunter2") {
			t.Errorf("%s gave %v and %v", form, writing, reading)
		}
	}
}

func TestCopyTakesEverythingIntoAnEmptyStoreOnly(t *testing.T) {
	ctx, dir, url := t.Context(), t.TempDir(), database(t)
	from := open(t, dir, 0)
	dead, parked, key := letter("a", "map", "no\x00\xff", strings.Repeat("x", maxPageBytes+1)), held("a", ""), KeyOf("k")
	check(errors.Join(
		from.Commit(ctx, Changes{Dead: []*DeadLetter{dead}, Park: []*Held{parked}}), from.SetPause(ctx, "a", "why"), from.SetNote(ctx, "k", []byte{0}),
		from.Settle(ctx, nil, []Key{key}, nil, time.Hour), from.Audit(ctx, AuditRecord{Action: "pause"}), from.Subscribe(ctx, "q", "topic"),
		from.Publish(ctx, []Publication{{To: "topic", IsTopic: true, Envelope: []byte("1")}})))
	contents := func(s *Store) []any {
		trail, _, err := s.AuditTrail(ctx, Page{})
		check(err)
		return []any{
			must(s.DeadLetter(ctx, dead.ID)), must(s.DeadGroups(ctx, Filter{})), must(s.Parked(ctx, "a")), must(s.Pauses(ctx)), must(s.Note(ctx, "k")),
			must(s.Seen(ctx, []Key{key}, time.Hour)), trail, must(s.Browse(ctx, "q", 0, 10, 100)),
		}
	}
	want := contents(from)
	tables := must(readMap[int](ctx, from.Reader, "SELECT name, 1 FROM sqlite_schema WHERE type = 'table'"))
	for _, table := range copiedTables {
		delete(tables, table.name)
	}
	equal(t, tables, map[string]int{"instances": 1, "holds": 1, "locks": 1, "reserved_keys": 1})

	if _, err := Copy(ctx, dir, url); !errors.Is(err, ErrLocked) {
		t.Errorf("copying a store in use gave %v", err)
	}
	check(from.Close())
	for _, copied := range must(Copy(ctx, dir, url)) {
		equal(t, copied, Copied{copied.Kind, 1})
	}
	if _, err := Copy(ctx, dir, url); err == nil || !strings.Contains(err.Error(), "already holds dead letters") {
		t.Errorf("a second copy gave %v", err)
	}
	to := open(t, url, 0)
	equal(t, contents(to), want)
	check(to.Publish(ctx, []Publication{{To: "topic", IsTopic: true, Envelope: []byte("2")}}))
	equal(t, must(to.Browse(ctx, "q", 1, 10, 100)), []Queued{{ID: 2, Envelope: []byte("2")}})
	equal(t, must(to.NewHold().Adopt(ctx, "a")), []*Held{parked})
}

func TestAReadOfASilentStoreEndsWithItsContext(t *testing.T) {
	t.Parallel()
	proxy, url := behindProxy(t, database(t))
	s := must(Open(url, Options{}))
	defer func() { check(s.Close()) }()
	defer proxy.Restore()
	must(s.Pauses(t.Context()))
	proxy.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	start := time.Now()
	if _, err := s.Pauses(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) >= patience {
		t.Fatalf("after %v, the read gave %v", time.Since(start), err)
	}
}
