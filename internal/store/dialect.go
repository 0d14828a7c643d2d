package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// A dialect is what differs between SQLite and PostgreSQL. Queries are written for SQLite.
type dialect interface {
	// query calls row for every row that a query gives.
	query(ctx context.Context, on querier, row func(*sql.Rows) error, query string, args []any) error
	// format is 0 where there is no store yet.
	format(ctx context.Context, on querier) (int, error)
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A session is the writer's connection. From begin to the end of the transaction,
// nobody else writes, so ids appear in the order in which they were given.
type session interface {
	begin() error
	// exec may put a statement off until the next query or the commit.
	exec(query string, args []any) error
	query(row func(*sql.Rows) error, query string, args []any) error
	commit() error
	rollback()

	format() (int, error)
	// migrate runs the script that leads to a format.
	migrate(script string, format int) error
	// used is the size of what the store holds.
	used() (int64, error)
	// announce tells other instances that a queue has new messages.
	announce(queue Key)
	// interrupt bounds the wait for the transaction in progress, from another goroutine.
	interrupt()
	close() error
}

var errNewer = errors.New("use a newer flowbridge")

func refuseNewer(format int) error {
	if format > len(migrations) {
		return fmt.Errorf("it has format %d, and this flowbridge knows only up to %d; %w", format, len(migrations), errNewer)
	}
	return nil
}

// among yields "IN (?, …)" and its arguments, for some of the values at a time. It repeats
// the last up to a power of two, so that there are few statements to prepare.
func among[T any](values []T) iter.Seq2[string, []any] {
	return func(yield func(string, []any) bool) {
		for some := range slices.Chunk(values, 128) {
			args := make([]any, 1<<bits.Len(uint(len(some)-1)))
			for i := range args {
				args[i] = some[min(i, len(some)-1)]
			}
			if !yield("IN (?"+strings.Repeat(",?", len(args)-1)+")", args) {
				return
			}
		}
	}
}

// into reads the one row of a query.
func into(targets ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}

// appendTo reads a query with one column.
func appendTo[T any](values *[]T) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		*values = append(*values, value)
		return err
	}
}

// errEnough ends the reading of rows early.
var errEnough = errors.New("enough rows")

func eachRow(rows *sql.Rows, row func(*sql.Rows) error) error {
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := row(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}
