package engine

import (
	"slices"
	"time"

	"flowbridge/flows"
)

// retirePatience is how long a replaced source waits for its messages to end
// before it has them parked.
const retirePatience = time.Second

// stall is how an inlet keeps a long outage or pause from using up its broker's
// limits on holding and returning messages. What it has taken is parked in the
// store and acknowledged; what the broker sent ahead goes back, once, when the
// session closes; and no new session opens until messages can move.
type stall struct {
	// resting says that the session is to close because the flow is stalled.
	resting bool
	// refusedSince is when the flow last had room for a message.
	refusedSince time.Time
	closeBy      time.Time
	retiredAt    time.Time
}

func (in *inlet) retired() bool { return !in.retiredAt.IsZero() }

func (in *inlet) mayOpen() bool {
	f := in.flow
	switch {
	case in.retired() || in.exhausted || !f.keeper.restored || f.stopping() || f.benched():
		return false
	case slices.ContainsFunc(f.inlets, (*inlet).retired):
		return false // what it hands back must come before later messages
	case in.opened == 0 || !in.node.Source.Redelivers:
		return true // its queue, bindings or subscription must exist, whatever else is down
	case f.plan.Delivery == flows.ExactlyOnce && in.held > 0:
		return false // a message must not race its own redelivery
	}
	// What holds up another source's messages need not hold up this one's.
	drained := in.held == 0 || in.held <= f.retrying() && !in.halfFull() && len(f.backlog) == 0 && !f.stuck()
	return drained && !f.holding() && f.keeper.problem == nil && f.anySinkUp()
}

func (in *inlet) halfFull() bool {
	return in.held > in.flow.plan.Window/2 || in.heldBytes > in.windowBytes()/2
}

// impatient tells whether the broker limits how long a message may be held.
func (in *inlet) impatient() bool { return in.node.Source.Redelivers && !in.node.Source.Patient }

// parkOverdue parks the messages that have been unacknowledged for too long.
func (in *inlet) parkOverdue() {
	f := in.flow
	if len(in.unacked) == 0 || in.unacked[0].ticket != ticketHeld || f.stopping() || !in.node.Source.Redelivers {
		return
	}
	patience := f.engine.options.Stall
	switch {
	case in.retired() && (f.stuck() || f.holding() || f.due(in.retiredAt.Add(retirePatience))):
		patience = 0
	case in.impatient() && f.due(in.unacked[0].arrived.Add(patience)):
		in.resting = in.resting || in.halfFull() || f.stuck() || f.holding()
	default:
		return
	}
	if f.keeper.problem != nil {
		in.resting = true // with no store, they can only be handed back
		return
	}
	for _, o := range in.unacked {
		if !in.resting && f.now.Sub(o.arrived) < patience/2 {
			break
		}
		if o.ticket == ticketHeld && o.claims > 0 && !o.isParked() {
			f.keeper.queuePark(o)
		}
	}
}

func (in *inlet) shouldClose() bool {
	f := in.flow
	if in.retired() || in.resting || f.stopping() {
		return true
	}
	if !in.node.Source.Redelivers || in.node.Source.Overflows {
		return false
	}
	if in.impatient() && !in.exhausted && in.room() <= 0 {
		if in.refusedSince.IsZero() {
			in.refusedSince = f.now
		}
		in.resting = f.due(in.refusedSince.Add(f.engine.options.Stall))
	}
	// A paused flow leaves its messages to other consumers, and a resumed one wants
	// its whole window back.
	resumed := f.pause == "" && in.session.window < f.plan.Window
	return in.resting || resumed || in.needsStraight && !f.straight || f.holding() && len(in.unacked) == 0
}

// closeWhenSettled closes the session once its messages are acknowledged, or
// hands them back if that takes too long.
func (in *inlet) closeWhenSettled() {
	f := in.flow
	if f.stopping() && !in.retired() {
		return // the outlets are still draining
	}
	settled := len(in.unacked) == 0 || f.stopping() && f.keeper.idle() && (in.due == 0 || in.node.Source.AcksInOrder)
	if settled && !in.receiving && !in.acking {
		in.close()
		return
	}
	if !in.retired() && !in.resting {
		return
	}
	if in.closeBy.IsZero() {
		in.closeBy = f.now.Add(f.engine.options.Drain)
	}
	if f.due(in.closeBy) {
		in.close()
	}
}

// holding tells whether a pause lets nothing through.
func (f *flow) holding() bool { return f.pause != "" && f.allowance == 0 }

// stuck tells whether messages wait for something that is down.
func (f *flow) stuck() bool {
	return f.keeper.problem != nil || slices.ContainsFunc(f.outlets, (*outlet).stuck)
}

func (f *flow) anySinkUp() bool {
	return slices.ContainsFunc(f.outlets, func(out *outlet) bool { return out.node.Sink != nil && out.ready() })
}

func (f *flow) retrying() (parcels int) {
	for _, out := range f.outlets {
		parcels += len(out.retries)
	}
	return parcels
}
