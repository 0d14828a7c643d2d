package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"flowbridge/internal/envelope"
)

const heldColumns = "id, flow, source, endpoint, unique_id, delivered, message"

// A heldRow is a Held as it is stored.
type heldRow struct {
	held               *Held
	delivered, message []byte
}

func encodeHeld(held *Held) (row heldRow, err error) {
	row.held = held
	if len(held.Delivered) > 0 {
		if row.delivered, err = json.Marshal(held.Delivered); err != nil {
			return row, err
		}
	}
	row.message, err = envelope.Append(make([]byte, 0, len(held.Message.Body)+512), held.Message)
	return row, err
}

func (row *heldRow) values(id int64, more ...any) []any {
	return append([]any{id, row.held.Flow, row.held.Source, row.held.Endpoint, row.held.UniqueID, row.delivered, row.message}, more...)
}

func (row *heldRow) park(tx *transaction, id, hold int64) {
	tx.exec("INSERT INTO parked ("+heldColumns+", hold_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row.values(id, hold)...)
}

func (row *heldRow) targets(more ...any) []any {
	return append([]any{&row.held.ID, &row.held.Flow, &row.held.Source, &row.held.Endpoint, &row.held.UniqueID, &row.delivered, &row.message}, more...)
}

func (row *heldRow) decode() (err error) {
	if row.held.Message, err = envelope.Restore(row.message); err == nil && len(row.delivered) > 0 {
		err = json.Unmarshal(row.delivered, &row.held.Delivered)
	}
	if err != nil {
		return fmt.Errorf("record %d is damaged: %w", row.held.ID, err)
	}
	return nil
}

// Commit writes the changes, and then sets the IDs of new dead letters and parked
// messages. A full store still takes changes that add no more records than they
// delete, or a parked message that fails could never leave it.
func (s *Store) Commit(ctx context.Context, changes Changes) error {
	rows, added, err := encodeChanges(changes)
	if err != nil {
		return err
	}
	causes := causesOf(changes.Dead)
	ids := make([]int64, len(rows))
	var replaced []int64
	for _, letter := range changes.Dead {
		if letter.ID != 0 {
			replaced = append(replaced, letter.ID)
		}
	}
	err = s.writer.write(ctx, func(tx *transaction) error {
		if added > len(changes.Replayed)+len(changes.Unpark) {
			if err := tx.room(100); err != nil {
				return err
			}
		}
		dead := editDeadLetters(tx)
		dead.delete(changes.Replayed...)
		present := dead.delete(replaced...)
		for in, args := range among(changes.Unpark) {
			for _, id := range column[int64](tx, "DELETE FROM parked WHERE id "+in+" RETURNING id", args...) {
				present[id] = true
			}
		}
		for _, held := range changes.Progress {
			delivered, _ := json.Marshal(held.Delivered) // it holds only text
			tx.exec("UPDATE parked SET source = ?, endpoint = ?, delivered = ? WHERE id = ?", held.Source, held.Endpoint, delivered, held.ID)
		}
		next, hold := tx.newIDs("held", added), changes.ParkUnder.record(tx)
		for i, row := range rows {
			isDead := i < len(changes.Dead)
			if ids[i] = row.held.ID; !isDead || ids[i] == 0 {
				ids[i] = next
				next++
			} else if !present[ids[i]] {
				continue
			}
			if isDead {
				dead.add(ids[i], row, changes.Dead[i], causes[i])
			} else {
				row.park(tx, ids[i], hold)
			}
		}
		dead.finish()
		return nil
	})
	if err != nil {
		return err
	}
	for i, row := range rows {
		row.held.ID = ids[i]
	}
	return nil
}

// ParkDead turns the dead letters that have these messages' IDs into those messages, parked.
func (s *Store) ParkDead(ctx context.Context, under *Hold, messages []*Held) error {
	rows, _, err := encodeChanges(Changes{Park: messages})
	if err != nil {
		return err
	}
	ids := make([]int64, len(messages))
	for i, held := range messages {
		ids[i] = held.ID
	}
	return s.writer.write(ctx, func(tx *transaction) error {
		dead, hold := editDeadLetters(tx), under.record(tx)
		present := dead.delete(ids...)
		for i, row := range rows {
			if present[ids[i]] {
				row.park(tx, ids[i], hold)
			}
		}
		dead.finish()
		return nil
	})
}

// encodeChanges gives the dead letters and then the parked messages, and how many are new.
func encodeChanges(changes Changes) (rows []heldRow, added int, err error) {
	all := make([]*Held, 0, len(changes.Dead)+len(changes.Park))
	for _, letter := range changes.Dead {
		all = append(all, &letter.Held)
		if letter.ID == 0 {
			added++
		}
	}
	rows = make([]heldRow, cap(all))
	for i, held := range append(all, changes.Park...) {
		if rows[i], err = encodeHeld(held); err != nil {
			return nil, 0, fmt.Errorf("cannot store a message of flow %s: %w", held.Flow, err)
		}
	}
	return rows, added + len(changes.Park), nil
}

// Parked gives a flow's parked messages, oldest first.
func (r *Reader) Parked(ctx context.Context, flow string) (parked []*Held, err error) {
	err = r.each(ctx, appendHeld(&parked), "SELECT "+heldColumns+" FROM parked WHERE flow = ? ORDER BY id", flow)
	return parked, err
}

func appendHeld(all *[]*Held) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		row := heldRow{held: new(Held)}
		if err := rows.Scan(row.targets()...); err != nil {
			return err
		}
		*all = append(*all, row.held)
		return row.decode()
	}
}

// ParkedFlows counts the parked messages of each flow that has some.
func (r *Reader) ParkedFlows(ctx context.Context) (map[string]int, error) {
	return readMap[int](ctx, r, "SELECT flow, count(*) FROM parked GROUP BY flow")
}
