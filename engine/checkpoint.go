package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"flowbridge/nodes"
)

const (
	// checkpointWait is how long a state queue must stay silent to count as empty.
	checkpointWait   = 3 * time.Second
	checkpointFormat = 1
)

// checkpointed makes a Checkpointer a Sink that delivers each id once. Each batch
// commits together with the ledger that lists it, as the one message on a state
// queue, so after any crash the target itself says what it has.
type checkpointed struct {
	nodes.Sink
	target nodes.Checkpointer
	queue  string
	ledger *ledger
	owner  string
	// sequence numbers this owner's checkpoints, and holding says that the last is
	// taken and ready to be swapped.
	sequence int64
	holding  bool
}

// A checkpoint is this as a line of JSON, and then the ids.
type checkpointHead struct {
	Format   int    `json:"format"`
	Owner    string `json:"owner"`
	Sequence int64  `json:"sequence"`
	Window   int    `json:"window"`
}

// start reads the checkpoint, or writes the first.
func (c *checkpointed) start(ctx context.Context, notes Store) error {
	key := "checkpoint " + c.queue
	seeded, err := notes.Note(ctx, key)
	if err != nil {
		return err
	}
	_, err = c.take(ctx)
	switch {
	case err == nil:
		c.holding = true
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case len(seeded) > 0:
		// A dead connection may still hold it, and starting afresh would repeat messages.
		return fmt.Errorf("waiting for the checkpoint on %s, which another connection may hold; "+
			"if that queue was purged, send {} to it to start afresh", c.queue)
	default:
		c.ledger.merge(nil, 0)
		if err := c.commit(ctx, nil, nil); err != nil {
			return err
		}
	}
	if len(seeded) > 0 {
		return nil
	}
	return notes.SetNote(ctx, key, []byte("seeded"))
}

// take reads the next checkpoint and, unless it is our own, adds its ids to the ledger.
func (c *checkpointed) take(ctx context.Context) (ours bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkpointWait)
	defer cancel()
	checkpoint, err := c.target.TakeCheckpoint(ctx, c.queue)
	if err != nil {
		return false, err
	}
	line, ids, _ := bytes.Cut(checkpoint, []byte("\n"))
	var head checkpointHead
	if json.Unmarshal(line, &head) != nil || head.Format > checkpointFormat || len(ids)%idBytes != 0 {
		return false, fmt.Errorf("the message on %s is not a checkpoint that this version can read", c.queue)
	}
	if ours = head.Owner == c.owner && head.Sequence == c.sequence; !ours {
		c.ledger.merge(ids, head.Window)
	}
	return ours, nil
}

func (c *checkpointed) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	for !c.holding {
		var err error
		if c.holding, err = c.take(ctx); err != nil {
			return nil, nodes.Outage(fmt.Errorf("cannot take the checkpoint back from %s, which only one flowbridge may use: %w", c.queue, err))
		}
	}
	if limiter, ok := c.target.(nodes.Limiter); ok {
		batch = batch[:limiter.Fits(batch)]
	}
	var fresh []nodes.Delivery
	var keys []deliveryKey
	places := map[deliveryKey]int{}
	for i := range batch {
		key := keyOf(batch[i].UniqueID)
		if _, twin := places[key]; twin {
			break // it is offered again once the first has its verdict
		}
		if c.ledger.repeated(key) {
			batch[i].Confirm()
			continue
		}
		places[key], fresh, keys = i, append(fresh, batch[i]), append(keys, key)
	}
	if len(fresh) == 0 {
		return nil, nil
	}
	err := c.commit(ctx, fresh, keys)
	for i, key := range keys {
		if d := &batch[places[key]]; err == nil {
			d.Confirm()
		} else if fresh[i].Verdict == nodes.Failed {
			d.Fail(fresh[i].Err)
		}
	}
	return nil, err
}

func (c *checkpointed) commit(ctx context.Context, batch []nodes.Delivery, keys []deliveryKey) error {
	c.sequence++
	c.holding = false
	checkpoint, err := json.Marshal(checkpointHead{Format: checkpointFormat, Owner: c.owner, Sequence: c.sequence, Window: c.ledger.widen(len(keys))})
	if err != nil {
		return err
	}
	checkpoint = c.ledger.appendIDs(append(checkpoint, '\n'))
	for _, key := range keys {
		checkpoint = append(checkpoint, key[:]...)
	}
	err = c.target.Commit(ctx, batch, c.queue, checkpoint)
	for _, d := range batch {
		if d.Verdict == nodes.Failed {
			return nodes.Outage(fmt.Errorf("a batch was rolled back: %w", d.Err))
		}
	}
	if err == nil {
		c.ledger.add(keys)
	}
	return err
}
