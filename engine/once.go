package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// syncEvery is how often an exactly-once source makes sure of its acknowledgements.
const syncEvery = 200 * time.Millisecond

// identify gives a message the identity that its copies' ids are made from.
func (f *flow) identify(source *node, o *original) {
	if o.unreadable != nil {
		return
	}
	value, err := f.walker.run.Eval(source.UniqueID, o.message)
	var id string
	if err == nil {
		id, err = message.Format(value)
	}
	if err == nil && id == "" {
		err = errors.New("the message has none, and exactly-once needs one")
	}
	if err != nil {
		o.unreadable = fmt.Errorf("unique_id: %w", err)
		return
	}
	o.remember().uniqueID = source.Source.Name + "\x00" + id
}

// deliveryID is empty for a parcel that needs none.
func (f *flow) deliveryID(p *parcel) string {
	if f.plan.Delivery != flows.ExactlyOnce || p.node.Sink == nil {
		return ""
	}
	h := p.origin.remember()
	if h.uniqueID == "" { // it has no identity, and is on an error path for that
		h.uniqueID = rand.Text()
	}
	d := p.delivery()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q%q", f.name, h.uniqueID, d.Destination, d.Part, d.Branch))
	return base64.RawURLEncoding.EncodeToString(sum[:idBytes])
}

type openSink = func(context.Context, nodes.Link) (nodes.Sink, error)

// exactlyOnce opens a sink by whichever method its target offers.
func (out *outlet) exactlyOnce(open openSink) openSink {
	f := out.flow
	if out.ledger == nil {
		out.ledger = newLedger(f.plan.Window * len(f.inlets))
	}
	ledger, queue, inDoubt := out.ledger, f.identity(out.node), f.plan.Window*len(f.inlets)
	return func(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
		link.Identity = queue
		sink, err := open(ctx, link)
		if err != nil {
			return nil, err
		}
		switch target := sink.(type) {
		case nodes.Checkpointer:
			c := &checkpointed{Sink: sink, target: target, queue: queue, ledger: ledger, owner: rand.Text()}
			if err = c.start(ctx, f.engine.options.Store); err == nil {
				return c, nil
			}
		case nodes.Deduplicator:
			remembered, _ := target.Remembers()
			if remembered == 0 || remembered >= 2*inDoubt {
				return sink, nil
			}
			err = fmt.Errorf("the target remembers only %d ids, and %d messages may be in doubt; lower in_flight.messages", remembered, inDoubt)
		default:
			err = errors.New("this target can neither detect duplicates nor keep a checkpoint, so exactly-once cannot hold")
		}
		_ = sink.Close()
		return nil, nodes.Outage(err)
	}
}

// durability tracks which of an inlet's acknowledgements the broker has taken, so
// that checkpoints can forget those messages.
type durability struct {
	unsynced []entryRef
	syncedAt time.Time
	trusted  bool
}

// An entryRef is a delivery's place in a ledger.
type entryRef struct {
	ledger *ledger
	id     deliveryKey
}

func (out *outlet) noteEntry(p *parcel, d *nodes.Delivery) {
	if out.ledger != nil && out.ledger.inUse() {
		p.origin.entries = append(p.origin.entries, entryRef{out.ledger, keyOf(d.UniqueID)})
	}
}

// endEntries is for an original from the store, of which no acknowledgement will tell.
func (o *original) endEntries() {
	if o.history != nil && !o.redelivers {
		for _, ref := range o.entries {
			ref.ledger.ended(ref.id)
		}
	}
}

func (in *inlet) wantsSync() bool {
	f := in.flow
	return f.plan.Delivery == flows.AtMostOnce || f.plan.Delivery == flows.ExactlyOnce && f.now.Sub(in.syncedAt) >= syncEvery
}

func (in *inlet) acknowledged(originals []*original, synced bool) {
	for _, o := range originals {
		if o.ended && o.history != nil {
			in.unsynced = append(in.unsynced, o.entries...)
		}
	}
	if !synced {
		return
	}
	f := in.flow
	for _, ref := range in.unsynced {
		ref.ledger.acknowledged(ref.id, f.now)
	}
	in.unsynced, in.syncedAt, in.trusted = in.unsynced[:0], f.now, true
	if f.hasConsumedFor(doubtFor) {
		for _, out := range f.outlets {
			out.ledger.forgetDoubts(f.now.Add(-doubtFor))
		}
	}
}

// hasConsumedFor tells whether every source has had that long to redeliver.
func (f *flow) hasConsumedFor(span time.Duration) bool {
	for _, in := range f.inlets {
		if !in.ready() || f.now.Sub(in.session.openedAt) < span || len(in.unacked) > 0 && f.now.Sub(in.unacked[0].arrived) > span/2 {
			return false
		}
	}
	return f.pause == "" && !f.stuck() && f.retrying() == 0
}

// doubtAcknowledgements is for a source that went away: if its broker crashed,
// even what it had taken may come again.
func (in *inlet) doubtAcknowledgements() {
	if len(in.unacked) > 0 || in.trusted && in.problem != nil {
		in.flow.horizon.doubt(in.flow.now)
	}
	if in.trusted {
		for _, out := range in.flow.outlets {
			out.ledger.doubt(in.flow.now)
		}
	}
	in.unsynced, in.trusted = nil, false
}
