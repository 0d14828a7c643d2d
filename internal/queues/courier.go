package queues

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// outagePatience is how long a Courier waits for a destination that has gone down.
var outagePatience = 30 * time.Second

// A Courier sends messages to one destination through an engine of its own, which
// reconnects and retries as it would for any flow. Unlike a flow, it gives up.
type Courier struct {
	engine  *engine.Engine
	flow    string
	tracker *job.Tracker
}

// OpenCourier returns once the destination is connected, or has failed to.
func OpenCourier(ctx context.Context, to Destination, tracker *job.Tracker) (*Courier, error) {
	flow, err := to.Flow()
	if err != nil {
		return nil, err
	}
	c := &Courier{engine: engine.New(engine.Options{Store: noStore{}}), flow: flow.Name, tracker: tracker}
	c.engine.Apply([]*flows.Flow{flow})
	sink := c.sink()
	for ; sink.State == engine.Starting && ctx.Err() == nil; sink = c.sink() {
		time.Sleep(5 * time.Millisecond)
	}
	if sink.State != engine.Running {
		c.Close()
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s: %s", c.flow, sink.Reason))
	}
	return c, nil
}

func (c *Courier) sink() engine.NodeStatus {
	status, err := c.engine.FlowStatus(c.flow)
	if err != nil {
		return engine.NodeStatus{Reason: err.Error()}
	}
	return status.Nodes[1]
}

// Send gives each message's failure, or nil once it is confirmed. It does so
// beside an error too, after which the Courier is of no more use.
func (c *Courier) Send(ctx context.Context, messages []*message.Message) ([]*message.Failure, error) {
	const unconfirmed = "its destination had not confirmed it when the command ended"
	letters := make([]*store.DeadLetter, len(messages))
	for i, m := range messages {
		letters[i] = &store.DeadLetter{Held: store.Held{Message: m}, Cause: unconfirmed}
	}
	var failures []*message.Failure
	var stopped error
	done := make(chan struct{})
	go func() {
		defer close(done)
		failures, stopped = c.engine.Replay(context.Background(), c.flow, letters)
	}()

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	confirmed, movedAt := int64(-1), time.Now()
	err := c.tracker.Await(ctx, done, func() string {
		sink := c.sink()
		if sink.Out != confirmed {
			confirmed, movedAt = sink.Out, time.Now()
		}
		if sink.Reason == "" {
			return ""
		}
		if time.Since(movedAt) > outagePatience {
			giveUp(fmt.Errorf("gave up on %s after %s: %s", c.flow, outagePatience, sink.Reason))
		}
		return c.flow + ": " + sink.Reason
	})
	if err != nil {
		c.Close() // which gives what is in flight a last chance to be confirmed
		<-done
	}
	for len(failures) < len(messages) {
		failures = append(failures, &message.Failure{Message: unconfirmed})
	}
	return failures, cmp.Or(err, stopped)
}

// Close disconnects. It may be called again.
func (c *Courier) Close() { c.engine.Stop() }

// Send puts new messages on a destination.
func Send(ctx context.Context, to Destination, messages []*message.Message, tracker *job.Tracker) error {
	courier, err := OpenCourier(ctx, to, tracker)
	if err != nil {
		return err
	}
	defer courier.Close()
	failures, err := courier.Send(ctx, messages)
	for i, failure := range failures {
		if tracker.Examined++; failure == nil {
			tracker.Succeeded++
		} else {
			tracker.Fail(nameOf(messages[i], i+1), failure.Message)
		}
	}
	return err
}

func nameOf(m *message.Message, place int) string {
	return cmp.Or(m.Headers.MessageID, fmt.Sprint("#", place))
}

// noStore keeps nothing, since a message that fails is still where it came from.
type noStore struct{}

func (noStore) Commit(context.Context, store.Changes) error           { return nil }
func (noStore) Parked(context.Context, string) ([]*store.Held, error) { return nil, nil }
func (noStore) Pauses(context.Context) (map[string]string, error)     { return nil, nil }
func (noStore) SetPause(context.Context, string, string) error        { return nil }
func (noStore) Note(context.Context, string) ([]byte, error)          { return nil, nil }
func (noStore) SetNote(context.Context, string, []byte) error         { return nil }
