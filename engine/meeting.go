package engine

import "slices"

// markMeetings marks the sinks on each way whose destination another way may have too, and tells which ways have any.
func markMeetings(ways [][]*node) []bool {
	const several = -1
	wayTo := map[sinkClass]int{}
	for i := range ways {
		ways[i] = slices.DeleteFunc(ways[i], func(n *node) bool { return n.Sink == nil })
		for _, n := range ways[i] {
			for _, class := range n.classes() {
				if way, known := wayTo[class]; !known {
					wayTo[class] = i
				} else if way != i {
					wayTo[class] = several
				}
			}
		}
	}
	meets := make([]bool, len(ways))
	for i := range ways {
		for _, n := range ways[i] {
			for _, class := range n.rivals() {
				if way, known := wayTo[class]; known && way != i {
					n.sharesDestination, meets[i] = true, true
				}
			}
		}
	}
	return meets
}

// A sinkClass holds sinks on one target: those with a name, those that compute one, or all.
type sinkClass struct {
	target, name string
	computed     bool
}

// classes lists those that a sink is in, and rivals those whose sinks may have its destination.
func (n *node) classes() [2]sinkClass {
	if n.isComputed() {
		return [2]sinkClass{{target: n.Target}, {target: n.Target, computed: true}}
	}
	return [2]sinkClass{{target: n.Target}, {target: n.Target, name: n.Sink.Name}}
}

func (n *node) rivals() []sinkClass {
	if n.isComputed() {
		return []sinkClass{{target: n.Target}}
	}
	return []sinkClass{{target: n.Target, computed: true}, {target: n.Target, name: n.Sink.Name}}
}

// overlaps tells whether two sinks may send to one destination.
func (n *node) overlaps(other *node) bool {
	its := other.classes()
	return slices.ContainsFunc(n.rivals(), func(class sinkClass) bool { return slices.Contains(its[:], class) })
}
