package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// A writer commits together all the writes that arrive during one sync, so that
// many flows share the disk's slowest step and a lone write waits for nobody.
type writer struct {
	shared   bool
	tx       transaction
	writes   chan *write
	stopping chan struct{}
	stopped  chan struct{}
	pruned   time.Time
	// migrated says that a transaction has brought the format up to date.
	migrated bool
}

type write struct {
	// apply may refuse with an error only before it has changed anything.
	apply   func(*transaction) error
	refusal error
	done    chan error
}

func startWriter(s session, maxBytes int64, shared bool) *writer {
	w := &writer{
		shared: shared, tx: transaction{session: s, maxBytes: maxBytes},
		writes: make(chan *write), stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
	go w.run()
	return w
}

// write returns once apply's changes are on the disk. A write that has begun is
// waited for whatever ctx says, so that cancelling leaves no doubt about it.
func (w *writer) write(ctx context.Context, apply func(*transaction) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	next := &write{apply: apply, done: make(chan error, 1)}
	select {
	case w.writes <- next:
		return <-next.done
	case <-w.stopping:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// check writes nothing, and so returns once the store is known to work and to have today's format.
func (w *writer) check(ctx context.Context) error {
	return w.write(ctx, func(*transaction) error { return nil })
}

// exec is a write of one statement, which the size limit does not stop.
func (w *writer) exec(ctx context.Context, statement string, args ...any) error {
	return w.write(ctx, func(tx *transaction) error {
		tx.exec(statement, args...)
		return nil
	})
}

func (w *writer) run() {
	defer close(w.stopped)
	for {
		select {
		case first := <-w.writes:
			w.commit(w.gather(first))
		case <-w.stopping:
			return
		}
	}
}

func (w *writer) gather(first *write) []*write {
	for group := []*write{first}; ; {
		select {
		case next := <-w.writes:
			group = append(group, next)
		default:
			return group
		}
	}
}

func (w *writer) commit(group []*write) {
	tx := &w.tx
	if tx.err = tx.session.begin(); !w.migrated {
		migrate(tx)
	}
	for _, each := range group {
		each.refusal = each.apply(tx)
	}
	if time.Since(w.pruned) > time.Second {
		pruneKeys(tx)
		if w.shared || w.pruned.IsZero() { // in a folder, only a start finds any
			dropAbandonedSubscriptions(tx)
			tx.exec("DELETE FROM reserved_keys WHERE " + unheld)
		}
		w.pruned = time.Now()
	}
	if tx.err == nil {
		tx.err = tx.session.commit()
	}
	if w.migrated = w.migrated || tx.err == nil; tx.err != nil {
		tx.session.rollback()
	}
	for _, each := range group {
		if tx.err != nil {
			each.done <- fmt.Errorf("cannot write to the store: %w", tx.err)
		} else {
			each.done <- each.refusal
		}
	}
}

func (w *writer) stop() error {
	close(w.stopping)
	w.tx.session.interrupt()
	<-w.stopped
	return w.tx.session.close()
}

// A transaction keeps its first error and does nothing after it. Only the disk or
// the server can cause one, so it fails every write in the group.
type transaction struct {
	session  session
	maxBytes int64
	err      error
}

func (tx *transaction) exec(query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.session.exec(query, args)
	}
}

func (tx *transaction) each(row func(*sql.Rows) error, query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.session.query(row, query, args)
	}
}

// column reads a query with one column.
func column[T any](tx *transaction, query string, args ...any) (values []T) {
	tx.each(appendTo(&values), query, args...)
	return values
}

// number reads a query that gives one number, or no row, which is 0.
func (tx *transaction) number(query string, args ...any) int64 {
	if numbers := column[int64](tx, query, args...); len(numbers) > 0 {
		return numbers[0]
	}
	return 0
}

// newIDs reserves count ids and gives the first.
func (tx *transaction) newIDs(counter string, count int) int64 {
	return tx.number("UPDATE counters SET last = last + ? WHERE name = ? RETURNING last", count, counter) - int64(count) + 1
}

// room refuses once the given percentage of the size limit is in use.
func (tx *transaction) room(percent int64) error {
	var used int64
	if tx.err == nil {
		used, tx.err = tx.session.used()
	}
	if used < tx.maxBytes/100*percent {
		return nil
	}
	return fmt.Errorf("%w of %s; replay or delete dead letters, empty local queues, or raise the limit",
		ErrFull, humanize.IBytes(uint64(tx.maxBytes)))
}
