package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

const databaseFile = "store.db"

// sqlite gives its queries no context. They are short, and watching one would add
// to the cost of every row.
type sqlite struct{}

func (sqlite) query(_ context.Context, on querier, row func(*sql.Rows) error, query string, args []any) error {
	rows, err := on.QueryContext(context.Background(), query, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, row)
}

func (d sqlite) format(ctx context.Context, on querier) (format int, err error) {
	err = d.query(ctx, on, into(&format), "PRAGMA user_version", nil)
	return format, err
}

// createSQLite is needed since SQLite would make the file readable by all. It gives its other files
// this one's mode. An existing file is left unopened: closing it would drop the locks of this process's readers.
func createSQLite(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, databaseFile), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return file.Close()
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func connectSQLite(dir, settings string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(dir, databaseFile))
	if err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(10000)&_pragma=temp_store(MEMORY)&" + settings,
	}
	return sql.Open("sqlite", address.String())
}

type sqliteSession struct {
	db   *sql.DB
	conn *sql.Conn
	*statements
}

func openSQLiteSession(dir string) (session, error) {
	db, err := connectSQLite(dir, "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"+
		"&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(33554432)&_pragma=cache_size(-8000)")
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return &sqliteSession{db: db, conn: conn, statements: &statements{on: conn}}, nil
}

func (s *sqliteSession) exec(query string, args []any) error {
	statement, err := s.prepared(query)
	if err == nil {
		_, err = statement.ExecContext(context.Background(), args...)
	}
	return err
}

func (s *sqliteSession) query(row func(*sql.Rows) error, query string, args []any) error {
	return sqlite{}.query(context.Background(), s.statements, row, query, args)
}

func (s *sqliteSession) begin() error  { return s.exec("BEGIN IMMEDIATE", nil) }
func (s *sqliteSession) commit() error { return s.exec("COMMIT", nil) }

// rollback fails after a full disk, when SQLite has rolled back by itself.
func (s *sqliteSession) rollback() { _ = s.exec("ROLLBACK", nil) }

func (s *sqliteSession) format() (int, error) { return sqlite{}.format(context.Background(), s.conn) }

func (s *sqliteSession) migrate(script string, format int) error {
	return s.exec(script+"; PRAGMA user_version = "+strconv.Itoa(format), nil)
}

func (s *sqliteSession) used() (int64, error) {
	var pages, free, size int64
	err := errors.Join(s.query(into(&pages), "PRAGMA page_count", nil),
		s.query(into(&free), "PRAGMA freelist_count", nil), s.query(into(&size), "PRAGMA page_size", nil))
	return (pages - free) * size, err
}

func (*sqliteSession) announce(Key) {}
func (*sqliteSession) interrupt()   {}

func (s *sqliteSession) close() error {
	return errors.Join(s.statements.close(), s.conn.Close(), s.db.Close())
}

// statements prepares each query once, since that costs SQLite more than most queries do.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	byQuery sync.Map
}

func (s *statements) prepared(query string) (*sql.Stmt, error) {
	known, ok := s.byQuery.Load(query)
	if !ok {
		statement, err := s.on.PrepareContext(context.Background(), query)
		if err != nil {
			return nil, err
		}
		if known, ok = s.byQuery.LoadOrStore(query, statement); ok {
			_ = statement.Close() // another goroutine was first
		}
	}
	return known.(*sql.Stmt), nil
}

func (s *statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := s.prepared(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (s *statements) close() (err error) {
	for _, statement := range s.byQuery.Range {
		err = errors.Join(err, statement.(*sql.Stmt).Close())
	}
	return err
}
