package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// lockWriters is taken by every transaction of every instance. The key spells "flowbrdg".
	lockWriters = "SELECT pg_advisory_xact_lock(7380396448012395623)"
	// queueChannel carries the keys of queues that have new messages.
	queueChannel = "flowbridge"
)

// A postgresSession sends statements in batches, since each round trip holds up every instance.
type postgresSession struct {
	ctx    context.Context
	cancel context.CancelFunc
	db     *sql.DB
	// conn is nil after a failure.
	conn    *sql.Conn
	pending pgx.Batch
	// current says that the store is known to have this program's format.
	current bool

	member  *member
	commits int64
}

func openPostgresSession(config *pgx.ConnConfig, m *member) *postgresSession {
	s := &postgresSession{db: stdlib.OpenDB(*config), member: m}
	s.db.SetMaxIdleConns(0) // so that letting go of a connection ends its transaction
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *postgresSession) direct(call func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	return s.conn.Raw(func(conn any) error { return call(ctx, conn.(*stdlib.Conn).Conn()) })
}

func (s *postgresSession) script(text string) error {
	return s.direct(func(ctx context.Context, conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, text).Close() })
}

func (s *postgresSession) begin() (err error) {
	reused := s.conn != nil
	if !reused {
		if s.conn, err = s.db.Conn(s.ctx); err != nil {
			return err
		}
	}
	if err = s.script("BEGIN; " + lockWriters); err != nil && reused { // the server may have restarted since
		s.rollback()
		return s.begin()
	}
	if err != nil || !s.current {
		return err
	}
	var format int // a newer instance may have changed it
	if err := s.query(into(&format), "SELECT version FROM format", nil); err != nil {
		return err
	}
	return refuseNewer(format)
}

func (s *postgresSession) exec(query string, args []any) error {
	query, args = forPostgres(query, args)
	if s.pending.Queue(query, args...); s.pending.Len() >= 1000 {
		return s.flush()
	}
	return nil
}

func (s *postgresSession) flush() error {
	batch := s.pending
	if s.pending = (pgx.Batch{}); batch.Len() == 0 {
		return nil
	}
	return s.direct(func(ctx context.Context, conn *pgx.Conn) error { return conn.SendBatch(ctx, &batch).Close() })
}

func (s *postgresSession) query(row func(*sql.Rows) error, query string, args []any) error {
	if err := s.flush(); err != nil {
		return err
	}
	return postgres{}.query(s.ctx, s.conn, row, query, args)
}

func (s *postgresSession) commit() error {
	instance := s.member.term.Load().id
	s.commits++
	s.pending.Queue("UPDATE used SET bytes = bytes + growth() WHERE growth() <> 0")
	s.pending.Queue("UPDATE instances SET commits = $1 WHERE id = $2", s.commits, instance)
	s.pending.Queue("COMMIT")
	err := s.flush()
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	if err == nil || (refusal == nil || refusal.SeverityUnlocalized != "ERROR") && s.didCommit(instance) {
		s.current = true
		return nil
	}
	return err
}

// didCommit finds out what became of a commit whose answer was lost. To call it a
// failure would have the caller store its messages a second time.
func (s *postgresSession) didCommit(instance int64) bool {
	for start := time.Now(); time.Since(start) < 2*patience && s.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		s.rollback()
		var commits int64
		if s.begin() == nil && s.query(into(&commits), "SELECT commits FROM instances WHERE id = ?", []any{instance}) == nil {
			s.rollback()
			return commits == s.commits
		}
	}
	return false
}

func (s *postgresSession) rollback() {
	if s.pending = (pgx.Batch{}); s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

func (s *postgresSession) format() (int, error) { return postgres{}.format(s.ctx, s.conn) }

func (s *postgresSession) migrate(script string, format int) error {
	if script = postgresTypes.Replace(script); format == 1 {
		script = createSchema + script + postgresOnly
	}
	return s.script(fmt.Sprintf("%s; UPDATE format SET version = %d", script, format))
}

func (s *postgresSession) used() (bytes int64, err error) {
	err = s.query(into(&bytes), "SELECT bytes + growth() FROM used", nil)
	return bytes, err
}

func (s *postgresSession) announce(queue Key) {
	s.pending.Queue("SELECT pg_notify($1, $2)", queueChannel, hex.EncodeToString(queue[:]))
}

func (s *postgresSession) interrupt() { time.AfterFunc(2*time.Second, s.cancel) }

func (s *postgresSession) close() error {
	s.rollback()
	return s.db.Close()
}
