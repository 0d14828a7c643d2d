package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrNotPaused is the answer to resuming for a count a flow that is not paused.
var ErrNotPaused = errors.New("the flow is not paused")

// Pause stops a flow from taking messages, until Resume, across restarts too.
func (e *Engine) Pause(ctx context.Context, name, reason string) error {
	return e.recordPause(ctx, name, reason, func(f *flow) { f.setPause(reason) })
}

// Resume ends a pause or, with a count above zero, lets that many messages
// through and leaves the flow paused.
func (e *Engine) Resume(ctx context.Context, name string, count int) error {
	if count == 0 {
		return e.recordPause(ctx, name, "", func(f *flow) {
			f.resume()
			f.allowReplacingSubscriptions()
		})
	}
	paused := false
	err := e.inFlow(name, func(f *flow) {
		if paused = f.pause != ""; paused {
			f.allowance, f.halt = f.allowance+count, halt{}
		}
	})
	if err == nil && !paused {
		return fmt.Errorf("%w: %q", ErrNotPaused, name)
	}
	return err
}

func (e *Engine) recordPause(ctx context.Context, name, reason string, apply func(*flow)) error {
	if _, err := e.Plan(name); err != nil {
		return err
	}
	if err := e.options.Store.SetPause(ctx, name, reason); err != nil {
		return err
	}
	return e.inFlow(name, func(f *flow) {
		apply(f)
		// A write or read of the flow's own may have crossed ours.
		f.keeper.pauseUnsaved = f.keeper.pauseUnsaved || f.keeper.busy
		f.keeper.pauseKnown, f.share.knownAt = true, time.Now()
	})
}

func (f *flow) resume() {
	if f.pause != "" {
		f.log.Info("resumed")
	}
	f.pause, f.allowance, f.halt = "", 0, halt{}
}

// setPause lets batches bound for healthy sinks finish, and takes back those that
// would otherwise trickle out long after the pause.
func (f *flow) setPause(reason string) {
	f.pause, f.allowance = reason, 0
	f.log.Warn("paused", "reason", reason)
	for _, out := range f.outlets {
		if out.node.Gate != nil || out.stuck() {
			out.recallUnsent(false)
			out.interruptGate()
		}
	}
}

// A halt is a pause that a failure made. It takes back the parcels that could
// overtake the failed one, and lasts until messages may pass again.
type halt struct {
	outlets map[*outlet]bool
	// evenAsked gives up a service's answers too, so that it is asked again.
	evenAsked bool
}

func (h halt) holds(p *parcel) bool {
	return h.outlets != nil && !p.origin.isReplay() && (h.evenAsked || !p.asked)
}

func (f *flow) pauseOnFailure(at *node, reason string) {
	if f.halt.outlets == nil {
		f.startHalt(reason, f.plan.StrictOrder)
	}
	for _, out := range f.outlets {
		if out.node.Gate != nil || out == at.outlet {
			out.halt()
		}
	}
}

func (f *flow) startHalt(reason string, evenAsked bool) {
	f.halt = halt{outlets: map[*outlet]bool{}, evenAsked: evenAsked}
	f.setPause(reason)
	f.keeper.pauseUnsaved = true
}

func (out *outlet) halt() {
	f := out.flow
	if f.halt.outlets[out] {
		return
	}
	f.halt.outlets[out] = true
	out.recall(f.halt.holds)
	if out.node.Gate == nil || out.node.Answered != nil && !f.halt.evenAsked {
		return
	}
	for p := range out.parcels {
		if !p.ended && f.halt.holds(p) {
			p.withdrawn = true
			f.enqueue(p.origin)
		}
	}
}
