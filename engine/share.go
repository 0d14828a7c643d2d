package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

const (
	// lookEvery is how often a flow looks at its hold, and at the news of other instances.
	lookEvery = 250 * time.Millisecond
	// yieldPatience is how long a flow that yields waits for what it has already
	// sent. It ends before another instance can take over.
	yieldPatience = time.Second
)

// A SharedStore is a Store that other instances use too.
type SharedStore interface {
	NewHold() *store.Hold
	News() *store.News
}

// A share is a flow's standing among the instances that run it. Its hold covers the
// flow's parked messages and, if it must have one consumer, its lock. When that is in
// doubt the flow yields: it lets go of every message, and then starts as if anew.
type share struct {
	// hold is nil unless the store is shared. spent is the one before, until it is freed.
	hold, spent *store.Hold
	// active says that the flow may consume.
	active, locked bool
	yieldingSince  time.Time
	// News from before knownAt is stale, and so is any while a pause is being saved.
	knownAt     time.Time
	savingPause bool
}

func (f *flow) lockName() string { return "flow " + f.name }

// benched tells whether a flow must leave its sources to other instances.
func (f *flow) benched() bool { return f.share.hold != nil && !f.share.active }

func (f *flow) yielding() bool { return !f.share.yieldingSince.IsZero() }

func (f *flow) onStandby() bool { return f.benched() && !f.yielding() && f.keeper.restored }

func (f *flow) advanceShare() {
	s := &f.share
	if s.hold == nil {
		return
	}
	f.due(f.now.Add(lookEvery))
	if !f.yielding() && f.mustYield() {
		s.active, s.yieldingSince = false, f.now
		f.log.Warn("no longer consuming, since another instance may run this flow or take over its messages")
	}
	switch {
	case f.yielding():
		f.yield()
	case s.hold.Lost() && !f.keeper.busy:
		s.hold = f.engine.options.Shared.NewHold()
	case f.keeper.restored && !f.stopping():
		f.follow(f.engine.options.Shared.News())
	}
}

func (f *flow) mustYield() bool {
	s := &f.share
	return s.active && !s.locked && f.plan.Exclusive() || s.hold.Lapsed() && (s.locked || f.hasStoredMessages())
}

func (f *flow) hasStoredMessages() bool {
	stored := func(o *original) bool { return o.history != nil && (o.parkedID != 0 || o.replay != nil) }
	for _, out := range f.outlets {
		for p := range out.parcels {
			if stored(p.origin) {
				return true
			}
		}
	}
	return len(f.replays) > 0 || slices.ContainsFunc(f.backlog, stored)
}

func (f *flow) follow(news *store.News) {
	s, k := &f.share, &f.keeper
	if news.AskedAt.Before(s.knownAt) || s.savingPause || k.pauseUnsaved {
		return
	}
	if reason := news.Pauses[f.name]; reason == "" {
		f.resume()
	} else if reason != f.pause {
		f.setPause(reason)
	}
	vacant := !f.plan.Exclusive() || news.Locks[f.lockName()] == ""
	// Once the keeper is idle, no message that has ended here is still parked in the store.
	if k.idle() && !s.hold.Lapsed() && (s.active && news.Orphans[f.name] || !s.active && vacant) {
		k.restored = false
	}
}

// A claim is what a flow asks of the store before it consumes.
type claim struct {
	share
	lock string
}

func (f *flow) newClaim() *claim {
	c := &claim{share: f.share}
	if f.plan.Exclusive() {
		c.lock = f.lockName()
	}
	return c
}

// make sets active unless another instance has the lock.
func (c *claim) make(ctx context.Context) error {
	if err := c.spent.Free(ctx); err != nil {
		return err
	}
	if c.lock != "" {
		locks, err := c.hold.Lock(ctx, c.lock)
		if err != nil {
			return err
		}
		c.locked = locks[c.lock]
	}
	c.active = c.lock == "" || c.locked
	return nil
}

func (c *claim) parked(ctx context.Context, s Store, flow string) ([]*store.Held, error) {
	if c.hold == nil {
		return s.Parked(ctx, flow)
	}
	return c.hold.Adopt(ctx, flow)
}

func (f *flow) claimed(c *claim) {
	s := &f.share
	if s.hold != nil && c.locked && !s.locked {
		f.log.Info("running here, and on standby on any other instance")
	} else if !c.active {
		f.log.Info("on standby")
	}
	s.spent, s.active, s.locked, s.knownAt = nil, c.active && !f.yielding(), c.locked, time.Now()
}

func (f *flow) yield() {
	f.horizon = horizon{} // the store's record is for whoever runs the flow next
	for _, out := range f.outlets {
		out.interruptGate()
		out.recallUnsent(true)
	}
	f.backlog, f.replays = slices.DeleteFunc(f.backlog, f.giveUp), slices.DeleteFunc(f.replays, f.giveUp)
	connected := slices.ContainsFunc(f.outlets, func(out *outlet) bool { return out.session != nil }) ||
		slices.ContainsFunc(f.inlets, func(in *inlet) bool { return in.receiving || in.session != nil && in.node.Source.Redelivers })
	if f.inFlight > 0 || connected || !f.keeper.idle() {
		return
	}
	for _, out := range f.outlets {
		out.ledger = nil // another instance may write the checkpoint meanwhile
	}
	f.share = share{hold: f.engine.options.Shared.NewHold(), spent: f.share.hold}
	f.keeper.restored = false
}

// giveUp leaves a message of the backlog to its source or the store, if it can yet.
func (f *flow) giveUp(o *original) bool {
	switch {
	case o.claims > 1 || o.redelivers && o.ticket != noTicket:
		return false
	case o.isReplay() && !o.isParked():
		o.keepDead()
		f.letGo(o)
	case o.isAnswered():
		o.failure = &message.Failure{Node: o.entrance().ID, Message: store.ErrLapsed.Error()}
		f.letGo(o)
	case o.redelivers || o.isParked():
		f.end(o)
	default:
		f.keeper.queuePark(o)
		return false
	}
	return true
}

// sitOut keeps a source from being read. One that cannot redeliver stays connected
// until another instance is known to run the flow, so that an outage loses nothing.
func (in *inlet) sitOut() {
	f, source := in.flow, in.node.Source
	in.stopReceiving()
	in.acknowledge()
	leaving := source.Redelivers || f.onStandby() && !source.Finite || in.retired()
	if leaving && (!in.acking || f.due(f.share.yieldingSince.Add(yieldPatience))) {
		in.close()
	}
}

// sitsOut tells whether an outlet is to be closed. On standby, it opens only for replays.
func (out *outlet) sitsOut() bool {
	f := out.flow
	return f.benched() && f.inFlight == 0 ||
		f.yielding() && out.node.Sink != nil && (len(out.flights) == 0 || f.due(f.share.yieldingSince.Add(yieldPatience)))
}

// refusesReplays keeps two instances from writing one checkpoint, or reading one reply queue.
func (f *flow) refusesReplays() error {
	readsReplies := func(n *flows.Node) bool { return n.Gate != nil && n.Gate.Exclusive }
	if f.benched() && (f.plan.Delivery == flows.ExactlyOnce || slices.ContainsFunc(f.plan.Nodes, readsReplies)) {
		return errors.New("this flow replays only on the instance that runs it; " + f.standbyReason())
	}
	return nil
}

func (f *flow) standbyReason() string {
	if holder := f.engine.options.Shared.News().Locks[f.lockName()]; holder != "" {
		return "it runs on " + holder
	}
	return "it is passing to another instance"
}
