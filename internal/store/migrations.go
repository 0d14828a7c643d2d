package store

// migrations[n] takes a store from format n to n+1. A released one never changes.
// Times are milliseconds since 1970, and messages are envelopes.
var migrations = []string{`
	CREATE TABLE counters (name TEXT PRIMARY KEY, last BIGINT NOT NULL);
	INSERT INTO counters VALUES ('held', 0), ('group', 0), ('queued', 0), ('audit', 0);

	CREATE TABLE dead_groups (
		id INTEGER PRIMARY KEY, flow TEXT NOT NULL, node TEXT NOT NULL, pattern TEXT NOT NULL, letters BIGINT NOT NULL,
		UNIQUE (flow, node, pattern));
	CREATE TABLE dead_letters (
		id INTEGER PRIMARY KEY, group_id BIGINT NOT NULL, failed_at BIGINT NOT NULL, attempts BIGINT NOT NULL,
		node TEXT NOT NULL, cause TEXT NOT NULL,
		flow TEXT NOT NULL, source TEXT NOT NULL, endpoint TEXT NOT NULL, unique_id TEXT NOT NULL, delivered BLOB, message BLOB NOT NULL);
	CREATE INDEX dead_letters_by_group ON dead_letters (group_id, id);

	CREATE TABLE parked (
		id INTEGER PRIMARY KEY,
		flow TEXT NOT NULL, source TEXT NOT NULL, endpoint TEXT NOT NULL, unique_id TEXT NOT NULL, delivered BLOB, message BLOB NOT NULL,
		hold_id BIGINT NOT NULL DEFAULT 0);
	CREATE INDEX parked_by_flow ON parked (flow, id);

	CREATE TABLE pauses (flow TEXT PRIMARY KEY, reason TEXT NOT NULL);
	CREATE TABLE notes (name TEXT PRIMARY KEY, content BLOB NOT NULL);
	CREATE TABLE audit (
		id INTEGER PRIMARY KEY, done_at BIGINT NOT NULL,
		actor TEXT NOT NULL, action TEXT NOT NULL, flow TEXT NOT NULL, detail TEXT NOT NULL);

	CREATE TABLE seen_keys (digest BLOB PRIMARY KEY, seen_at BIGINT NOT NULL, expires_at BIGINT NOT NULL) WITHOUT ROWID;
	CREATE INDEX seen_keys_by_expiry ON seen_keys (expires_at);

	CREATE TABLE queued (
		id INTEGER PRIMARY KEY, queue TEXT NOT NULL, message BLOB NOT NULL,
		hold_id BIGINT NOT NULL DEFAULT 0, takes BIGINT NOT NULL DEFAULT 0);
	CREATE INDEX queued_by_queue ON queued (queue, id);
	CREATE TABLE subscriptions (
		queue TEXT PRIMARY KEY, topic TEXT NOT NULL, durable BOOLEAN NOT NULL, hold_id BIGINT NOT NULL DEFAULT 0);
	CREATE INDEX subscriptions_by_topic ON subscriptions (topic);

	CREATE TABLE instances (id INTEGER PRIMARY KEY, name TEXT NOT NULL, beat BIGINT NOT NULL, commits BIGINT NOT NULL);
	CREATE TABLE holds (id INTEGER PRIMARY KEY, instance_id BIGINT NOT NULL REFERENCES instances ON DELETE CASCADE);
	CREATE TABLE locks (name TEXT PRIMARY KEY, hold_id BIGINT NOT NULL);
	CREATE TABLE reserved_keys (digest BLOB PRIMARY KEY, hold_id BIGINT NOT NULL);
`}

// migrate reads the format as the only writer, since instances may start together.
func migrate(tx *transaction) {
	var format int
	if tx.err == nil {
		format, tx.err = tx.session.format()
	}
	if tx.err == nil {
		tx.err = refuseNewer(format)
	}
	for ; format < len(migrations) && tx.err == nil; format++ {
		tx.err = tx.session.migrate(migrations[format], format+1)
	}
}
