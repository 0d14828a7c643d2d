package store

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	beatEvery = 500 * time.Millisecond
	// An instance trusts its holds for leaseFor after sending a beat that arrived. It is
	// taken for dead by one that has watched its beat stand still for deadAfter, with no
	// break in the watching. So no clocks are compared, and an outage makes nobody dead.
	leaseFor  = 4 * time.Second
	deadAfter = 6 * time.Second
)

// News is what an instance last learned of the others. It is renewed twice a second.
type News struct {
	// AskedAt is no later than the reading of any of the rest.
	AskedAt time.Time
	Pauses  map[string]string
	// Locks gives the instance that holds each lock.
	Locks map[string]string
	// Orphans has the flows with parked messages that nobody holds.
	Orphans map[string]bool
}

// News is for shared stores.
func (s *Store) News() *News { return s.member.news.Load() }

// A term lasts from when an instance joins until it leaves or is taken for dead.
type term struct {
	id    int64
	until atomic.Pointer[time.Time]
}

func newTerm() *term {
	t := &term{id: newID()}
	t.until.Store(&time.Time{})
	return t
}

// A member keeps an instance alive in a shared store, and buries those that are not. It has a
// connection of its own, so that no write can hold it up. Session locks would not do instead:
// a restart of the server frees them while their holders live, and a frozen holder keeps them.
type member struct {
	store  *Store
	config *pgx.ConnConfig
	name   string
	term   atomic.Pointer[term]
	news   atomic.Pointer[News]

	cancel  context.CancelFunc
	running sync.WaitGroup
	conn    *pgx.Conn
	others  map[int64]sighting
}

type sighting struct {
	beat  int64
	since time.Time
}

func newMember(s *Store, config *pgx.ConnConfig) *member {
	host, _ := os.Hostname()
	m := &member{store: s, config: config, name: fmt.Sprintf("%s (process %d)", host, os.Getpid()), cancel: func() {}}
	m.term.Store(newTerm())
	m.news.Store(&News{})
	return m
}

func (m *member) hasJoined() bool { return !m.news.Load().AskedAt.IsZero() }

func (m *member) start() {
	var ctx context.Context
	ctx, m.cancel = context.WithCancel(context.Background())
	m.running.Go(func() {
		for m.listen(ctx); ctx.Err() == nil; m.listen(ctx) {
			if m.beat(ctx, leaseFor/2) != nil {
				m.disconnect() // what is held lapses by itself
			}
		}
	})
}

func (m *member) stop() {
	m.cancel()
	m.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	m.term.Load().until.Store(&time.Time{})
	if m.hasJoined() && m.connect(ctx) == nil {
		// If this fails, the others find out for themselves.
		_, _ = m.conn.Exec(ctx, "DELETE FROM instances WHERE id = $1", m.term.Load().id)
	}
	m.disconnect()
}

func (m *member) connect(ctx context.Context) (err error) {
	if m.conn != nil && !m.conn.IsClosed() {
		return nil
	}
	m.others = nil
	if m.conn, err = pgx.ConnectConfig(ctx, m.config); err == nil {
		// A beat need not wait for the disk: any write that relies on it does.
		_, err = m.conn.Exec(ctx, "SET synchronous_commit = off; LISTEN "+queueChannel)
	}
	return err
}

func (m *member) disconnect() {
	if m.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = m.conn.Close(ctx)
		m.conn = nil
	}
}

// listen wakes the consumers of queues that get messages, until the next beat is due.
func (m *member) listen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, beatEvery)
	defer cancel()
	for m.conn != nil {
		notice, err := m.conn.WaitForNotification(ctx)
		if err != nil {
			break
		}
		if key, _ := hex.DecodeString(notice.Payload); len(key) == len(Key{}) {
			m.store.wake(Key(key))
		}
	}
	<-ctx.Done()
}

func (m *member) beat(ctx context.Context, limit time.Duration) error {
	if !m.hasJoined() { // the tables may not be there yet
		if err := m.store.writer.check(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := m.connect(ctx); err != nil {
		return err
	}
	if err := m.renew(ctx); err != nil {
		return err
	}
	if err := m.buryTheDead(ctx); err != nil {
		return err
	}
	m.store.wakeAll() // for messages that were handed back
	return m.readNews(ctx)
}

func (m *member) renew(ctx context.Context) error {
	t, until := m.term.Load(), time.Now().Add(leaseFor)
	result, err := m.conn.Exec(ctx, "UPDATE instances SET beat = beat + 1 WHERE id = $1", t.id)
	if err == nil && result.RowsAffected() == 0 {
		t.until.Store(&time.Time{})
		t = newTerm()
		_, err = m.conn.Exec(ctx, "INSERT INTO instances VALUES ($1, $2, 0, 0)", t.id, []byte(m.name))
	}
	if err == nil {
		t.until.Store(&until)
		m.term.Store(t)
	}
	return err
}

func (m *member) buryTheDead(ctx context.Context) error {
	var id, beat int64
	others := map[int64]sighting{}
	rows, _ := m.conn.Query(ctx, "SELECT id, beat FROM instances")
	_, err := pgx.ForEachRow(rows, []any{&id, &beat}, func() error {
		last, seen := m.others[id]
		if !seen || last.beat != beat {
			last = sighting{beat, time.Now()}
		}
		others[id] = last
		return nil
	})
	m.others = others
	for id, last := range others {
		if err == nil && time.Since(last.since) >= deadAfter {
			_, err = m.conn.Exec(ctx, "DELETE FROM instances WHERE id = $1 AND beat = $2", id, last.beat)
		}
	}
	return err
}

func (m *member) readNews(ctx context.Context) error {
	news := &News{AskedAt: time.Now(), Pauses: map[string]string{}, Locks: map[string]string{}, Orphans: map[string]bool{}}
	read := func(query string, keep func(name, value string)) error {
		var name, value []byte
		rows, _ := m.conn.Query(ctx, query)
		_, err := pgx.ForEachRow(rows, []any{&name, &value}, func() error {
			keep(string(name), string(value))
			return nil
		})
		return err
	}
	err := errors.Join(
		read("SELECT flow, reason FROM pauses", func(flow, reason string) { news.Pauses[flow] = reason }),
		read("SELECT l.name, i.name FROM locks l JOIN holds h ON h.id = l.hold_id JOIN instances i ON i.id = h.instance_id",
			func(lock, instance string) { news.Locks[lock] = instance }),
		read("SELECT DISTINCT flow, NULL::bytea FROM parked WHERE "+unheld, func(flow, _ string) { news.Orphans[flow] = true }))
	if err == nil {
		m.news.Store(news)
	}
	return err
}
