package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"
)

// ErrNotFound is in the chain of the error for a dead letter that is not there.
var ErrNotFound = errors.New("no such dead letter")

const (
	deadColumns = heldColumns + ", node, cause, attempts, failed_at"
	// A read of messages stops at maxPageBytes, however many were asked for.
	maxPageBytes = 8 << 20
	defaultLimit = 50
	scanLimit    = 1000
)

// A Filter picks dead letters. An empty field picks all.
type Filter struct {
	Flow, Node string
	// Cause picks groups, by their Cause or by the cause of a member.
	Cause string
}

// condition is the filter as SQL over dead_groups.
func (f Filter) condition() (string, []any) {
	return "(flow = ? OR ?) AND (node = ? OR ?) AND (pattern = ? OR pattern = ? OR ?)",
		[]any{f.Flow, f.Flow == "", f.Node, f.Node == "", f.Cause, patternOf(f.Cause), f.Cause == ""}
}

// A Page asks for a part of a list.
type Page struct {
	// After is the cursor that the page before gave, or 0 for the first.
	After int64
	// Limit is the most records on the page; 0 is 50.
	Limit       int
	NewestFirst bool
}

// clause ends a query over a table with an id. It asks for one row more than the
// page holds, which tells whether there is another page.
func (p Page) clause() (string, []any) {
	if p.NewestFirst {
		return "id < ? ORDER BY id DESC LIMIT ?", []any{cmp.Or(p.After, math.MaxInt64), p.limit() + 1}
	}
	return "id > ? ORDER BY id LIMIT ?", []any{p.After, p.limit() + 1}
}

func (p Page) limit() int { return cmp.Or(min(max(p.Limit, 0), math.MaxInt32), defaultLimit) }

// A moment scans a stored time.
type moment time.Time

func (m *moment) Scan(value any) error {
	milliseconds, _ := value.(int64)
	*m = moment(time.UnixMilli(milliseconds).UTC())
	return nil
}

type deadRow struct {
	heldRow
	letter *DeadLetter
}

func scanDead(rows *sql.Rows) (deadRow, error) {
	letter := new(DeadLetter)
	row := deadRow{heldRow{held: &letter.Held}, letter}
	err := rows.Scan(row.targets(&letter.Node, &letter.Cause, &letter.Attempts, (*moment)(&letter.Time))...)
	return row, err
}

// DeadLetter finds one by its id.
func (r *Reader) DeadLetter(ctx context.Context, id int64) (*DeadLetter, error) {
	letters, err := r.DeadLetters(ctx, []int64{id})
	if len(letters) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%w: %d", ErrNotFound, id))
	}
	return letters[0], err
}

// DeadLetters gives those of the ids that are there. If the ids ascend, so do the letters.
func (r *Reader) DeadLetters(ctx context.Context, ids []int64) (letters []*DeadLetter, err error) {
	for in, args := range among(ids) {
		err := r.each(ctx, func(rows *sql.Rows) error {
			row, err := scanDead(rows)
			if err != nil {
				return err
			}
			letters = append(letters, row.letter)
			return row.decode()
		}, "SELECT "+deadColumns+" FROM dead_letters WHERE id "+in+" ORDER BY id", args...)
		if err != nil {
			return nil, err
		}
	}
	return letters, nil
}

// deadRows reads a page. If the filter is known to pick many of the letters, broad makes that quicker.
func (r *Reader) deadRows(ctx context.Context, filter Filter, page Page, broad bool) (found []deadRow, next int64, err error) {
	clause, args := page.clause()
	condition, conditionArgs := filter.condition()
	inGroups := " IN (SELECT id FROM dead_groups WHERE " + condition + ") AND "
	switch {
	case filter == Filter{}:
	case broad: // the sum keeps the index out of it
		clause, args = "group_id + 0"+inGroups+clause, append(conditionArgs, args...)
	default: // the ids come from the index alone, so the page costs the same however rare its letters are
		clause = "id IN (SELECT id FROM dead_letters WHERE group_id" + inGroups + clause + ") AND " + clause
		args = slices.Concat(conditionArgs, args, args)
	}
	size := 0
	err = r.each(ctx, func(rows *sql.Rows) error {
		if len(found) == page.limit() || size >= maxPageBytes {
			next = found[len(found)-1].letter.ID
			return errEnough
		}
		row, err := scanDead(rows)
		found, size = append(found, row), size+len(row.message)
		return err
	}, "SELECT "+deadColumns+" FROM dead_letters WHERE "+clause, args...)
	return found, next, err
}

// ScanDeadLetters yields, from a page's cursor on and in its order, those that pass the filter
// and were there when it began. It reads a page ahead and holds no transaction between
// pages, so the loop may be slow and may write to the store. An error ends it.
func (r *Reader) ScanDeadLetters(ctx context.Context, filter Filter, start Page) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		pages := make(chan []deadRow)
		var err error
		go func() {
			defer close(pages)
			err = r.readAhead(ctx, filter, start, pages)
		}()
		for rows := range pages {
			for _, row := range rows {
				if err := row.decode(); err != nil {
					yield(nil, err)
					return
				}
				if !yield(row.letter, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (r *Reader) readAhead(ctx context.Context, filter Filter, page Page, pages chan<- []deadRow) error {
	counters, err := readMap[int64](ctx, r, "SELECT name, last FROM counters")
	if err != nil {
		return err
	}
	var picked, all int
	condition, args := filter.condition()
	if err := r.each(ctx, into(&picked, &all),
		"SELECT coalesce(sum(letters) FILTER (WHERE "+condition+"), 0), coalesce(sum(letters), 0) FROM dead_groups", args...); err != nil {
		return err
	}
	for page.Limit = 16; ; {
		rows, next, err := r.deadRows(ctx, filter, page, picked > all/4)
		if err != nil {
			return err
		}
		for !page.NewestFirst && len(rows) > 0 && rows[len(rows)-1].letter.ID > counters["held"] {
			rows, next = rows[:len(rows)-1], 0
		}
		select {
		case pages <- rows:
		case <-ctx.Done():
			return ctx.Err()
		}
		if page.After = next; next == 0 {
			return nil
		}
		// A server sends all that is asked for, so pages grow only while their letters are small.
		page.Limit = min(2*len(rows), scanLimit)
	}
}

// DeleteDeadLetters tells how many of the ids were there.
func (s *Store) DeleteDeadLetters(ctx context.Context, ids []int64) (deleted int, err error) {
	err = s.writer.write(ctx, func(tx *transaction) error {
		dead := editDeadLetters(tx)
		deleted = len(dead.delete(ids...))
		dead.finish()
		return nil
	})
	if err != nil {
		return 0, err
	}
	return deleted, nil
}
