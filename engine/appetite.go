package engine

import (
	"slices"

	"flowbridge/nodes"
)

// An appetite keeps an outlet's batches in proportion to what comes of them.
type appetite struct {
	// took is how many the sink settled of its last batch, if that was not all.
	took int
	// yield is how many parcels have lately come of one message that a gate passed.
	yield int
}

// wants is the most parcels that are worth offering now.
func (out *outlet) wants() int {
	f := out.flow
	most := f.plan.Window
	if out.took > 0 {
		most = 4*out.took + 16
	}
	if len(out.node.afterSplits) == 0 {
		return most
	}
	left := parcelsPerMessage * f.plan.Window
	for _, n := range out.node.afterSplits {
		left -= n.outlet.waiting()
	}
	parts := f.partsLeft()
	switch {
	case left <= 0, parts <= 0 && !slices.ContainsFunc(out.queue, (*parcel).freesParts):
		return 0
	case out.yield == 0 || parts <= 0:
		return 1 - out.unconfirmed
	}
	return min(most, min(left, parts-1)/out.yield+1-out.unconfirmed)
}

// findSplits marks the sinks that take parts, and lists, for each gate, the sinks
// ahead of it, and the sinks and gates where a split may leave a great many parcels.
func (g *graph) findSplits() {
	type place struct {
		*node
		split bool
	}
	for _, start := range g.nodes {
		seen := map[place]bool{}
		var reach func(place)
		reach = func(at place) {
			if seen[at] {
				return
			}
			seen[at] = true
			at.takesParts = at.takesParts || at.split && at.Sink != nil
			if at.split && at.Step == nil && start.Gate != nil {
				start.afterSplits = append(start.afterSplits, at.node)
			}
			if at.Sink != nil && !slices.Contains(start.sinksAhead, at.node) {
				start.sinksAhead = append(start.sinksAhead, at.node)
			}
			_, splits := at.Step.(nodes.Splitter)
			for _, next := range slices.Concat(at.next...) {
				reach(place{next, at.split || splits})
			}
		}
		if _, splits := start.Step.(nodes.Splitter); splits || start.Step == nil && start.Source == nil {
			reach(place{node: start})
		}
	}
}
