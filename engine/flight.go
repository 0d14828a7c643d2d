package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"flowbridge/nodes"
)

// A flight is one batch between Send and its verdicts.
type flight struct {
	session    *session
	parcels    []*parcel
	deliveries []nodes.Delivery
	sentAt     time.Time
	// interrupt, at a gate, ends a Send that is waiting.
	interrupt   context.CancelFunc
	interrupted bool
}

// landed holds empty flights, whose slices would otherwise be a sixth of all garbage.
var landed = sync.Pool{New: func() any { return new(flight) }}

func (out *outlet) newFlight(batch []*parcel) *flight {
	f, fl := out.flow, landed.Get().(*flight)
	fl.session, fl.sentAt, fl.parcels = out.session, f.now, append(fl.parcels, batch...)
	fl.deliveries = slices.Grow(fl.deliveries, len(batch))[:len(batch)]
	for i, p := range batch {
		d := &fl.deliveries[i]
		d.Message, d.Address, d.UniqueID = p.message, p.address, f.deliveryID(p)
		p.origin.introduce(d)
	}
	return fl
}

func (fl *flight) recycle() {
	clear(fl.parcels)
	clear(fl.deliveries)
	*fl = flight{parcels: fl.parcels[:0], deliveries: fl.deliveries[:0]}
	landed.Put(fl)
}

func (out *outlet) launch(fl *flight) {
	f, ctx := out.flow, fl.session.ctx
	if out.node.Gate != nil {
		ctx, fl.interrupt = context.WithCancel(ctx)
	}
	out.flights, out.sending = append(out.flights, fl), fl
	out.unconfirmed += len(fl.parcels)
	out.sender <- func() {
		wait, err := fl.session.endpoint.(nodes.Sink).Send(ctx, fl.deliveries)
		pipelined := wait != nil && err == nil
		if pipelined {
			f.post(func() { out.sending = nil })
		}
		out.confirmer <- func() {
			if wait != nil {
				if waitErr := wait(fl.session.ctx); err == nil {
					err = waitErr
				}
			}
			f.post(func() {
				if out.land(fl, pipelined, err); err == nil {
					fl.recycle()
				}
			})
		}
	}
}

// interruptGate ends a gate's wait, so that its batch comes back unsettled.
func (out *outlet) interruptGate() {
	if fl := out.sending; fl != nil && fl.interrupt != nil {
		fl.interrupted = true
		fl.interrupt()
	}
}
