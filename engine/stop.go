package engine

import (
	"slices"

	"flowbridge/internal/message"
)

// stop drains the flow and ends it. A flow that was removed has no next start, so
// what would be parked for one becomes dead letters, where an operator can find it.
func (f *flow) stop(removed bool) {
	if !f.stopping() {
		f.change = &change{since: f.now, removed: removed}
	}
}

// readyToStop tells whether every message that was read has had its chance.
func (f *flow) readyToStop() bool {
	if f.due(f.change.since.Add(f.engine.options.Drain)) {
		return true
	}
	reading := slices.ContainsFunc(f.inlets, func(in *inlet) bool { return in.receiving || in.acking })
	waiting := len(f.replays) > 0 || len(f.backlog) > 0 && !f.holding()
	return (!waiting || !f.admitting()) && !reading && (f.keeper.restored || !f.keeper.busy)
}

// shutDown runs once the outlets are empty.
func (f *flow) shutDown() {
	f.change.drainedAt = f.now
	for _, out := range f.outlets {
		f.replace(out)
	}
	f.outlets = nil
	for _, in := range f.inlets {
		in.retiredAt = f.now
	}
}

// putAway leaves each unfinished message where it will be found again.
func (f *flow) putAway() {
	unfinished := slices.Concat(f.backlog, f.replays)
	f.backlog, f.replays = nil, nil
	for _, o := range unfinished {
		leftToSource := o.redelivers && !o.isParked() || o.isAnswered()
		switch {
		case leftToSource:
		case o.isReplay() && !o.isParked():
			o.keepDead()
			f.letGo(o)
		case f.change.removed:
			o.remember().failure = &message.Failure{Node: o.entrance().ID, Message: "the flow was removed before the message was delivered"}
			f.letGo(o)
		case !o.isParked():
			f.keeper.queuePark(o)
		}
	}
}

func (f *flow) hasStopped() bool {
	if !f.stopping() || f.change.drainedAt.IsZero() {
		return false
	}
	if len(f.backlog)+len(f.replays) > 0 {
		f.putAway()
		f.again()
		return false
	}
	if len(f.inlets)+len(f.closing) > 0 || !f.keeper.idle() {
		if !f.due(f.change.drainedAt.Add(f.engine.options.Drain + retirePatience)) {
			return false
		}
		if unsaved := len(f.keeper.parks) + len(f.keeper.dead); unsaved > 0 {
			f.log.Error("stopping with messages that the store would not take; they are lost unless their source redelivers",
				"count", unsaved, "error", f.keeper.problem)
		}
	}
	f.log.Debug("stopped")
	return true
}
