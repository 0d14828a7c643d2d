package nodes

import (
	"context"
	"errors"
	"time"
)

// ErrIdentityInUse is for a broker's refusal of a second connection with one Link.Identity.
var ErrIdentityInUse = errors.New("the broker still has an earlier connection of this flow; a dead one times out. " +
	"If this lasts, another flowbridge runs the flow with exactly-once, or on a copy of this data folder's `instance` file")

// The sink of an ExactlyOnce endpoint is a Deduplicator or a Checkpointer. Where
// it can be neither, its plan function says why, or Open does if that depends on
// which broker answers.

// A Deduplicator hands each Delivery.UniqueID to a target that drops repeats.
type Deduplicator interface {
	// Remembers says for how long the target knows an id: for so many later
	// messages, or for so much time. Zero is no limit.
	Remembers() (messages int, window time.Duration)
}

// A Checkpointer can consume and send in one transaction, which lets the engine
// keep a checkpoint beside the messages it describes. Its Send is not used, and its
// calls never overlap. It must not fail over without returning an error.
type Checkpointer interface {
	// TakeCheckpoint subscribes to a queue, declaring it if need be, and waits for
	// its next message, which stays unacknowledged until a Commit. It returns the
	// context's error if none comes, and may then be called again.
	TakeCheckpoint(ctx context.Context, queue string) ([]byte, error)
	// Commit does all or nothing of this: acknowledge the checkpoints taken, send
	// the batch, and put a persistent, unexpiring checkpoint on the queue. If a
	// delivery fails, it gets its verdict and nothing is committed; the others get
	// none. After any error, or such a verdict, the Checkpointer is closed.
	Commit(ctx context.Context, batch []Delivery, queue string, checkpoint []byte) error
}

// A Limiter is a Checkpointer whose target cannot take every batch in one transaction.
type Limiter interface {
	// Fits tells how many of a batch's first deliveries one Commit may hold: at least one.
	Fits(batch []Delivery) int
}
