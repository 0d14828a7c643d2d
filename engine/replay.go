package engine

import (
	"context"
	"errors"

	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// A replay is one dead letter on its way through a flow.
type replay struct {
	letter *store.DeadLetter
	result **message.Failure
	run    *replayRun
}

type replayRun struct {
	left int
	done chan struct{}
}

func (r *replay) finish(failure *message.Failure) {
	*r.result = failure
	if r.run.left--; r.run.left == 0 {
		close(r.run.done)
	}
}

// keepDead has a replay that is cut short end as the dead letter that it was.
func (o *original) keepDead() {
	o.failure = &message.Failure{Node: o.replay.letter.Node, Message: o.replay.letter.Cause}
}

// Replay runs dead letters through a flow as it is today, even a paused one,
// leaving out the deliveries that each has already made. A letter that gets through
// is deleted, and one that fails again is updated. It returns each one's failure,
// or nil, once all have ended. They go on if the context ends first. One that is
// Parked stays so if it is cut short, and goes on with the flow's other parked messages.
//
// The letters are all in memory at once, so callers pass a page at a time, and
// never the same letter in two calls that overlap.
func (e *Engine) Replay(ctx context.Context, name string, letters []*store.DeadLetter) ([]*message.Failure, error) {
	if len(letters) == 0 {
		return nil, nil
	}
	results := make([]*message.Failure, len(letters))
	run := &replayRun{left: len(letters), done: make(chan struct{})}
	var stopped <-chan struct{}
	err := e.inFlow(name, func(f *flow) {
		stopped = f.done
		refusal := f.refusesReplays()
		for i, letter := range letters {
			if refusal != nil {
				(&replay{result: &results[i], run: run}).finish(&message.Failure{Node: name, Message: refusal.Error()})
				continue
			}
			o := f.adoptStored(&letter.Held, nil)
			o.message.Hops = 0
			o.replay = &replay{letter: letter, result: &results[i], run: run}
			if o.uniqueID = letter.Identity(); letter.Parked {
				o.parkedID = letter.ID
			}
			f.enqueue(o)
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-run.done:
	case <-stopped:
		if !isClosed(run.done) {
			return nil, errors.New("the flow stopped during the replay")
		}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return results, nil
}
