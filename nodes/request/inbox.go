package request

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

const (
	idLength      = len("00000000-0000-0000-0000-000000000000")
	answersAtOnce = 256
	unknownAnswer = "an answer came late, or to no known request, and was dropped; " +
		"raise the timeout, or check that the service copies the request's correlation id"
)

// An inbox reads the reply queue, and hands each answer to the call that waits for it.
type inbox struct {
	source  nodes.Source
	replyTo string
	// life ends when no more answers can come.
	life *nodes.Life

	mu    sync.Mutex
	calls map[string]*call
}

// A call is one attempt at one request. Its id is never used again, so a late
// answer cannot be taken for another's.
type call struct {
	id       string
	deadline time.Time
	// done is closed once there is an answer or an error.
	done   chan struct{}
	answer *message.Message
	err    error
}

func openInbox(ctx context.Context, plan nodes.SourcePlan, replyTo string, link nodes.Link) (*inbox, error) {
	source, err := plan.Open(ctx, link)
	if err != nil {
		return nil, err
	}
	if replyTo == "" {
		replyTo = source.(nodes.ReplyQueue).ReplyTo()
	}
	in := &inbox{source: source, replyTo: replyTo, life: nodes.NewLife(link.Lost), calls: map[string]*call{}}
	go func() { in.life.Lose(fmt.Errorf("cannot read the answers: %w", in.read(link))) }()
	return in, nil
}

// read acknowledges answers at once. After a crash their requests are made again,
// since the messages that caused them are not acknowledged yet.
func (in *inbox) read(link nodes.Link) error {
	batch, acks := make([]nodes.Received, answersAtOnce), make([]nodes.Ack, answersAtOnce)
	for {
		answers, err := in.source.Receive(in.life, batch[:0])
		if err != nil {
			return err
		}
		for i, answer := range answers {
			acks[i] = nodes.Ack{Receipt: answer.Receipt, Prefix: true}
			if answer.Err != nil {
				answer.Err = nodes.BadMessage(fmt.Errorf("the answer cannot be read: %w", answer.Err))
			}
			// A service may answer with the message id, to which brokers add prefixes.
			id := answer.Message.Headers.CorrelationID
			if !in.finish(id[max(len(id)-idLength, 0):], answer.Message, answer.Err) {
				link.Notice(unknownAnswer)
			}
		}
		if err = in.source.Ack(in.life, acks[:len(answers)]); err != nil {
			return err
		}
		clear(answers)
	}
}

func (in *inbox) expect(deadline time.Time) *call {
	c := &call{id: uuid.NewString(), deadline: deadline, done: make(chan struct{})}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.calls[c.id] = c
	return c
}

// finish is false if no call with the id is waiting.
func (in *inbox) finish(id string, answer *message.Message, err error) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	c, waiting := in.calls[id]
	if waiting {
		delete(in.calls, id)
		c.answer, c.err = answer, err
		close(c.done)
	}
	return waiting
}

// await returns once the call is done, or with the reason why it never will be.
func (in *inbox) await(ctx context.Context, c *call) error {
	if c.finished() {
		return nil
	}
	select {
	case <-c.done:
	case <-time.After(time.Until(c.deadline)):
		in.finish(c.id, nil, nodes.ErrNoAnswer)
	case <-in.life.Done():
		return in.life.Cause()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (c *call) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (in *inbox) close() {
	in.life.End()
	_ = in.source.Close()
}
