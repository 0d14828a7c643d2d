package engine

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"flowbridge/flows"
)

// A target that knows repeats by its last so many ids must not be sent more than
// that while they can still come again. The window keeps whole messages to half.
// The parts of splits share the other half: a message may make a quarter, and none
// starts once a quarter is out. A gate before a split takes as many messages as have
// lately fitted, and holds back those that it has passed if they turn out not to.

// partsAllowed is zero for an outlet whose target has no such limit.
func (out *outlet) partsAllowed() int { return out.remembers / 4 }

// knowsPartsAllowed is false until each sink that takes parts has connected, and said how many ids it remembers.
func (f *flow) knowsPartsAllowed() bool {
	return f.plan.Delivery != flows.ExactlyOnce ||
		!slices.ContainsFunc(f.outlets, func(out *outlet) bool { return out.node.takesParts && out.opened == 0 })
}

// partsLeft is how many more parts may be out before no further message is split.
func (f *flow) partsLeft() int {
	left := math.MaxInt
	for _, out := range f.outlets {
		if out.node.takesParts && out.remembers > 0 {
			left = min(left, max(out.partsAllowed(), 1)-f.parts)
		}
	}
	return left
}

// holdsUpAcks tells that no earlier message awaits acknowledgement. Such a one cannot
// wait for room, since the parts that fill it may have to be acknowledged after it.
func (o *original) holdsUpAcks() bool {
	return o.inlet != nil && len(o.inlet.unacked) > 0 && o.inlet.unacked[0].sequence >= o.sequence
}

// freesParts tells whether room for parts may depend on a parcel's going on.
func (p *parcel) freesParts() bool {
	o := p.origin
	if o.ticket != noTicket {
		return o.holdsUpAcks()
	}
	return o.hasParts()
}

// hasParts may hold in the backlog too, for a copy that went on from a gate after another was taken back.
func (o *original) hasParts() bool { return o.history != nil && o.parts > 0 }

// holdBack keeps a parcel at the gate that it has passed. The oldest message goes first, as the others may wait for it.
func (out *outlet) holdBack(p *parcel) {
	at := sort.Search(len(out.passed), func(i int) bool { return out.passed[i].origin.sequence > p.origin.sequence })
	out.passed = slices.Insert(out.passed, at, p)
}

// releasePassed walks on from a gate while there is room for parts or no other way to get any.
func (out *outlet) releasePassed() {
	for f := out.flow; len(out.passed) > 0 && (f.partsLeft() > 0 || slices.ContainsFunc(out.passed, (*parcel).freesParts)); {
		p := out.passed[0]
		out.passed[0], out.passed = nil, out.passed[1:]
		f.walkOn(p)
	}
}

// countParts fails the new parts among one message's arrivals if they are too many, and otherwise counts them.
func (f *flow) countParts(arrivals []*parcel) {
	if f.plan.Delivery != flows.ExactlyOnce || f.batched {
		return
	}
	parts := map[*outlet][]*parcel{}
	for _, p := range arrivals {
		for _, sink := range p.node.sinksAhead {
			if p.part != "" && !p.counted && p.err == nil && sink.outlet.remembers > 0 {
				parts[sink.outlet] = append(parts[sink.outlet], p)
			}
		}
		p.counted = true
	}
	for out, bound := range parts {
		if len(bound) <= out.partsAllowed() {
			bound[0].origin.remember().parts += len(bound)
			f.parts += len(bound)
			continue
		}
		err := fmt.Errorf("the message has %d parts, and exactly-once allows %d, as the target remembers only %d ids",
			len(bound), out.partsAllowed(), out.remembers)
		for _, p := range bound {
			p.err = err
		}
	}
}

// forgetParts is for an original that cannot come again, or is to be counted anew.
func (f *flow) forgetParts(o *original) {
	if o.hasParts() {
		f.parts, o.parts = f.parts-o.parts, 0
	}
}
