package nodes

import (
	"context"
	"errors"

	"flowbridge/internal/message"
)

// A SourcePlan is a source whose settings have been checked.
type SourcePlan struct {
	// Name says what is read, for people: "rabbit queue orders". It holds no secret.
	Name string
	// Open connects, and declares what is missing. The context covers only the
	// call. Where the protocol allows, messages are first asked for in Receive,
	// so that none is taken from the broker while the flow has no use for it.
	Open func(context.Context, Link) (Source, error)
	// Unsubscribe, if set, removes the source's durable subscription.
	Unsubscribe func(context.Context) error
	// Subscription is set if the broker, given its Name with another Definition, discards what waits.
	Subscription struct{ Name, Definition string }

	// Redelivers says that what was not acknowledged comes again after Close.
	Redelivers bool
	// Patient says that a message may stay unacknowledged for any time.
	Patient bool
	// Overflows says that the broker soon drops what waits for a source that is
	// away, so a pause leaves this one connected.
	Overflows bool
	// AcksInOrder makes the engine acknowledge only the finished prefix.
	AcksInOrder bool
	// UniqueIDs says that headers.message_id is unique and survives redelivery.
	UniqueIDs bool
	// UniqueID, if set, is an expression that is unique where the message id may not be.
	UniqueID string
	// Finite says that the source ends by itself, and cannot be read a second time.
	Finite bool
	// Exclusive says that it must have one consumer, so that of the instances that
	// share a store, one runs the flow and the others stand by.
	Exclusive bool
	// Answers says that the source tells each sender what became of its message, so
	// that trying again is the sender's job. The engine stores none of its messages.
	Answers bool
	// Reply is `sink: reply` for a source that Answers. It goes by Delivery.Receipt.
	Reply *SinkPlan
}

// A Source is one connection's worth of consuming. After any error but the
// context's, the engine closes it and opens another, so a receipt never reaches
// a Source other than the one that issued it.
//
// Receive and Ack are called from two goroutines, each one call at a time.
type Source interface {
	// Receive waits for one message, then appends what else is ready without
	// waiting, up to cap(batch). The batch comes empty; the messages become the
	// engine's. Cancelling the context ends the wait and harms nothing. After the
	// last message of a finite source, it returns io.EOF, and Ack still works.
	// Messages and an error never come together.
	Receive(ctx context.Context, batch []Received) ([]Received, error)
	// Ack tells the broker to forget messages. Each is named once, oldest first
	// within a call. It need not wait for an answer, and must not keep the slice.
	Ack(ctx context.Context, acks []Ack) error
	// Close sends off the acknowledgements made so far and hands the rest back.
	// It may overlap the other calls, ends them, and takes two seconds at most.
	Close() error
}

// A Syncer is a Source whose Ack returns before the broker has seen it.
type Syncer interface {
	// Sync returns once the broker has taken every acknowledgement made so far.
	// It never overlaps Ack.
	Sync(ctx context.Context) error
}

// ErrSyncLater comes from the Sync of a healthy source that can acknowledge only
// all of its messages at once, while some are unfinished. Ask after a later Ack.
var ErrSyncLater = errors.New("the provider acknowledges only whole batches, and this one is not finished")

// ErrBodyHidden is the Err of a browsed message that may have a body which the
// protocol cannot carry. A source that met it would set it aside.
var ErrBodyHidden = errors.New("this protocol may have left its body out; use a jms or amqp10:// connection")

// A Counter is a Source that can tell how many messages wait in its queue.
type Counter interface {
	// Waiting is called before the first Receive.
	Waiting(ctx context.Context) (int, error)
}

// A CumulativeAcker is a Source that may be unable to acknowledge a message while
// it holds an older one.
type CumulativeAcker interface {
	AcksCumulatively() bool
}

// A ReplyQueue is the Source of a Temporary endpoint.
type ReplyQueue interface {
	// ReplyTo gives the headers.reply_to that leads to this source.
	ReplyTo() string
}

// Received is one message from a source.
type Received struct {
	Message *message.Message
	// Receipt comes back in the Ack.
	Receipt any
	// Err makes it a bad message. Message then holds what could be read, so
	// that its dead letter loses nothing.
	Err error
	// Abandoned, from a source that Answers, is closed once the sender no longer
	// waits. The copies that have not been sent by then are dropped.
	Abandoned <-chan struct{}
}

// An Ack names a message that has ended.
type Ack struct {
	Receipt any
	// Prefix says that every older message is named in this call or an earlier
	// one, so that one cumulative acknowledgement may cover them.
	Prefix bool
	// Failure is set if the message ended as a dead letter, or would have but that
	// its source Answers.
	Failure *message.Failure
}

// ReceiveFrom is Receive for a source whose library delivers on a channel. It
// returns no messages and no error when the channel is closed.
func ReceiveFrom[T any](ctx context.Context, from <-chan T, batch []Received, convert func(T) Received) ([]Received, error) {
	select {
	case item, open := <-from:
		if !open {
			return batch, nil
		}
		batch = append(batch, convert(item))
	case <-ctx.Done():
		return batch, ctx.Err()
	}
	for len(batch) < cap(batch) {
		select {
		case item, open := <-from:
			if !open {
				return batch, nil
			}
			batch = append(batch, convert(item))
		default:
			return batch, nil
		}
	}
	return batch, nil
}
