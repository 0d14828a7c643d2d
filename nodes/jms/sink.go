package jms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"flowbridge/nodes"
)

type sinkPlan struct {
	*provider
	endpoint nodes.Endpoint
	// fixed is nil where each message has its own destination.
	fixed []any
}

func (p *sinkPlan) open(ctx context.Context, link nodes.Link) (nodes.Sink, error) {
	s := &sink{plan: p}
	err := p.provider.open(ctx, link, clientID{}, func(ctx context.Context, opened *session) error {
		s.session = opened
		return s.produce(ctx)
	})
	if err != nil {
		return nil, err
	}
	if p.endpoint.ExactlyOnce {
		return &checkpointer{sink: s}, nil
	}
	return s, nil
}

// A sink sends each batch in one transaction.
type sink struct {
	*session
	plan *sinkPlan
}

func (s *sink) produce(ctx context.Context) error {
	if s.plan.endpoint.ExactlyOnce && s.failsOver {
		return errFailsOver
	}
	_, err := s.call(ctx, "session", transacted)
	if err != nil {
		return err
	}
	if s.plan.fixed == nil {
		_, err = s.call(ctx, "produce", nil)
	} else if _, err = s.call(ctx, "produce", s.plan.fixed); err != nil {
		err = explainAddress(s.plan.fixed, err)
	}
	return err
}

// A parcel is a delivery in the form that the adapter sends.
type parcel struct {
	*nodes.Delivery
	item []any
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	return nil, s.deliver(ctx, s.pack(batch))
}

// pack fails the deliveries that JMS cannot hold, and returns the others.
func (s *sink) pack(batch []nodes.Delivery) []parcel {
	parcels := make([]parcel, 0, len(batch))
	for i := range batch {
		d := &batch[i]
		item, err := s.dialect.outgoing(address(s.plan.endpoint, d.Address.Name), d.Message)
		if err == nil && s.plan.endpoint.Replies {
			name, _, _ := strings.Cut(d.Address.Name, "?") // some providers' own names end in options
			_, err = nodes.ParseReplyTo(name, true)
		}
		if err != nil {
			d.Fail(nodes.BadMessage(err))
		} else {
			parcels = append(parcels, parcel{d, item})
		}
	}
	return parcels
}

// deliver gives each parcel its verdict, in order. A transaction that fails is
// rolled back and tried again in parts, until the message at fault stands alone.
func (s *sink) deliver(ctx context.Context, parcels []parcel) error {
	for size := len(parcels); len(parcels) > 0; {
		part := parcels[:min(size, len(parcels))]
		err := s.commit(ctx, part)
		f, rolledBack := errors.AsType[*failure](err)
		switch {
		case err == nil:
			parcels, size = parcels[len(part):], 2*len(part)
		case !rolledBack || f.stage == "connection":
			return err
		case f.index > 0:
			size = f.index
		case f.index < 0 && len(part) > 1:
			size = len(part) / 2
		default:
			if err := s.blame(part[0], f); err != nil {
				return err
			}
			parcels = parcels[1:]
		}
	}
	return nil
}

// commit sends the parcels, and any items after them, as one transaction.
func (s *sink) commit(ctx context.Context, parcels []parcel, after ...any) error {
	items := make([]any, len(parcels))
	for i, p := range parcels {
		items[i] = p.item
	}
	if _, err := s.call(ctx, "send", slices.Concat(items, after)); err != nil {
		return err
	}
	for _, p := range parcels {
		p.Confirm()
	}
	return nil
}

// blame fails a parcel, or returns an error if the fault is not the message's.
func (s *sink) blame(p parcel, f *failure) error {
	err := explainAddress(p.item[0].([]any), f)
	barred := f.stage == "address" || denied.MatchString(f.text) || noSuchPlace.MatchString(f.text)
	switch {
	case f.stage == "build" || malformed.MatchString(f.text):
		p.Fail(nodes.BadMessage(fmt.Errorf("the provider cannot hold this message: %w", f)))
	case unavailable.MatchString(f.text), barred && s.plan.fixed != nil:
		return nodes.Outage(err)
	case barred, f.stage == "send", rolledBack.MatchString(f.text):
		p.Fail(nodes.Refusal(err))
	default:
		return err // nobody knows whether that commit took place
	}
	return nil
}
