package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"flowbridge/flows"
	"flowbridge/nodes"
)

const (
	// healthyAfter is how long a connection must last for its loss to be held
	// against a message, and killsToRefuse how many losses make a refusal.
	healthyAfter  = 500 * time.Millisecond
	killsToRefuse = 3
	// fullFor is how long to send singly after the target turned a message away
	// for lack of room, since it might take a later one and so break the order.
	fullFor = 10 * time.Second
)

var errNoVerdict = errors.New("the connection ended without confirming a message")

// land takes a flight's verdicts.
func (out *outlet) land(fl *flight, pipelined bool, err error) {
	f := out.flow
	if out.sending == fl {
		out.sending = nil
	}
	if fl.interrupt != nil {
		fl.interrupt()
	}
	err = fl.loss(pipelined, err)
	out.took = slices.IndexFunc(fl.deliveries, func(d nodes.Delivery) bool { return d.Verdict == nodes.InDoubt })
	for i, p := range fl.parcels {
		switch d := &fl.deliveries[i]; {
		case d.Verdict != nodes.InDoubt:
			out.settle(p, d)
		case err != nil && out.node.Sink != nil && f.plan.Delivery == flows.AtMostOnce:
			f.neverAgain(p)
			p.disappoint()
			f.dropped(p)
		default:
			out.returned = append(out.returned, p)
		}
	}
	if err != nil {
		out.lose(fl, err)
	}
	out.unconfirmed -= len(fl.parcels)
	if out.flights = slices.Delete(out.flights, 0, 1); len(out.flights) == 0 {
		out.queue, out.returned = slices.Insert(out.queue, 0, out.returned...), nil
		if f.halt.outlets[out] {
			out.recall(f.halt.holds)
		} else if f.pause != "" && fl.interrupted {
			out.recallUnsent(false)
		}
	}
}

// loss tells why the flight's session cannot go on, if it cannot.
func (fl *flight) loss(pipelined bool, err error) error {
	inDoubt := 0
	for i := range fl.deliveries {
		if fl.deliveries[i].Verdict == nodes.InDoubt {
			inDoubt++
		}
	}
	switch {
	case fl.interrupted && errors.Is(err, context.Canceled):
		return nil
	case err == nil && (inDoubt == len(fl.deliveries) || pipelined && inDoubt > 0):
		return errNoVerdict
	}
	return err
}

func (out *outlet) settle(p *parcel, d *nodes.Delivery) {
	f := out.flow
	kind := nodes.KindOf(d.Err)
	if d.Verdict == nodes.Failed && kind != nodes.KindRefusal && kind != nodes.KindBadMessage {
		if len(out.returned) == 0 {
			out.note(f.now, out.node.ConcealIn(d.Err))
		}
		out.returned, out.singlyUntil = append(out.returned, p), f.now.Add(fullFor)
		return
	}
	out.losses, out.suspects = 0, max(out.suspects-1, 0)
	if out.problem != nil && len(out.returned) == 0 && out.ready() {
		out.succeed()
	}
	switch {
	case d.Verdict == nodes.Dropped:
		if p.origin.isAbandoned() {
			p.disappoint()
		}
		f.dropped(p)
	case d.Verdict == nodes.Confirmed && out.node.Gate != nil:
		f.passed(p, d)
	case d.Verdict == nodes.Confirmed:
		out.noteEntry(p, d)
		f.delivered(p)
	case kind == nodes.KindRefusal:
		out.refused(p, d.Err)
	default:
		p.attempts++
		f.failed(p, d.Err)
	}
}

// refused follows the retry schedule.
func (out *outlet) refused(p *parcel, err error) {
	f, schedule := out.flow, out.node.OnError.Retry
	if p.attempts++; p.attempts > len(schedule) {
		p.refused = true
		f.failed(p, err)
		return
	}
	out.node.Retried++
	out.node.lastError = out.node.Conceal(err.Error())
	p.retryAt = f.now.Add(schedule[p.attempts-1])
	if f.plan.StrictOrder {
		out.returned = append(out.returned, p)
		return
	}
	at := sort.Search(len(out.retries), func(i int) bool { return out.retries[i].retryAt.After(p.retryAt) })
	out.retries = slices.Insert(out.retries, at, p)
}

// lose handles the end of a connection. The parcels in doubt are in returned.
func (out *outlet) lose(fl *flight, err error) {
	f := out.flow
	if fl.session.closing && out.problem != nil {
		err = out.problem // the cause, of which this is only the effect
	}
	out.fail(fl.session, err)
	f.horizon.doubt(fl.sentAt)
	if len(out.flights) > 1 || len(out.returned) == 0 || nodes.KindOf(err) == nodes.KindOutage || f.change != nil {
		return // judge once, at the last flight, and only a loss with no known cause
	}
	if out.losses++; out.losses >= 2 {
		out.suspects = max(out.suspects, len(out.returned))
	}
	if !slices.Equal(out.returned, fl.parcels[:1]) || len(fl.parcels) > 1 || fl.sentAt.Sub(fl.session.openedAt) < healthyAfter {
		return
	}
	p := fl.parcels[0]
	if p.kills++; p.kills == killsToRefuse {
		p.kills, out.returned, out.losses, out.suspects = 0, nil, 0, max(out.suspects-1, 0)
		out.backoff.Reset()
		out.refused(p, fmt.Errorf("sending this message broke %d healthy connections: %w", killsToRefuse, err))
	}
}
