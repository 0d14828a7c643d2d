package engine

import (
	"errors"
	"slices"

	"flowbridge/flows"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// Each source may feed sinks of its own, so a message never enters by another's.
var errSourceRemoved = errors.New("the source that it came from is no longer in the flow; a replay enters at a source that reads the same, or has the same `id`, or is the only one")

func (g *graph) sources() []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.Source == nil })
}

// source finds where a stored message enters: at the source that reads what its own
// did, or else at one that a person gave the same id. No id stands for the first source.
func (g *graph) source(held *store.Held) *node {
	sources := g.sources()
	if found, _ := pair([]*store.Held{held}, sources,
		func(h *store.Held, n *node) bool { return n.Source.Name == h.Endpoint && n.ID == h.Source },
		func(h *store.Held, n *node) bool { return n.Source.Name == h.Endpoint },
		func(h *store.Held, n *node) bool { return n.ID == h.Source && (h.Endpoint == "" || !n.Counted) },
	); found[held] != nil {
		return found[held]
	}
	if held.Source == "" || len(sources) == 1 {
		return sources[0]
	}
	return &node{Node: &flows.Node{ID: held.Source, Source: &nodes.SourcePlan{Name: held.Endpoint}}, removed: true}
}

// entrance is the original's source as the flow is now.
func (o *original) entrance() *node {
	for o.source.successor != nil {
		o.source = o.source.successor
	}
	return o.source
}

// succeed pairs an old graph's sources with this one's. Ids come last, since those
// that are counted shift with edits. It tells whether any source has a new id.
func (g *graph) succeed(old *graph) (renamed bool) {
	before := old.sources()
	successors, added := pair(before, g.sources(),
		func(a, b *node) bool { return a.Fingerprint == b.Fingerprint && a.ID == b.ID },
		func(a, b *node) bool { return a.Fingerprint == b.Fingerprint },
		func(a, b *node) bool { return a.Source.Name == b.Source.Name && a.ID == b.ID },
		func(a, b *node) bool { return a.Source.Name == b.Source.Name },
		func(a, b *node) bool { return a.ID == b.ID },
	)
	oneReplaced := len(added) == 1 && len(successors) == len(before)-1
	for _, n := range before {
		if n.successor = successors[n]; n.successor == nil && oneReplaced {
			n.successor = added[0]
		}
		n.removed = n.successor == nil
		renamed = renamed || !n.removed && n.ID != n.successor.ID
	}
	return renamed
}
