package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// patience bounds each call to PostgreSQL, since a network can fail without a word.
const patience = 30 * time.Second

// ErrBadURL does not repeat the URL, in which a mistake can put the password anywhere.
var ErrBadURL = errors.New("the store's URL must look like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full, " +
	"with any of @ / ? # % in the password percent-encoded, and the files that it names must be readable")

// IsURL tells a PostgreSQL store's location from a folder.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// sessionSettings keep the tables in a schema of their own, and keep the planner to
// the indexes: a queue can grow from nothing to millions before its statistics do.
// The rest lets the server end a transaction whose instance has frozen or gone.
const sessionSettings = `SET search_path = flowbridge; SET default_transaction_isolation = 'read committed';
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
	SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '5s';
	SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

func parseURL(location string) (*pgx.ConnConfig, error) {
	_, rest, _ := strings.Cut(location, "://")
	login := rest[:max(strings.LastIndex(rest, "@"), 0)]
	config, err := pgx.ParseConfig(location)
	if err != nil || strings.ContainsAny(login, "@/?#") {
		return nil, ErrBadURL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "flowbridge")
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, sessionSettings).Close() }
	return config, nil
}

// Describe gives a store's location without its login or settings.
func Describe(location string) string {
	if !IsURL(location) {
		return location
	}
	config, err := parseURL(location)
	if err != nil {
		return "PostgreSQL"
	}
	return fmt.Sprintf("postgres://%s/%s", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database)
}

// postgres keeps all text as bytes, since a cause or an id may hold a NUL or not be UTF-8.
type postgres struct{}

var postgresTypes = strings.NewReplacer("INTEGER PRIMARY KEY", "BIGINT PRIMARY KEY", "TEXT", "BYTEA", "BLOB", "BYTEA", " WITHOUT ROWID", "")

func forPostgres(query string, args []any) (string, []any) {
	var numbered strings.Builder
	converted := make([]any, len(args))
	for i, arg := range args {
		before, after, _ := strings.Cut(query, "?")
		numbered.WriteString(before + "$" + strconv.Itoa(i+1))
		query, converted[i] = after, arg
		if text, ok := arg.(string); ok {
			converted[i] = []byte(text)
		}
	}
	return numbered.String() + query, converted
}

func (postgres) query(ctx context.Context, on querier, row func(*sql.Rows) error, query string, args []any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	query, args = forPostgres(query, args)
	rows, err := on.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, row)
}

func (d postgres) format(ctx context.Context, on querier) (format int, err error) {
	var exists bool
	err = d.query(ctx, on, into(&exists), "SELECT count(*) > 0 FROM pg_tables WHERE schemaname = 'flowbridge' AND tablename = 'format'", nil)
	if exists {
		err = d.query(ctx, on, into(&format), "SELECT version FROM format", nil)
	}
	return format, err
}

// postgresOnly is part of the first format. PostgreSQL's files do not shrink when rows
// go, so triggers add up what a transaction stores and deletes, and its commit records that.
const postgresOnly = `
	CREATE TABLE format (version BIGINT NOT NULL);
	INSERT INTO format VALUES (0);
	CREATE TABLE used (bytes BIGINT NOT NULL);
	INSERT INTO used VALUES (0);
	CREATE FUNCTION growth() RETURNS BIGINT LANGUAGE sql AS $$
		SELECT coalesce(nullif(current_setting('flowbridge.growth', true), ''), '0')::bigint $$;
	CREATE FUNCTION weigh() RETURNS trigger LANGUAGE plpgsql AS $$
	DECLARE size BIGINT := 100;
	BEGIN
		IF TG_TABLE_NAME <> 'seen_keys' THEN size := size + octet_length(coalesce(NEW.message, OLD.message)); END IF;
		IF TG_OP = 'DELETE' THEN size := -size; END IF;
		PERFORM set_config('flowbridge.growth', (flowbridge.growth() + size)::text, true);
		RETURN NULL;
	END $$;
	CREATE TRIGGER weigh AFTER INSERT OR DELETE ON dead_letters FOR EACH ROW EXECUTE FUNCTION weigh();
	CREATE TRIGGER weigh AFTER INSERT OR DELETE ON parked FOR EACH ROW EXECUTE FUNCTION weigh();
	CREATE TRIGGER weigh AFTER INSERT OR DELETE ON queued FOR EACH ROW EXECUTE FUNCTION weigh();
	CREATE TRIGGER weigh AFTER INSERT OR DELETE ON seen_keys FOR EACH ROW EXECUTE FUNCTION weigh();
`

// An administrator may have made the schema for a login that could not.
const createSchema = `DO $$ BEGIN
	IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'flowbridge') THEN CREATE SCHEMA flowbridge; END IF;
END $$;`
