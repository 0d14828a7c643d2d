package engine

import (
	"fmt"
	"slices"

	"flowbridge/flows"
)

// A target that knows repeats by its last so many ids must not be sent more than
// that while they can still come again. The window keeps whole messages to half.
// The parts of splits share the other half: a message may make a quarter, and none
// starts once a quarter is out.

// partsAllowed is zero for an outlet whose target has no such limit.
func (out *outlet) partsAllowed() int { return out.remembers / 4 }

// roomForParts tells whether another message may be split.
func (f *flow) roomForParts() bool {
	return f.plan.Delivery != flows.ExactlyOnce || !slices.ContainsFunc(f.outlets, func(out *outlet) bool {
		// Until it has connected, nobody knows how many its target remembers.
		return out.node.takesParts && (out.opened == 0 || out.remembers > 0 && f.parts >= out.partsAllowed())
	})
}

// countParts fails the parts among one message's arrivals if they are too many, and otherwise counts them.
func (f *flow) countParts(arrivals []*parcel) {
	limited := func(p *parcel) bool {
		return p.part != "" && p.err == nil && p.node.Sink != nil && p.node.outlet.remembers > 0
	}
	parts := map[*outlet]int{}
	for _, p := range arrivals {
		if limited(p) {
			parts[p.node.outlet]++
		}
	}
	for _, p := range arrivals {
		if !limited(p) {
			continue
		}
		if out := p.node.outlet; parts[out] > out.partsAllowed() {
			p.err = fmt.Errorf("the message has %d parts, and exactly-once allows %d, as the target remembers only %d ids",
				parts[out], out.partsAllowed(), out.remembers)
		} else {
			p.origin.remember().parts++
			f.parts++
		}
	}
}

// forgetParts is for an original that cannot come again, or is to be counted anew.
func (f *flow) forgetParts(o *original) {
	if o.history != nil {
		f.parts, o.parts = f.parts-o.parts, 0
	}
}
