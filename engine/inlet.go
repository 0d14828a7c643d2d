package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"flowbridge/flows"
	"flowbridge/nodes"
)

// An inlet reads from one source, within the flow's window, and acknowledges.
type inlet struct {
	port
	receiver, acker lane

	// held counts the messages that have not both ended and been acknowledged.
	held, heldBytes int
	// typicalSize keeps a batch of large messages from overshooting the byte bound.
	typicalSize int
	batch       []nodes.Received

	// unacked lists this session's tickets, oldest first, and due counts those of
	// them that may be acknowledged.
	unacked []*original
	due     int
	// acked and acks serve one Ack after another.
	acked []*original
	acks  []nodes.Ack

	receiving, acking bool
	interrupt         context.CancelFunc
	receiveCtx        context.Context
	// consuming says that this session has asked for messages.
	consuming bool
	readFrom  time.Time
	exhausted bool
	// needsStraight says that this session may have chosen its way of acknowledging for a straight flow.
	needsStraight bool
	// mayReplace lets it discard a durable subscription that was made otherwise.
	mayReplace bool

	stall
	durability
}

func newInlet(f *flow, n *node) *inlet {
	return &inlet{port: newPort(f, n), receiver: newLane(1), acker: newLane(1), typicalSize: 1 << 20}
}

func (in *inlet) advance() {
	if !in.ready() {
		in.forgetTickets()
		if in.session == nil && !in.receiving && !in.acking && in.mayOpen() {
			in.connect()
		} else if in.retired() {
			in.close()
		}
		return
	}
	if in.flow.benched() {
		in.sitOut()
		return
	}
	in.parkOverdue()
	in.acknowledge()
	if in.shouldClose() {
		in.stopReceiving()
		in.closeWhenSettled()
	} else if room := in.room(); room > 0 {
		in.refusedSince = time.Time{}
		in.receive(room)
	} else if in.flow.pause != "" {
		in.stopReceiving()
	}
}

func (in *inlet) connect() {
	f, plan, open := in.flow, in.node.Source, in.guardSubscription(in.node.openSource)
	window := f.plan.Window
	if f.pause != "" && plan.Redelivers && !plan.Overflows {
		// What is fetched beyond `resume --count` goes back, which brokers count against it.
		window = min(window, max(f.allowance, 1))
	}
	identity, straight := f.sourceIdentity(in.node), f.straight
	connect := func(ctx context.Context, link nodes.Link) (io.Closer, error) {
		link.Identity, link.Straight = identity, straight
		return open(ctx, link)
	}
	in.open(window, connect, func() {
		in.consuming, in.receiveCtx, in.readFrom = false, nil, in.requeuedBy()
		in.resting, in.refusedSince, in.closeBy = false, time.Time{}, time.Time{}
		acker, ok := in.session.endpoint.(nodes.CumulativeAcker)
		in.needsStraight = straight && ok && acker.AcksCumulatively()
		in.clear()
	})
}

// room is how many more messages may be taken now.
func (in *inlet) room() int {
	f := in.flow
	bytesLeft := in.windowBytes() - in.heldBytes
	if in.exhausted || bytesLeft <= 0 || f.keeper.problem != nil || !in.consuming && in.node.Source.Redelivers && (!f.anySinkUp() || !f.due(in.readFrom)) {
		return 0
	}
	room := min(f.plan.Window-in.held, f.batchSize(), bytesLeft/in.typicalSize+1)
	if f.pause != "" {
		room = min(room, f.allowance-len(f.backlog))
	}
	return room
}

// batchSize leaves room for one batch to form while another is confirmed.
func (f *flow) batchSize() int { return max(f.plan.Window/2, 1) }

func (in *inlet) receive(room int) {
	if in.receiving {
		return
	}
	if in.receiveCtx == nil {
		in.receiveCtx, in.interrupt = context.WithCancel(in.session.ctx)
	}
	if cap(in.batch) < room {
		in.batch = make([]nodes.Received, 0, room)
	}
	in.receiving, in.consuming = true, true
	session, ctx, batch := in.session, in.receiveCtx, in.batch[:0:room]
	in.receiver <- func() {
		batch, err := session.endpoint.(nodes.Source).Receive(ctx, batch)
		in.flow.post(func() {
			in.receiving = false
			switch {
			case err == nil:
				in.take(session, batch)
			case err == io.EOF && in.node.Source.Finite: //nolint:errorlint // a wrapped EOF is a broken socket
				in.exhausted = true
			case ctx.Err() == nil || !errors.Is(err, context.Canceled):
				in.fail(session, err)
			}
			clear(batch)
		})
	}
}

func (in *inlet) stopReceiving() {
	if in.receiving && in.receiveCtx != nil {
		in.interrupt()
		in.receiveCtx = nil
	}
}

func (in *inlet) take(from *session, batch []nodes.Received) {
	f, redelivers := in.flow, in.node.Source.Redelivers
	if len(batch) == 0 || from.closing && redelivers {
		return
	}
	in.succeed()
	in.node.In += int64(len(batch))
	bytesBefore := in.heldBytes
	originals := make([]original, len(batch))
	for i, received := range batch {
		o := &originals[i]
		*o = original{message: received.Message, unreadable: received.Err, source: in.node, redelivers: redelivers}
		if in.node.Source.Answers {
			o.remember().sender = &sender{received.Receipt, received.Abandoned}
		}
		f.adopt(o, in)
		if f.plan.Delivery == flows.ExactlyOnce {
			f.identify(in.node, o)
		}
		f.startTrace(o)
		if !from.closing {
			o.receipt, o.ticket = received.Receipt, ticketHeld
			in.unacked = append(in.unacked, o)
		}
		if f.plan.Delivery == flows.AtMostOnce && redelivers {
			o.awaitsAck = true
			in.release(o)
		} else {
			f.enqueue(o)
		}
	}
	in.typicalSize = (in.heldBytes-bytesBefore)/len(batch) + 1
}

// release allows an original to be acknowledged.
func (in *inlet) release(o *original) {
	if o.ticket == ticketHeld {
		o.ticket = ticketDue
		in.due++
	}
}

func (in *inlet) acknowledge() {
	if in.acking || in.due == 0 || in.node.Source.AcksInOrder && in.unacked[0].ticket != ticketDue {
		return
	}
	originals, acks := in.takeDue()
	in.acking = true
	f, session, sync := in.flow, in.session, in.wantsSync()
	mayWait := f.plan.Delivery == flows.ExactlyOnce // its checkpoint just remembers the messages for longer
	in.acker <- func() {
		err := session.endpoint.(nodes.Source).Ack(session.ctx, acks)
		if syncer, ok := session.endpoint.(nodes.Syncer); ok && sync && err == nil {
			err = syncer.Sync(session.ctx)
		}
		if mayWait && errors.Is(err, nodes.ErrSyncLater) {
			sync, err = false, nil
		}
		f.post(func() {
			in.acking = false
			if err != nil {
				in.fail(session, err)
			} else if f.plan.Delivery == flows.ExactlyOnce && !session.closing {
				in.acknowledged(originals, sync)
			}
			for _, o := range originals {
				in.dropTicket(o, err == nil)
			}
			clear(originals)
			clear(acks)
			in.acked, in.acks = originals, acks
		})
	}
}

// takeDue removes the tickets that can be acknowledged now from unacked.
func (in *inlet) takeDue() ([]*original, []nodes.Ack) {
	originals, acks := in.acked[:0], in.acks[:0]
	var passed []*original
	seen := 0
	for ; in.due > 0; seen++ {
		o := in.unacked[seen]
		if o.ticket == ticketDue {
			in.due--
			originals, acks = append(originals, o), append(acks, nodes.Ack{Receipt: o.receipt, Prefix: len(passed) == 0, Failure: o.endedIn()})
		} else if in.node.Source.AcksInOrder {
			break
		} else {
			passed = append(passed, o)
		}
	}
	clear(in.unacked[:seen])
	in.unacked = in.unacked[seen-len(passed):]
	copy(in.unacked, passed)
	return originals, acks
}

// forgetTickets gives up on acknowledging what a closed session delivered. Those
// messages travel on, since ours may now be the only copy.
func (in *inlet) forgetTickets() {
	for _, o := range in.unacked {
		in.dropTicket(o, false)
	}
	in.doubtAcknowledgements()
	in.unacked, in.due = nil, 0
}

func (in *inlet) dropTicket(o *original, acknowledged bool) {
	f := in.flow
	o.ticket, o.receipt = noTicket, nil
	o.redelivers = o.redelivers && !acknowledged
	switch {
	case o.ended:
		f.vacate(o)
	case o.awaitsAck && acknowledged:
		f.enqueue(o)
	case o.awaitsAck: // it may come again, and at most once means not now
		in.node.Dropped++
		f.end(o)
	}
}

func (in *inlet) unfinished() bool { return !in.exhausted }

// gone ends the lanes of a retired inlet that has closed.
func (in *inlet) gone() bool {
	if !in.retired() || in.session != nil || in.receiving || in.acking {
		return false
	}
	in.forgetTickets()
	close(in.receiver)
	close(in.acker)
	return true
}
