package engine

import (
	"context"
	"slices"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// A Visit is what became of one message at one node. Its messages are shared with
// the flow, and must not be changed.
type Visit struct {
	Flow, Node string
	Result     Result
	Before     *message.Message
	// After and Route are set when the message Passed. A split passes once for each part.
	After *message.Message
	Route int
	// Destination is set at a sink.
	Destination string
	// Error and Then are set when the message Failed.
	Error string
	Then  flows.Action
}

// A Result is how a Visit ended.
type Result string

// The results of a visit.
const (
	Passed           Result = "passed"
	Dropped          Result = "dropped"
	Failed           Result = "failed"
	Delivered        Result = "delivered"
	AlreadyDelivered Result = "already-delivered"
)

func (v Visit) at(flow string, p *parcel) Visit {
	v.Flow, v.Node, v.Before = flow, p.node.ID, p.message
	if p.node.Sink != nil && p.err == nil {
		v.Destination = p.delivery().Destination
	}
	return v
}

func (f *flow) observe(p *parcel, v Visit) {
	if f.walker.observe != nil {
		f.walker.observe(p, v)
	}
}

// observeVisits makes visits cost nothing while nobody is looking.
func (f *flow) observeVisits() {
	f.walker.observe = nil
	observe := f.engine.options.Observe
	if observe == nil && len(f.taps) == 0 {
		return
	}
	f.walker.observe = func(p *parcel, v Visit) {
		if observe != nil {
			observe(v.at(f.name, p))
		}
		for _, t := range f.taps {
			if (t.node == "" || t.node == p.node.ID) && len(t.visits) < cap(t.visits) {
				t.visits <- v.at(f.name, p)
			}
		}
	}
}

// hasEagerObserver is false while every tap is full, and would leave a batch's visits out anyway.
func (f *flow) hasEagerObserver() bool {
	return f.engine.options.Observe != nil || slices.ContainsFunc(f.taps, func(t *tap) bool { return len(t.visits) < cap(t.visits) })
}

type tap struct {
	node   string
	visits chan Visit
}

// Tap streams the visits to a node, or to all nodes if it is empty, across
// reloads. The flow never waits: visits that find the buffer full are left out.
// The channel closes when the context ends or the flow stops.
func (e *Engine) Tap(ctx context.Context, name, node string, buffer int) (<-chan Visit, error) {
	t := &tap{node: node, visits: make(chan Visit, buffer)}
	return t.visits, e.inFlow(name, func(f *flow) {
		f.taps = append(f.taps, t)
		f.observeVisits()
		go func() {
			defer close(t.visits)
			select {
			case <-f.done:
			case <-ctx.Done():
				f.call(func() {
					f.taps = slices.DeleteFunc(f.taps, func(other *tap) bool { return other == t })
					f.observeVisits()
				})
			}
		}()
	})
}

// A Preview shows what a flow would do with messages, and does none of it. Gates
// let everything pass, and sinks confirm everything. It is for one goroutine.
type Preview struct {
	graph  *graph
	walker walker
	visits []Visit
}

// NewPreview uses the clock and ids of run.
func NewPreview(plan *flows.Flow, run expression.Run) *Preview {
	p := &Preview{graph: newGraph(plan), walker: walker{run: run}}
	p.walker.observe = func(at *parcel, v Visit) { p.visits = append(p.visits, v.at(plan.Name, at)) }
	return p
}

// Walk takes a message from its source, or the flow's first if it names none, to its ends.
func (p *Preview) Walk(held *store.Held) []Visit {
	w, now := &p.walker, time.Now()
	if w.run.Now != nil {
		now = w.run.Now()
	}
	m := *held.Message
	m.Failure = nil
	source, repeats := p.graph.source(held), newRepeats(held.Delivered, nil)
	p.visits, w.arrivals = nil, nil
	w.enter(&original{message: &m, source: source})
	for i := 0; i < len(w.arrivals); i++ {
		at := w.arrivals[i]
		switch err := at.err; {
		case err == nil && at.node.Sink != nil && repeats.take(at, p.graph) != nil:
			w.observe(at, Visit{Result: AlreadyDelivered})
		case err != nil || hasExpired(at.message, now):
			if err == nil {
				err = errExpired
			}
			w.observe(at, Visit{Result: Failed, Error: at.failure(err).Message, Then: at.action()})
			if at.action() == flows.Forward {
				w.forward(at.origin, at.node.onError, at.failure(err), now)
			}
		case at.node.Gate != nil:
			w.leave(*at, 0, at.message)
		default:
			w.observe(at, Visit{Result: Delivered})
		}
	}
	return p.visits
}
