package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// A keeper does a flow's reading and writing of the store, one call at a time.
type keeper struct {
	flow *flow
	trouble
	busy bool
	// former is an earlier flow of the same name, which may still be stopping.
	former   *flow
	restored bool

	// dead holds originals to store as dead letters, parks those to park, and spent
	// those that have ended and whose records are to be deleted.
	dead, parks, spent []*original
	// progressed holds parked originals whose records have been out of date since progressedAt.
	progressed   map[*original]bool
	progressedAt time.Time
	// pauseKnown says that the operator has spoken since the start, and overrides the store.
	pauseUnsaved, pauseKnown bool
}

func (k *keeper) idle() bool {
	return !k.busy && len(k.dead)+len(k.parks)+len(k.spent) == 0 && !k.pauseUnsaved && !k.flow.horizonDue() && !k.progressDue()
}

func (k *keeper) advance() {
	switch {
	case k.busy:
	case k.restored && k.idle():
		if k.problem != nil && k.flow.due(k.retryAt) {
			k.clear()
			k.flow.again()
		}
	case !k.flow.due(k.retryAt):
	case !k.restored:
		k.restore()
	case len(k.spent) > 0: // first, since it frees room in a full store
		k.deleteSpent()
	case k.pauseUnsaved:
		k.savePause()
	case k.flow.horizonDue():
		k.saveHorizon()
	case len(k.parks) > 0:
		k.park()
	case k.progressDue():
		k.saveProgress()
	default:
		k.storeDead()
	}
}

// call runs a call to the store, and gives its success to then.
func (k *keeper) call(purpose string, call func(context.Context, Store) error, then func(ok bool)) {
	f := k.flow
	k.busy = true
	go func() {
		err := call(context.Background(), f.engine.options.Store)
		f.post(func() {
			k.busy = false
			if err != nil {
				k.note(f.now, fmt.Errorf("cannot %s: %w", purpose, err))
			} else if len(k.dead) == 0 {
				k.succeed()
			}
			then(err == nil)
		})
	}()
}

// restore reads the pause and the parked messages, which go before any new ones.
func (k *keeper) restore() {
	f, former, atMostOnce := k.flow, k.former, k.flow.plan.Delivery == flows.AtMostOnce
	var pauses map[string]string
	var parked []*store.Held
	var doubtSince []byte
	claim := f.newClaim()
	k.call("start", func(ctx context.Context, s Store) (err error) {
		if former != nil {
			<-former.done
		}
		if pauses, err = s.Pauses(ctx); err != nil {
			return err
		}
		if err = claim.make(ctx); err != nil || !claim.active {
			return err
		}
		if doubtSince, err = s.Note(ctx, f.horizonKey()); err != nil {
			return err
		}
		if parked, err = claim.parked(ctx, s, f.name); err != nil || !atMostOnce || len(parked) == 0 {
			return err
		}
		var changes store.Changes
		for _, held := range parked {
			changes.Unpark = append(changes.Unpark, held.ID)
		}
		return s.Commit(ctx, changes)
	}, func(ok bool) {
		if !ok {
			return
		}
		k.restored, k.former = true, nil
		f.claimed(claim)
		f.horizon.doubtSince, _ = time.Parse(time.RFC3339, string(doubtSince)) // zero after a clean stop
		if reason := pauses[f.name]; reason != "" && reason != f.pause && !k.pauseKnown {
			f.setPause(reason)
		}
		for _, held := range parked {
			o := f.adoptStored(held, f.inletOf(f.source(held)))
			if failure := held.Message.Failure; failure != nil {
				o.unreadable = errors.New(failure.Message)
			}
			if !atMostOnce {
				o.parkedID = held.ID
			}
			f.enqueue(o)
		}
		if len(parked) > 0 {
			f.log.Info("taking up parked messages", "count", len(parked))
		}
	})
}

func (k *keeper) savePause() {
	name, reason := k.flow.name, k.flow.pause
	k.pauseUnsaved, k.flow.share.savingPause = false, true
	k.call("record the pause", func(ctx context.Context, s Store) error { return s.SetPause(ctx, name, reason) },
		func(ok bool) {
			k.pauseUnsaved = k.pauseUnsaved || !ok
			k.flow.share.savingPause, k.flow.share.knownAt = false, time.Now()
		})
}

func (k *keeper) queuePark(o *original) {
	o.claims++
	o.remember().parking = true
	k.parks = append(k.parks, o)
}

// park moves the duty to keep messages from their broker to the store. They stay
// in memory and in their places, so nothing is repeated or reordered.
func (k *keeper) park() {
	f, originals := k.flow, k.parks
	k.parks = nil
	changes := store.Changes{ParkUnder: f.share.hold}
	for _, o := range originals {
		held, m := o.held(f.name), *o.asDelivered()
		held.Message, m.Failure = &m, nil
		if o.unreadable != nil { // or what could be read of it would pass for the whole
			m.Failure = &message.Failure{Message: o.unreadable.Error()}
		}
		changes.Park = append(changes.Park, &held)
	}
	k.commit("park messages", changes, func(ok bool) {
		if !ok && f.stopping() {
			k.parks = append(originals, k.parks...) // they have nowhere else to go
			return
		}
		if ok {
			f.totals.Parked += int64(len(originals))
			f.log.Info("parked waiting messages in the store", "count", len(originals))
		}
		for i, o := range originals {
			if o.parking = false; ok {
				o.parkedID = changes.Park[i].ID
				if o.ticket == ticketHeld {
					o.inlet.release(o)
				}
			}
			f.letGo(o)
		}
	})
}

func (k *keeper) storeDead() {
	f, originals := k.flow, k.dead
	k.dead = nil
	var changes store.Changes
	now := f.engine.now()
	for _, o := range originals {
		changes.Dead = append(changes.Dead, o.deadLetter(f.name, now))
		if o.parkedID != 0 {
			changes.Unpark = append(changes.Unpark, o.parkedID)
		}
	}
	k.commit("store a dead letter", changes, func(ok bool) {
		if !ok {
			k.dead = append(originals, k.dead...)
			return
		}
		k.succeed()
		for _, o := range originals {
			if o.replay == nil {
				f.totals.DeadLettered++
				f.engine.deadLettered.Add(1)
			}
			f.end(o)
		}
	})
}

func (o *original) deadLetter(flow string, now time.Time) *store.DeadLetter {
	letter := &store.DeadLetter{Held: o.held(flow), Node: o.failure.Node, Cause: o.failure.Message, Attempts: o.failure.Attempts, Time: now}
	if o.replay != nil {
		letter.ID = o.replay.letter.ID
		letter.Attempts += o.replay.letter.Attempts
	}
	return letter
}

func (k *keeper) deleteSpent() {
	f, originals := k.flow, k.spent
	k.spent = nil
	var changes store.Changes
	for _, o := range originals {
		if o.parkedID == 0 {
			changes.Replayed = append(changes.Replayed, o.replay.letter.ID)
		} else {
			changes.Unpark = append(changes.Unpark, o.parkedID)
		}
	}
	k.commit("delete delivered messages from the store", changes, func(ok bool) {
		if !ok {
			k.spent = append(originals, k.spent...)
			return
		}
		for _, o := range originals {
			f.end(o)
		}
	})
}

func (k *keeper) commit(purpose string, changes store.Changes, then func(ok bool)) {
	k.call(purpose, func(ctx context.Context, s Store) error { return s.Commit(ctx, changes) }, then)
}
