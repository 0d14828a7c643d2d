package engine

import "flowbridge/flows"

// budget is the most bytes that the sources with the default window have in flight between
// them. Each has a fixed share, so that none waits for another, and a stalled flow starves nobody.
const budget = 512 << 20

// sharesBudget is false for a source whose broker would drop what a smaller window left waiting.
func sharesBudget(plan *flows.Flow, n *flows.Node) bool {
	return plan.WindowBytes == flows.DefaultWindowBytes && n.Source != nil && n.Source.Redelivers && !n.Source.Overflows
}

func (e *Engine) divideBudget(plans []*flows.Flow) {
	var sources int64
	for _, plan := range plans {
		for _, n := range plan.Nodes {
			if sharesBudget(plan, n) {
				sources++
			}
		}
	}
	e.budgetShare.Store(budget / max(sources, 1))
}

// windowBytes bounds what a source has in flight, and what its connector reads ahead.
func (p *port) windowBytes() int {
	f := p.flow
	if sharesBudget(f.plan, p.node.Node) {
		return min(f.plan.WindowBytes, int(f.engine.budgetShare.Load()))
	}
	return f.plan.WindowBytes
}
