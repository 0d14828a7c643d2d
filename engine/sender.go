package engine

import (
	"cmp"
	"errors"

	"flowbridge/nodes"
)

var errGivenUp = errors.New("the message was given up before it was confirmed")

// A sender waits to hear what became of its message, from a source that Answers.
// Once told of a failure it may send again, so the engine neither keeps the
// message nor goes on with it.
type sender struct {
	receipt   any
	abandoned <-chan struct{}
}

func (o *original) isAnswered() bool { return o.history != nil && o.sender != nil }

func (o *original) isAbandoned() bool { return o.isAnswered() && isClosed(o.sender.abandoned) }

// introduce tells a sink of the sender, if there is one.
func (o *original) introduce(d *nodes.Delivery) {
	if o.isAnswered() {
		d.Receipt, d.Abandoned = o.sender.receipt, o.sender.abandoned
	}
}

// disappoint keeps a parcel that was given up from counting as a success, for its
// sender or for a dedupe that would drop the sender's next try.
func (p *parcel) disappoint() {
	if o := p.origin; o.isAnswered() {
		p.watch.spoil()
		p.refused = true
		o.failure = cmp.Or(o.failure, p.failure(errGivenUp))
	}
}

// dropAbandoned drops the parcels at the head of the queue that nobody waits for.
func (out *outlet) dropAbandoned() {
	for len(out.queue) > 0 && out.queue[0].origin.isAbandoned() {
		p := out.queue[0]
		out.queue[0], out.queue = nil, out.queue[1:]
		p.disappoint()
		out.flow.dropped(p)
		out.flow.again()
	}
}
