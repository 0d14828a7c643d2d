package jms

import (
	"context"
	"errors"
	"fmt"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

var errFailsOver = errors.New("exactly-once cannot hold, since this connection factory reconnects unnoticed: " + failoverAdvice)

// A checkpointer consumes checkpoints in the transacted session that it sends in.
type checkpointer struct {
	*sink
	queue string
	asked <-chan answer
	// holding says that a checkpoint is taken and not yet committed.
	holding bool
}

func (c *checkpointer) TakeCheckpoint(ctx context.Context, queue string) ([]byte, error) {
	address := ownQueue(queue)
	if c.queue == "" {
		// Left half done, this would leave a second consumer to compete with the next.
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), openTimeout)
		defer cancel()
		if _, err := c.call(limited, "consume", map[string]any{"how": "plain", "address": address, "individual": false}); err != nil {
			c.life.Lose(nodes.Outage(fmt.Errorf("cannot read the checkpoint: %w", explainAddress(address, err))))
		}
		c.queue = queue
	}
	for {
		m, err := c.next(ctx)
		if err != nil {
			return nil, err
		}
		if c.holding || m.Headers.DeliveryCount <= 2 {
			c.holding = true
			return m.Body, nil
		}
		// Brokers discard what is handed back too often, so swap it for a fresh copy.
		if err := c.Commit(context.WithoutCancel(ctx), nil, queue, m.Body); err != nil {
			return nil, err
		}
	}
}

func (c *checkpointer) next(ctx context.Context) (_ *message.Message, err error) {
	for {
		if c.asked == nil {
			if c.asked, err = c.request(ctx, "receive", int32(1), int32(1), int32(pollMillis)); err != nil {
				return nil, err
			}
		}
		a, err := nodes.During(ctx, c.life, c.asked)
		if err != nil {
			return nil, err
		}
		if c.asked = nil; a.err != nil {
			return nil, a.err
		}
		if messages := a.result.([]any); len(messages) > 0 {
			received := incoming(messages[0].([]any))
			return received.Message, received.Err
		}
	}
}

func (c *checkpointer) Commit(ctx context.Context, batch []nodes.Delivery, queue string, checkpoint []byte) error {
	if err := c.finishReceive(ctx); err != nil {
		return err
	}
	parcels := c.pack(batch)
	if len(parcels) < len(batch) {
		return nil
	}
	item, _ := c.dialect.outgoing(ownQueue(queue), &message.Message{Body: checkpoint}) // plain bytes always fit
	err := c.commit(ctx, parcels, item)
	c.holding = false
	f, rolledBack := errors.AsType[*failure](err)
	switch {
	case !rolledBack || f.stage == "connection":
		return err
	case f.index == len(parcels):
		return nodes.Outage(fmt.Errorf("cannot write the checkpoint: %w", explainAddress(ownQueue(queue), f)))
	case f.index >= 0:
		return c.blame(parcels[f.index], f)
	case len(parcels) == 1:
		return c.blame(parcels[0], f)
	case unavailable.MatchString(f.text):
		return nodes.Outage(f)
	}
	return f // the engine finds the culprit by sending one at a time
}

// finishReceive waits out a receive that TakeCheckpoint gave up on. A commit
// would acknowledge whatever that still brings, though nobody has seen it.
func (c *checkpointer) finishReceive(ctx context.Context) error {
	if c.asked == nil {
		return nil
	}
	a, err := nodes.During(ctx, c.life, c.asked)
	c.asked = nil
	if messages, _ := a.result.([]any); len(messages) > 0 {
		return nodes.Outage(errors.New("a checkpoint arrived late, and must be read before anything is sent"))
	}
	return errors.Join(err, a.err)
}
