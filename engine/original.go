package engine

import (
	"cmp"
	"slices"
	"time"

	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// An original is a message as its source delivered it. It ends, in end below and
// nowhere else, when the last claim on it is let go.
type original struct {
	message    *message.Message
	unreadable error
	source     *node
	sequence   uint64
	size       int
	arrived    time.Time

	// claims counts its parcels, and its places in the backlog, in a watch and in
	// a write to the store. atGates counts those parcels that wait at a gate.
	claims, atGates int
	inBacklog       bool
	walked, ended   bool
	// atSinks is the newest of its parcels at sinks.
	atSinks *parcel

	// inlet is where it takes up room, if anywhere.
	inlet   *inlet
	receipt any
	ticket  ticket
	// redelivers says that the source sends it again unless it is acknowledged.
	redelivers bool
	// awaitsAck keeps it out of the backlog, under at-most-once, until it is acknowledged.
	awaitsAck bool

	*history
}

// A history holds what few messages need, to keep the others small.
type history struct {
	uniqueID  string
	delivered []store.Delivered
	// repeats holds the deliveries to leave out on this walk.
	repeats   repeats
	forwarded []string
	failure   *message.Failure
	parkedID  int64
	parking   bool
	replay    *replay
	sender    *sender
	trace     *trace
	// entries are its places in checkpoints.
	entries []entryRef
	// parts is its share of the flow's.
	parts int
}

// A ticket is the state of an original's acknowledgement.
type ticket uint8

const (
	// noTicket: acknowledged, or from a connection that is gone, or from the store.
	noTicket ticket = iota
	ticketHeld
	ticketDue
)

func (o *original) remember() *history {
	if o.history == nil {
		o.history = &history{}
	}
	return o.history
}

func (o *original) isReplay() bool { return o.history != nil && o.replay != nil }

func (o *original) isParked() bool { return o.history != nil && (o.parking || o.parkedID != 0) }

// endedIn gives the failure that the original ended in, if any.
func (o *original) endedIn() *message.Failure {
	if !o.ended || o.history == nil {
		return nil
	}
	return o.failure
}

// held is the original's record in the store.
func (o *original) held(flow string) store.Held {
	h, source := o.remember(), o.entrance()
	return store.Held{
		Flow: flow, Source: source.ID, Endpoint: source.Source.Name,
		UniqueID: h.uniqueID, Message: o.asDelivered(), Delivered: slices.Clip(h.delivered),
	}
}

// adopt starts to track a message.
func (f *flow) adopt(o *original, in *inlet) {
	f.sequence++
	f.inFlight++
	o.sequence, o.arrived, o.size, o.inlet = f.sequence, f.now, o.message.Size(), in
	if in != nil {
		in.held++
		in.heldBytes += o.size
	}
}

// adoptStored starts to track a parked message or a dead letter.
func (f *flow) adoptStored(held *store.Held, in *inlet) *original {
	m := *held.Message
	m.Failure = nil
	o := &original{message: &m, source: f.source(held)}
	o.history = &history{uniqueID: held.UniqueID, delivered: slices.Clip(held.Delivered)}
	f.adopt(o, in)
	f.startTrace(o)
	return o
}

// enqueue has the original walk the graph, for the first time or again.
func (f *flow) enqueue(o *original) {
	if o.inBacklog {
		return
	}
	f.forgetParts(o)
	o.inBacklog = true
	o.claims++
	queue := &f.backlog
	if o.isReplay() {
		queue = &f.replays
	}
	if last := len(*queue) - 1; last < 0 || (*queue)[last].sequence < o.sequence {
		*queue = append(*queue, o)
		return
	}
	at, _ := slices.BinarySearchFunc(*queue, o, func(a, b *original) int { return cmp.Compare(a.sequence, b.sequence) })
	*queue = slices.Insert(*queue, at, o)
}

// letGo gives up one claim.
func (f *flow) letGo(o *original) {
	if o.claims--; o.claims > 0 {
		return
	}
	switch {
	case o.history == nil || o.isAnswered():
		f.end(o)
	case o.failure != nil:
		f.keeper.dead = append(f.keeper.dead, o)
	case o.parkedID != 0 || o.replay != nil:
		f.keeper.spent = append(f.keeper.spent, o)
	default:
		f.end(o)
	}
}

// end is reached once every copy is confirmed, dropped or safely stored.
func (f *flow) end(o *original) {
	o.ended, o.message = true, nil
	delete(f.keeper.progressed, o)
	f.totals.Latency.add(f.now.Sub(o.arrived))
	o.endTrace()
	if o.isReplay() {
		o.replay.finish(o.failure)
	}
	if o.ticket == noTicket {
		o.endEntries()
		f.vacate(o)
	} else {
		o.inlet.release(o)
	}
}

// vacate frees the room of an original that has ended and needs no acknowledgement.
func (f *flow) vacate(o *original) {
	f.inFlight--
	f.forgetParts(o)
	if in := o.inlet; in != nil {
		in.held--
		in.heldBytes -= o.size
	}
}
