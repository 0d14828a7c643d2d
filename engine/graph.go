package engine

import (
	"slices"
	"strings"

	"flowbridge/flows"
)

// A graph is a plan with the engine's own state beside each node.
type graph struct {
	plan  *flows.Flow
	nodes []*node
	// batched says that many messages may walk at once.
	batched  bool
	straight bool
}

type node struct {
	*flows.Node
	index   int
	next    [][]*node
	onError *node
	outlet  *outlet
	// openSource is that of the first plan with these settings, since a plan may remember how far it has come.
	openSource openSource
	// name stands for the node in a branch, and turns holds what each of next adds to one.
	name  string
	turns [][]string
	// sharesDestination marks a sink where one message's copies may meet.
	sharesDestination bool
	heirs             map[string]string
	afterSplits       []*node
	takesParts        bool
	// sinksAhead lists, for a gate, the sinks that it leads to, and for a sink, itself.
	sinksAhead []*node
	// After a reload, a source of the old graph has a successor or is removed.
	successor *node
	removed   bool
	tally
}

// A tally outlives reloads for as long as its node keeps its id.
type tally struct {
	Counts
	routed    []int64
	lastError string
}

func newGraph(plan *flows.Flow) *graph {
	g := &graph{plan: plan}
	of := make(map[*flows.Node]*node, len(plan.Nodes))
	for i, planned := range plan.Nodes {
		of[planned] = &node{Node: planned, index: i, heirs: map[string]string{}, tally: tally{routed: make([]int64, len(planned.To))}}
		if planned.Source != nil {
			of[planned].openSource = planned.Source.Open
		}
		g.nodes = append(g.nodes, of[planned])
	}
	for _, n := range g.nodes {
		n.onError = of[n.OnError.To]
		n.next = make([][]*node, len(n.To))
		for route, targets := range n.To {
			for _, target := range targets {
				n.next[route] = append(n.next[route], of[target])
			}
		}
	}
	g.nameTurns()
	g.findSplits()
	g.batched, g.straight = g.walksTogether(), g.isStraight()
	return g
}

// isStraight tells whether all messages go to one fixed destination on a broker, and wait
// nowhere else. Such a target seldom refuses one message, and when it is down all wait alike.
func (g *graph) isStraight() bool {
	ends := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.sinkPlan() == nil })
	return g.plan.Delivery == flows.AtLeastOnce && len(ends) == 1 &&
		ends[0].Connection != nil && !ends[0].Replies && !ends[0].isComputed()
}

func (n *node) isComputed() bool { return strings.Contains(n.Sink.Name, "{{") }
