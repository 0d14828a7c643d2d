package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/stdlib"
)

// ErrElsewhere is in the chain of OpenReader's error for the data folder of an engine whose store is shared.
var ErrElsewhere = errors.New("give its URL with --store")

// A Reader reads a store, whether or not an engine has it open. Like a Store, it
// may be used by any number of goroutines.
type Reader struct {
	db      *sql.DB
	dialect dialect
	// queries is db, or its prepared statements, which close with it.
	queries querier
}

// OpenReader opens the store at a location without locking or changing it. If there
// is none, fs.ErrNotExist is in the error's chain.
func OpenReader(location string) (*Reader, error) {
	if !IsURL(location) {
		if shared, err := os.ReadFile(filepath.Join(location, elsewhereFile)); err == nil {
			return nil, fmt.Errorf("the store of %s is %s; %w", location, shared, ErrElsewhere)
		}
		if _, err := os.Stat(filepath.Join(location, databaseFile)); err != nil {
			return nil, fmt.Errorf("no store found; give --data the folder that `flowbridge run` uses: %w", err)
		}
	}
	r, format, err := openReader(location)
	if err == nil && format < len(migrations) {
		_ = r.Close()
		if err = errors.New("its format is an older one; start `flowbridge run` once to bring it up to date"); format == 0 {
			err = fmt.Errorf("no flowbridge has run on it: %w", fs.ErrNotExist)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the store in %s: %w", Describe(location), err)
	}
	return r, nil
}

func openReader(location string) (r *Reader, format int, err error) {
	if r, err = connectReader(location); err != nil {
		return nil, 0, err
	}
	if format, err = r.dialect.format(context.Background(), r.db); err == nil {
		err = refuseNewer(format)
	}
	if err != nil {
		_ = r.Close()
		return nil, 0, err
	}
	return r, format, nil
}

// connectReader touches neither the disk nor the network.
func connectReader(location string) (*Reader, error) {
	if !IsURL(location) {
		db, err := connectSQLite(location, "mode=ro")
		if err != nil {
			return nil, err
		}
		return newReader(db, sqlite{}, &statements{on: db}), nil
	}
	config, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*config)
	return newReader(db, postgres{}, db), nil
}

func newReader(db *sql.DB, d dialect, queries querier) *Reader {
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	return &Reader{db, d, queries}
}

// Close releases the reader's files or connections.
func (r *Reader) Close() error { return r.db.Close() }

// each calls row for every row of a query. One that has begun is not cancelled.
func (r *Reader) each(ctx context.Context, row func(*sql.Rows) error, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.dialect.query(ctx, r.queries, row, query, args); err != nil {
		return fmt.Errorf("cannot read the store: %w", err)
	}
	return nil
}

// readMap reads a query whose rows are a name and a value.
func readMap[V any](ctx context.Context, r *Reader, query string, args ...any) (map[string]V, error) {
	values := map[string]V{}
	err := r.each(ctx, func(rows *sql.Rows) error {
		var name string
		var value V
		err := rows.Scan(&name, &value)
		values[name] = value
		return err
	}, query, args...)
	return values, err
}
