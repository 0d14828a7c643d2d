package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"flowbridge/flows"
	"flowbridge/nodes"
)

// maxFlights bounds unconfirmed batches. Beyond it, batches just grow.
const maxFlights = 64

var errExpired = errors.New("the message expired before it could be delivered")

// An outlet sends parcels to one sink or gate, in order, many at a time.
type outlet struct {
	port
	// opener outlasts reloads, since a gate may hand state from one session to the next.
	opener            openSink
	sender, confirmer lane

	queue []*parcel
	// retries holds refused parcels, the first that is due first.
	retries []*parcel
	flights []*flight
	// returned holds parcels to send again. They go back to the head of the queue
	// when every flight has landed, and nothing is sent until then.
	returned    []*parcel
	unconfirmed int
	sending     *flight
	// passed holds parcels that a gate has confirmed, until there is room for their parts.
	passed []*parcel

	// losses counts connections lost since a confirmation. After two, the
	// suspects go singly, to find out whether one of them is the cause.
	losses, suspects int
	singlyUntil      time.Time
	appetite

	// watches says that the gate has asked what becomes of a message.
	watches   bool
	outcomes  []*watch
	reporting bool
	ledger    *ledger
	// remembers is how many ids a target that detects duplicates keeps, if it goes by count.
	remembers int
	replaced  bool
}

func newOutlet(f *flow, n *node) *outlet {
	return &outlet{port: newPort(f, n), opener: n.sinkPlan().Open, sender: newLane(1), confirmer: newLane(maxFlights)}
}

func (out *outlet) advance() {
	f := out.flow
	out.dropAbandoned()
	if out.sitsOut() {
		out.close()
		return
	}
	if !out.ready() {
		if out.session == nil && len(out.flights) == 0 && !out.reporting && !f.awaitsClosingOutlets() {
			out.connect()
		}
		return
	}
	out.report()
	due := 0
	for due < len(out.retries) && f.due(out.retries[due].retryAt) {
		due++
	}
	out.queue = slices.Insert(out.queue, 0, out.retries[:due]...)
	out.retries = slices.Delete(out.retries, 0, due)
	if room := min(out.room(), out.wants()); room > 0 {
		out.send(room)
	} else if out.problem != nil && len(out.queue)+len(out.flights)+len(out.outcomes) == 0 && !out.reporting {
		out.clear()
	}
}

func (out *outlet) connect() {
	open := out.opener
	if out.node.Sink != nil && out.flow.plan.Delivery == flows.ExactlyOnce {
		open = out.exactlyOnce(open)
	}
	alone := out.suspects > 0
	connect := func(ctx context.Context, link nodes.Link) (io.Closer, error) {
		link.Alone = alone
		return open(ctx, link)
	}
	out.open(out.flow.plan.Window, connect, func() {
		if target, ok := out.session.endpoint.(nodes.Deduplicator); ok && out.ledger != nil {
			var window time.Duration
			out.remembers, window = target.Remembers()
			out.flow.horizon.watch(window)
		}
		if out.node.Gate != nil && out.losses == 0 {
			out.clear() // a gate may rightly confirm nothing for a long time
		}
	})
}

// room is how many parcels may be sent now.
func (out *outlet) room() int {
	f := out.flow
	if len(out.queue) == 0 || out.sending != nil || len(out.returned) > 0 || len(out.flights) == maxFlights ||
		f.frozen(out) || !f.due(out.retryAt) || !f.due(out.queue[0].retryAt) || !f.withinHorizon() {
		return 0
	}
	if out.suspects > 0 && !f.due(out.session.openedAt.Add(healthyAfter)) {
		return 0
	}
	if f.plan.StrictOrder || out.suspects > 0 || f.now.Before(out.singlyUntil) {
		return 1 - out.unconfirmed
	}
	if window := out.node.sinkPlan().Window; window > 0 && window < f.plan.Window {
		return min(window-out.unconfirmed, (window+3)/4)
	}
	return min(f.plan.Window-out.unconfirmed, f.batchSize())
}

func (out *outlet) send(room int) {
	now := out.flow.engine.now()
	batch := out.queue[:min(room, len(out.queue))]
	// Those before an expired one go first, and those after it wait, as it may pause the flow.
	if i := slices.IndexFunc(batch, func(p *parcel) bool { return hasExpired(p.message, now) || p.origin.isAbandoned() }); i == 0 {
		out.failExpired(now)
		return
	} else if i > 0 {
		batch = batch[:i]
	}
	fl := out.newFlight(batch)
	clear(batch)
	out.queue = out.queue[len(batch):]
	out.launch(fl)
}

func (out *outlet) failExpired(now time.Time) {
	for len(out.queue) > 0 && hasExpired(out.queue[0].message, now) {
		p := out.queue[0]
		out.queue[0], out.queue = nil, out.queue[1:]
		out.flow.failed(p, errExpired)
	}
	out.flow.again()
}

// recallUnsent takes back the parcels that are not in flight. Unless all is set,
// it leaves replays, and parcels that a gate has already worked on.
func (out *outlet) recallUnsent(all bool) {
	out.recall(func(p *parcel) bool { return all || !p.passedGate && !p.origin.isReplay() })
}

func (out *outlet) recall(wanted func(*parcel) bool) {
	var recalled []*parcel
	for _, list := range []*[]*parcel{&out.passed, &out.retries, &out.returned, &out.queue} {
		*list = slices.DeleteFunc(*list, func(p *parcel) bool {
			take := wanted(p)
			if take {
				recalled = append(recalled, p)
			}
			return take
		})
	}
	out.suspects = min(out.suspects, out.waiting())
	for _, p := range recalled {
		out.flow.recall(p)
	}
}

// parcels yields every parcel that the outlet holds.
func (out *outlet) parcels(yield func(*parcel) bool) {
	lists := [][]*parcel{out.passed, out.retries, out.returned, out.queue}
	for _, fl := range out.flights {
		lists = append(lists, fl.parcels)
	}
	for _, p := range slices.Concat(lists...) {
		if !yield(p) {
			return
		}
	}
}

func (out *outlet) waiting() int {
	return len(out.queue) + len(out.retries) + len(out.returned) + len(out.passed) + out.unconfirmed
}

func (out *outlet) stuck() bool {
	return (out.problem != nil || out.blocked != "") && out.waiting() > 0
}

// gone ends the lanes of a replaced outlet that has closed.
func (out *outlet) gone() bool {
	if out.session != nil {
		return false
	}
	close(out.sender)
	close(out.confirmer)
	return true
}
