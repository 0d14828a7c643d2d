package rabbitrules

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"flowbridge/nodes"
)

// A Claim keeps a source's order. It holds the Link.Identity as an empty exclusive queue, which the source's
// next connection cannot have until the broker has dropped the last. An exclusive consumer would shut other
// programs out, and quorum queues have none.
type Claim struct {
	Identity  string
	Heartbeat time.Duration
	// Declare gives nodes.ErrIdentityInUse if the queue is locked, and false if the source may have no such queue.
	Declare func(queue string) (bool, error)
	// Look asks about a queue, and returns at any answer or when the context ends.
	Look func(ctx context.Context, queue string)
	// Bounces sends a queue an empty message, and tells whether the broker rejects it within AnswerTime.
	Bounces func(queue string) bool
	// Consumers counts those of the queue that the source reads.
	Consumers func() (int, error)
}

// AnswerTime is ample for a question that a live node answers at once.
const AnswerTime = 3 * time.Second

var errNodeDown = errors.New("this flow's last connection was to a node of the cluster that does not answer; " +
	"waiting until the cluster has taken its messages back")

// Take fails while an earlier connection may hold messages, which would come again after later ones.
// A source that goes on without the claim must call Stranded if it loses its connection.
func (c Claim) Take(ctx context.Context) (had bool, err error) {
	if err := CheckNotStranded(c.Identity, c.Consumers); err != nil {
		return false, err
	}
	for {
		queue := ClaimQueue(c.Identity)
		had, err = c.Declare(queue)
		switch {
		case !errors.Is(err, nodes.ErrIdentityInUse), c.answers(ctx, queue):
			NotOrphaned(c.Identity)
			return had, err
		case !LongOrphaned(c.Identity, c.Heartbeat) && !c.hasCrashed(queue):
			return false, errNodeDown
		}
		Abandon(c.Identity)
	}
}

// answers relies on the broker trying a queue's dead node for a minute before it replies.
func (c Claim) answers(ctx context.Context, queue string) bool {
	ctx, cancel := context.WithTimeout(ctx, AnswerTime)
	defer cancel()
	c.Look(ctx, queue)
	return ctx.Err() == nil
}

// hasCrashed is false for a node that has only gone silent, which the others miss at different times. A message
// that awaits such a node bounces when it is missed, but the next waits for 7 s, while the broker tries to reach it.
func (c Claim) hasCrashed(queue string) bool {
	if !c.Bounces(queue) {
		return false
	}
	return c.Bounces(queue)
}

// ExplainQueueLimit owns up to the claims, which count against a broker's limit of queues.
func ExplainQueueLimit(err error) error {
	if !strings.Contains(err.Error(), "queue limit") {
		return err
	}
	return fmt.Errorf("%w; raise the limit, or give sources `declare: false`: each of the others holds a queue named flowbridge.source.*", err)
}
