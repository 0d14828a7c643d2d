package engine

import (
	"fmt"
	"strconv"
	"time"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// maxHops is how many flows a message may cross before it is taken to be looping.
const maxHops = 16

var errLoop = fmt.Errorf("the message has crossed %d flows, so it seems to go round in a loop", maxHops)

// A parcel is one copy of a message, at a sink or gate or where it failed.
type parcel struct {
	origin  *original
	node    *node
	message *message.Message
	address nodes.Address
	err     error

	// part is the split index, and branch tells it from other copies that it may meet.
	part, branch string
	watch        *watch
	// asked says that one of the gates that it passed was a request to a service.
	passedGate, asked bool
	onErrorPath       bool
	refused           bool
	// counted says that it is among its original's parts, as one is from the first gate on its way.
	counted bool
	// withdrawn says that it must not travel on from its gate.
	withdrawn        bool
	ended, confirmed bool
	// older and newer link the parcels that one original has at sinks.
	older, newer *parcel

	attempts, kills int
	retryAt         time.Time
}

// delivery names what a parcel at a sink does, in a way that survives edits.
func (p *parcel) delivery() store.Delivered {
	return store.Delivered{Destination: p.node.Destination(p.address), Part: p.part, Branch: p.branch}
}

// A walker takes messages through steps, in a plain loop, until each copy is
// dropped or has arrived at a sink, a gate or a failure. It waits for nothing.
type walker struct {
	run      expression.Run
	observe  func(*parcel, Visit)
	arrivals []*parcel
	// tallies, on a walker that shares a batch, holds its own counts for each node.
	tallies []tally
}

// enter starts a message at its source.
func (w *walker) enter(o *original) {
	p := parcel{origin: o, node: o.entrance(), message: o.message, err: o.unreadable}
	if p.node.removed {
		p.err, p.onErrorPath = errSourceRemoved, true
	} else if p.err == nil && o.message.Hops >= maxHops {
		p.err = errLoop
	}
	if p.err != nil {
		w.arrive(p)
		return
	}
	if o.walked { // it has left its source once already
		w.feed(p, 0, p.message)
		return
	}
	o.walked = true
	w.leave(p, 0, p.message)
}

// leave sends on what the parcel's node made of it.
func (w *walker) leave(p parcel, route int, made *message.Message) {
	w.tally(p.node).passed(route, len(p.node.next))
	w.feed(p, route, made)
}

func (w *walker) feed(p parcel, route int, made *message.Message) {
	from := p.node
	if w.observe != nil {
		seen := p
		w.observe(&seen, Visit{Result: Passed, Route: route, After: made})
	}
	p.message = made
	branch := p.branch
	for i, to := range from.next[route] {
		p.branch = turning(branch, from.turns[route][i])
		w.visit(p, to)
	}
}

func (w *walker) visit(p parcel, n *node) {
	p.node = n
	w.tally(n).In++
	result, address, err := w.apply(n, p.message)
	switch {
	case err != nil || n.Step == nil:
		if p.address, p.err = address, err; n.Sink != nil {
			p.branch = n.arriving(p.branch)
		}
		w.arrive(p)
	case result.Message != nil:
		w.leave(p, result.Route, result.Message)
	case len(result.Parts) == 0:
		w.tally(n).Dropped++
		if w.observe != nil {
			seen := p
			w.observe(&seen, Visit{Result: Dropped})
		}
	default:
		whole := p.part
		for i, part := range result.Parts {
			p.part, p.counted = join(whole, ".", strconv.Itoa(i+1)), false
			w.leave(p, result.Route, part)
		}
	}
}

// apply runs a step, or finds the address at a sink or gate.
func (w *walker) apply(n *node, m *message.Message) (result nodes.Result, address nodes.Address, err error) {
	// A crash here would come back with the message after every restart.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if n.Step != nil {
		result, err = n.Step.Apply(&w.run, m)
	} else if plan := n.sinkPlan(); plan.Address != nil {
		address, err = plan.Address(&w.run, m)
	}
	return result, address, err
}

func (w *walker) arrive(p parcel) { w.arrivals = append(w.arrivals, &p) }

func (n *node) sinkPlan() *nodes.SinkPlan {
	if n.Gate != nil {
		return n.Gate
	}
	return n.Sink
}

func join(path, separator, step string) string {
	if path == "" {
		return step
	}
	return path + separator + step
}
