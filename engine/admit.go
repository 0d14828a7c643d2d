package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// parcelsPerMessage bounds a flow's parcels in proportion to its window, since a
// split can make a great many of one small message.
const parcelsPerMessage = 32

// admit walks the backlog through the graph.
func (f *flow) admit() {
	for _, out := range f.outlets {
		out.releasePassed()
	}
	if !f.admitting() || !f.knowsPartsAllowed() {
		return
	}
	for f.parcels < parcelsPerMessage*f.plan.Window {
		originals := f.nextToWalk()
		if len(originals) == 0 {
			return
		}
		f.walk(originals)
		f.dispatch()
		for _, o := range originals {
			f.letGo(o)
		}
		clear(originals)
	}
}

// nextToWalk takes a batch from the backlog, or one message if the graph needs that.
func (f *flow) nextToWalk() []*original {
	originals := f.walking[:0]
	for len(originals) == 0 || f.batched && len(originals) < f.batchSize() {
		queue := &f.replays
		crowded := f.partsLeft() <= 0
		if (len(*queue) == 0 || crowded) && !f.holding() {
			queue = &f.backlog
		}
		// Where a parcel at a gate will go is unknown, so it cannot be left out yet.
		if len(*queue) == 0 || (*queue)[0].atGates > 0 {
			break
		}
		o := (*queue)[0]
		if crowded && (!o.walked || !o.holdsUpAcks() && !slices.ContainsFunc(*queue, (*original).hasParts)) {
			break
		}
		(*queue)[0], *queue = nil, (*queue)[1:]
		o.inBacklog = false
		if o.isAbandoned() {
			o.entrance().Dropped++
			f.letGo(o)
			continue
		}
		if queue == &f.backlog && f.allowance > 0 {
			f.allowance--
		}
		if o.history != nil || o.claims > 1 {
			h := o.remember()
			h.repeats, h.failure, h.forwarded = newRepeats(h.delivered, o.atSinks), nil, nil
		}
		originals = append(originals, o)
	}
	f.walking = originals
	return originals
}

// dispatch hands the walker's arrivals to their outlets. The caller holds a claim
// on their original, so that it cannot end half way.
func (f *flow) dispatch() {
	w := &f.walker
	for i, counted := 0, 0; i < len(w.arrivals); i++ { // an error path adds to the list
		if i == counted {
			f.countParts(w.arrivals[i:])
			counted = len(w.arrivals)
		}
		p := w.arrivals[i]
		w.arrivals[i] = nil
		switch {
		case p.origin.inBacklog && f.halt.holds(p):
			p.node.In--
			p.watch.spoil()
		case p.err != nil:
			f.applyOnError(p, p.err)
		case p.node.Sink != nil && f.isRepeat(p):
			f.observe(p, Visit{Result: AlreadyDelivered})
		default:
			f.claim(p)
			p.node.outlet.queue = append(p.node.outlet.queue, p)
		}
	}
	w.arrivals = w.arrivals[:0]
}

func (f *flow) claim(p *parcel) {
	f.parcels++
	p.origin.claims++
	if p.node.Gate != nil {
		p.origin.atGates++
	} else {
		p.link()
	}
	for w := p.watch; w != nil; w = w.outer {
		w.parcels++
	}
}

// retire ends a parcel that was claimed.
func (f *flow) retire(p *parcel) {
	f.parcels--
	p.ended = true
	if p.node.Gate != nil {
		p.origin.atGates--
	} else {
		p.unlink()
	}
	for w := p.watch; w != nil; w = w.outer {
		w.parcelEnded()
	}
	f.letGo(p.origin)
}

// delivered ends a parcel that a sink confirmed.
func (f *flow) delivered(p *parcel) {
	p.node.Out++
	f.observe(p, Visit{Result: Delivered})
	p.confirmed = true
	f.neverAgain(p)
	p.watch.deliver()
	f.retire(p)
}

// neverAgain records a parcel's delivery, so that a later walk leaves it out.
func (f *flow) neverAgain(p *parcel) {
	// The usual message ends with its only parcel, and nobody needs the record.
	if o := p.origin; o.claims > 1 || o.history != nil && o.failure != nil {
		h := o.remember()
		h.delivered = append(h.delivered, p.delivery())
		f.keeper.noteProgress(o)
	}
}

// passed takes a gate's confirmation.
func (f *flow) passed(p *parcel, d *nodes.Delivery) {
	out := p.node.outlet
	p.message, p.passedGate, p.asked = d.Message, true, p.asked || p.node.Answered != nil
	if d.Watch != nil {
		p.watch = out.newWatch(p, d.Watch)
	}
	switch {
	case p.withdrawn:
		p.node.In--
		p.watch.spoil()
		f.retire(p)
	case len(out.passed) > 0 || len(p.node.afterSplits) > 0 && f.partsLeft() <= 0:
		out.holdBack(p)
	default:
		f.walkOn(p)
	}
}

// walkOn takes a parcel from the gate that it has passed.
func (f *flow) walkOn(p *parcel) {
	f.walker.leave(parcel{
		origin: p.origin, node: p.node, part: p.part, branch: p.branch, watch: p.watch,
		onErrorPath: p.onErrorPath, passedGate: true, asked: p.asked, counted: p.counted,
	}, 0, p.message)
	// It falls slowly, so that one message that was filtered out does not let a flood through.
	out := p.node.outlet
	out.yield = max(len(f.walker.arrivals), out.yield-out.yield/8-1, 1)
	f.dispatch()
	f.retire(p)
}

// dropped ends a parcel that is not to be delivered.
func (f *flow) dropped(p *parcel) {
	p.node.Dropped++
	f.observe(p, Visit{Result: Dropped})
	f.retire(p)
}

// failed ends a parcel that a sink or gate will not take.
func (f *flow) failed(p *parcel, err error) {
	f.applyOnError(p, err)
	f.dispatch()
	f.retire(p)
}

// recall takes a parcel back, and has its original walk the graph again.
func (f *flow) recall(p *parcel) {
	p.node.In--
	p.watch.spoil()
	f.enqueue(p.origin)
	f.retire(p)
}

// applyOnError does what the node's `then` says.
func (f *flow) applyOnError(p *parcel, err error) {
	n, o := p.node, p.origin
	failure, action := p.failure(err), p.action()
	if action == flows.Pause && o.isReplay() {
		action = flows.DeadLetter
	}
	n.Failed++
	n.lastError = failure.Message
	o.traceFailure(failure)
	p.watch.spoil()
	f.observe(p, Visit{Result: Failed, Error: failure.Message, Then: action})
	f.failureLog.Do(func() { f.log.Warn("message failed", "node", n.ID, "then", action, "error", failure.Message) })

	switch h := o.remember(); action {
	case flows.DeadLetter:
		if h.failure == nil {
			h.failure = failure
		}
	case flows.Pause:
		f.enqueue(o)
		f.pauseOnFailure(n, fmt.Sprintf("a message failed at %s: %s", n.ID, failure.Message))
	case flows.Forward:
		f.walker.forward(o, n.onError, failure, f.engine.now())
	case flows.Drop:
	}
}

func (p *parcel) failure(err error) *message.Failure {
	return &message.Failure{
		Node: p.node.ID, Message: p.node.Conceal(err.Error()), Attempts: max(p.attempts, 1), Source: p.origin.entrance().ID,
		Refused: p.refused, TimedOut: errors.Is(err, nodes.ErrNoAnswer),
	}
}

func (p *parcel) action() flows.Action {
	if p.onErrorPath {
		return flows.DeadLetter
	}
	return p.node.OnError.Then
}

// forward starts the original down an error path, once however many of its parts fail.
func (w *walker) forward(o *original, to *node, failure *message.Failure, now time.Time) {
	h := o.remember()
	if slices.Contains(h.forwarded, to.ID) {
		return
	}
	h.forwarded = append(h.forwarded, to.ID)
	m := *o.message
	m.Failure = failure
	if hasExpired(&m, now) {
		m.Headers.Expires = time.Time{} // or the error queue's broker would discard it
	}
	w.visit(parcel{origin: o, message: &m, branch: afterFailure + to.name, onErrorPath: true}, to)
}

func hasExpired(m *message.Message, now time.Time) bool {
	return !m.Headers.Expires.IsZero() && m.Headers.Expires.Before(now)
}
