package engine

import (
	"slices"
	"time"

	"flowbridge/flows"
)

const (
	// reloadPatience and stopPatience are how long an outlet that is to go may
	// start new batches. Batches in flight get Options.Drain.
	reloadPatience = 150 * time.Millisecond
	stopPatience   = 2 * time.Second
)

// A change is a reload or a stop that is waiting for outlets to drain.
type change struct {
	// plan is nil for a stop.
	plan  *flows.Flow
	since time.Time
	// kept holds the outlets that the new plan has too.
	kept map[*outlet]*flows.Node

	removed bool
	// drainedAt is when a stop went on to close its connections.
	drainedAt time.Time
}

func (f *flow) reload(plan *flows.Flow) {
	if f.change == nil {
		f.change = &change{since: f.now}
	}
	f.change.plan, f.change.kept = plan, keptPorts(f, f.outlets, plan)
}

func (f *flow) stopping() bool { return f.change != nil && f.change.plan == nil }

// admitting tells whether messages may start down the present graph.
func (f *flow) admitting() bool {
	return !f.yielding() && (f.change == nil || f.stopping() && f.change.drainedAt.IsZero() && !f.outOfPatience())
}

func (f *flow) outOfPatience() bool {
	if f.stopping() {
		return f.due(f.change.since.Add(stopPatience))
	}
	return f.due(f.change.since.Add(reloadPatience))
}

// drains tells whether an outlet must be empty before the change. A gate always
// must, so that no message meets old steps before it and new ones after. All must
// if a gate is to go that has yet to hear what they deliver.
func (f *flow) drains(out *outlet) bool {
	c := f.change
	return c != nil && (c.kept[out] == nil || out.node.Gate != nil ||
		slices.ContainsFunc(f.outlets, func(gate *outlet) bool { return gate.watches && c.kept[gate] == nil }))
}

// frozen tells whether an outlet may send no more before the change.
func (f *flow) frozen(out *outlet) bool {
	return f.yielding() || f.drains(out) && (out.stuck() || f.outOfPatience())
}

func (f *flow) advanceChange() {
	c := f.change
	if c == nil || !c.drainedAt.IsZero() {
		return
	}
	drained := true
	for _, out := range f.outlets {
		drained = (!f.drains(out) || f.drain(out)) && drained
	}
	if !drained || f.stopping() && !f.readyToStop() {
		return
	}
	for _, out := range f.outlets {
		if f.drains(out) || out.stuck() {
			out.recallUnsent(f.drains(out))
		}
	}
	if f.stopping() {
		f.shutDown()
		return
	}
	f.change = nil
	f.swap(c.plan)
	f.totals.Reloads++
	f.log.Info("reloaded")
}

// drain tells whether an outlet has nothing left to wait for.
func (f *flow) drain(out *outlet) bool {
	if len(out.flights) == 0 && !out.reporting {
		return out.waiting()+len(out.outcomes) == 0 || f.frozen(out) && (len(out.outcomes) == 0 || !out.ready())
	}
	if f.frozen(out) {
		out.interruptGate()
	}
	if f.due(f.change.since.Add(f.engine.options.Drain)) && out.ready() {
		out.log.Warn("closing without confirmation; these messages will be sent again", "count", out.unconfirmed)
		out.close()
	}
	return false
}

// swap puts a plan in place, keeping the connections that it did not change. A
// flow's first start is a swap from nothing.
func (f *flow) swap(plan *flows.Flow) {
	staying := slices.DeleteFunc(slices.Clone(f.inlets), (*inlet).retired)
	keptInlets, keptOutlets := keptPorts(f, staying, plan), keptPorts(f, f.outlets, plan)
	inletFor, outletFor := map[*flows.Node]*inlet{}, map[*flows.Node]*outlet{}
	for _, in := range staying {
		if planned := keptInlets[in]; planned != nil {
			inletFor[planned] = in
		} else {
			in.retiredAt = f.now
		}
	}
	for _, out := range f.outlets {
		if planned := keptOutlets[out]; planned != nil {
			outletFor[planned] = out
		} else {
			f.replace(out)
		}
	}

	if plan.Delivery != flows.ExactlyOnce {
		f.horizon.window = 0
	}
	old := f.graph
	f.graph, f.outlets, f.loadedAt = newGraph(plan), nil, f.now
	for _, n := range f.nodes {
		n.inherit(old, plan.Delivery)
		switch in, out := inletFor[n.Node], outletFor[n.Node]; {
		case in != nil:
			in.node = n
		case n.Source != nil:
			f.inlets = append(f.inlets, newInlet(f, n))
		case n.Step == nil:
			if out == nil {
				out = newOutlet(f, n)
			}
			out.node, n.outlet = n, out
			for p := range out.parcels {
				p.node = n
			}
			f.outlets = append(f.outlets, out)
		}
	}
	if renamed := f.succeed(old); renamed {
		for _, o := range f.backlog {
			f.keeper.noteProgress(o)
		}
		for _, out := range f.outlets {
			for p := range out.parcels {
				f.keeper.noteProgress(p.origin)
			}
		}
	}
}

func (n *node) inherit(old *graph, delivery flows.Guarantee) {
	for _, former := range old.nodes {
		if former.ID == n.ID && former.Kind == n.Kind {
			n.Counts, n.lastError = former.Counts, former.lastError
			copy(n.routed, former.routed)
			if former.Fingerprint == n.Fingerprint && old.plan.Delivery == delivery {
				n.openSource = former.openSource
			}
		}
	}
}

func (f *flow) replace(out *outlet) {
	out.replaced = true
	for _, w := range out.outcomes {
		f.letGo(w.origin)
	}
	out.close()
	f.closing = append(f.closing, out)
}

// awaitsClosingOutlets keeps a new sink from racing the one that it replaces for
// a checkpoint.
func (f *flow) awaitsClosingOutlets() bool {
	return len(f.closing) > 0 && f.plan.Delivery == flows.ExactlyOnce
}

type anyPort interface {
	comparable
	planned() *flows.Node
}

func (p *port) planned() *flows.Node { return p.node.Node }

// keptPorts pairs inlets or outlets with the nodes of a plan that are the same
// endpoint. Ids only break ties, since those that are counted shift with edits.
func keptPorts[P anyPort](f *flow, ports []P, plan *flows.Flow) map[P]*flows.Node {
	if plan.Window != f.plan.Window || plan.WindowBytes != f.plan.WindowBytes || plan.Delivery != f.plan.Delivery {
		return nil
	}
	same := func(p P, n *flows.Node) bool {
		return n.Kind == p.planned().Kind && n.Fingerprint == p.planned().Fingerprint
	}
	kept, _ := pair(ports, plan.Nodes, func(p P, n *flows.Node) bool { return n.ID == p.planned().ID && same(p, n) }, same)
	return kept
}

// inletOf is nil for a removed source, or once the flow has closed its sources.
func (f *flow) inletOf(source *node) *inlet {
	if i := slices.IndexFunc(f.inlets, func(in *inlet) bool { return in.node == source }); i >= 0 {
		return f.inlets[i]
	}
	return nil
}
