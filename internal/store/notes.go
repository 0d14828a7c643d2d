package store

import "context"

// SetPause records why a flow is paused. An empty reason resumes it.
func (s *Store) SetPause(ctx context.Context, flow, reason string) error {
	if reason == "" {
		return s.writer.exec(ctx, "DELETE FROM pauses WHERE flow = ?", flow)
	}
	return s.writer.exec(ctx, "INSERT INTO pauses VALUES (?, ?) ON CONFLICT (flow) DO UPDATE SET reason = excluded.reason", flow, reason)
}

// Pauses gives the reason of each paused flow.
func (r *Reader) Pauses(ctx context.Context) (map[string]string, error) {
	return readMap[string](ctx, r, "SELECT flow, reason FROM pauses")
}

// SetNote keeps a few bytes under a key, even when the store is full. An empty note is deleted.
func (s *Store) SetNote(ctx context.Context, key string, note []byte) error {
	return s.writer.write(ctx, func(tx *transaction) error {
		setNote(tx, key, note)
		return nil
	})
}

// ChangeNote is SetNote for a note that instances share: nobody writes between its reading and its change.
func (s *Store) ChangeNote(ctx context.Context, key string, change func(old []byte) []byte) error {
	return s.writer.write(ctx, func(tx *transaction) error {
		var old []byte
		tx.each(into(&old), "SELECT content FROM notes WHERE name = ?", key)
		setNote(tx, key, change(old))
		return nil
	})
}

func setNote(tx *transaction, key string, note []byte) {
	if len(note) == 0 {
		tx.exec("DELETE FROM notes WHERE name = ?", key)
	} else {
		tx.exec("INSERT INTO notes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET content = excluded.content", key, note)
	}
}

// Note gives nil if there is none.
func (r *Reader) Note(ctx context.Context, key string) ([]byte, error) {
	notes, err := readMap[[]byte](ctx, r, "SELECT name, content FROM notes WHERE name = ?", key)
	return notes[key], err
}
