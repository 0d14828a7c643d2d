package amqp10

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"flowbridge/nodes"
	"flowbridge/nodes/amqp10/codec"
)

const (
	browsePage  = 100
	browsePause = 50 * time.Millisecond
	// One empty page proves nothing: Artemis may finish an earlier drain late, and
	// give back the credit of the next.
	emptyPagesAtEnd = 3
)

// A browser reads copies. AMQP has no mark for the end of a queue, so each page is
// asked for with "drain": send that many now, and give back the credit that is left.
type browser struct {
	*source
	drain          *drain
	asked, arrived uint32
	// emptyPages counts those asked for since the last message.
	emptyPages int
}

func newBrowser(s *source) *browser {
	b := &browser{source: s, drain: new(drain)}
	s.socket.drain.Store(b.drain)
	return b
}

func (b *browser) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	for {
		if b.arrived+b.drain.givenBack.Load() == b.asked {
			if b.emptyPages == emptyPagesAtEnd {
				return batch, io.EOF
			}
			b.emptyPages++
			b.asked += browsePage
			_ = b.receiver.IssueCredit(2 * browsePage) // only for the frame, which the drain fills in
		}
		pause, cancel := context.WithTimeout(ctx, browsePause)
		delivery, err := b.receiver.Receive(pause, nil)
		cancel()
		if err == nil {
			batch = b.gather(batch, delivery)
			b.arrived, b.emptyPages = b.arrived+uint32(len(batch)), 0
			return batch, nil
		}
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return batch, explain(err)
		}
	}
}

// A drain works from within the socket, since go-amqp's own takes the credit away
// first. A nil one does nothing.
type drain struct{ delivered, givenBack atomic.Uint32 }

// sending turns a frame that gives a link credit into the request for a page.
func (d *drain) sending(frame []byte) []byte {
	if d == nil {
		return frame
	}
	kind, fields, _ := performative(frame)
	if _, forLink := codec.Field[uint32](fields, flowHandleField); kind != flowFrame || !forLink {
		return frame
	}
	page := make([]any, flowDrainField+1)
	copy(page, fields)
	page[flowDeliveryCountField] = d.delivered.Load() + d.givenBack.Load()
	page[flowCreditField], page[flowDrainField] = uint32(browsePage), true
	return reframe(frame, kind, page)
}

// heard counts. A broker gives credit back by counting deliveries that it never made.
func (d *drain) heard(kind uint64, fields []any) {
	if d == nil {
		return
	}
	if more, _ := codec.Field[bool](fields, transferMoreField); kind == transferFrame && !more {
		d.delivered.Add(1)
	}
	if count, ok := codec.Field[uint32](fields, flowDeliveryCountField); kind == flowFrame && ok && count > d.delivered.Load() {
		d.givenBack.Store(count - d.delivered.Load())
	}
}
