package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/go-amqp"

	"flowbridge/nodes"
)

const (
	// maxLinks is half of what RabbitMQ allows a session by default.
	maxLinks = 128
	// blockedAfter is how long a send may wait before the operator is told.
	blockedAfter = 2 * time.Second
	// Artemis looks an id up and then records it, with no lock around the two, so it
	// keeps both copies if two connections send one id at once. An exactly-once sink
	// therefore connects only when its last connection is gone, and then waits for
	// what the broker had already read from that one, whose end nothing shows.
	leftoversTake = 2 * time.Second
)

// A sink keeps a link to each destination, all in one session, which keeps their order.
type sink struct {
	*client
	endpoint nodes.Endpoint
	link     nodes.Link
	// fixed says that the flow names the one destination, so that its faults are no message's.
	fixed   bool
	senders map[nodes.Destination]*amqp.Sender
	// flights may still wait for outcomes.
	flights []*flight
	buffer  []byte
}

func openSink(ctx context.Context, e nodes.Endpoint, fixed string, link nodes.Link) (nodes.Sink, error) {
	c, err := dial(ctx, e.Connection, link.Identity, link.Identity != "", link.Lost)
	if err != nil {
		return nil, err
	}
	s := &sink{client: c, endpoint: e, link: link, fixed: fixed != "", senders: map[nodes.Destination]*amqp.Sender{}}
	if e.ExactlyOnce && c.broker != artemis {
		err = fmt.Errorf("exactly-once over AMQP 1.0 needs a broker that detects duplicates, as Artemis does, and %s does not; "+
			"use `delivery: at-least-once`, or reach ActiveMQ Classic by `stomp` or `jms`", c.broker)
	} else if s.fixed {
		err = s.prepare(ctx, e.Kind().Named(fixed))
	}
	if err == nil && link.Identity != "" {
		select {
		case <-time.After(leftoversTake):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		_ = c.Close()
		return nil, nodes.Outage(err)
	}
	go c.watch()
	if e.ExactlyOnce {
		return deduplicator{s}, nil
	}
	return s, nil
}

type deduplicator struct{ *sink }

func (d deduplicator) Remembers() (messages int, window time.Duration) {
	return d.endpoint.Connection.Own.(*ConnectionSettings).DuplicateCache, 0
}

// prepare attaches to the fixed destination. The JMS brokers make a missing one themselves.
func (s *sink) prepare(ctx context.Context, to nodes.Destination) error {
	_, err := s.sender(ctx, to)
	if s.broker == rabbitMQ && refusedWith(err) == amqp.ErrCondNotFound && s.endpoint.Declare && to.Kind == nodes.Queue {
		if err = s.declareQueue(ctx, to.Name, true); err == nil {
			_, err = s.sender(ctx, to)
		}
	}
	return err
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	defer s.abortOn(ctx)()
	progress, finish := s.watchForBlock()
	defer finish()
	defer s.socket.hold()()
	f := &flight{sink: s, transfers: make([]transfer, 0, len(batch))}
	s.flights = append(slices.DeleteFunc(s.flights, (*flight).landed), f)
	for i := range batch {
		if err := s.send(ctx, f, &batch[i]); err != nil {
			f.abandon()
			return nil, cmp.Or(ctx.Err(), err)
		}
		progress()
	}
	return f.wait, nil
}

// send returns an error only if the sink is of no more use.
func (s *sink) send(ctx context.Context, f *flight, d *nodes.Delivery) error {
	to := s.endpoint.Kind().Named(d.Address.Name)
	if s.endpoint.Replies {
		var err error
		if to, err = nodes.ParseReplyTo(d.Address.Name, s.broker != rabbitMQ); err != nil {
			d.Fail(nodes.BadMessage(err))
			return nil
		}
	}
	encoded, err := s.broker.outgoing(s.buffer[:0], d.Message, to, d.UniqueID)
	if err != nil {
		d.Fail(nodes.BadMessage(err))
		return nil
	}
	if cap(encoded) <= maxFrameSize {
		s.buffer = encoded
	}

	sender, err := s.sender(ctx, to)
	if condition := refusedWith(err); condition != "" && !s.fixed {
		d.Fail(s.refusal(condition, err))
		return nil
	} else if err != nil {
		return err
	}
	if most := sender.MaxMessageSize(); most != 0 && uint64(len(encoded)) > most {
		d.Fail(nodes.BadMessage(fmt.Errorf("the message has %d bytes, and %s takes %d at most", len(encoded), s.broker, most)))
		return nil
	}
	receipt, err := sender.SendWithReceipt(ctx, verbatim(encoded), nil)
	if _, detached := errors.AsType[*amqp.LinkError](err); detached && !s.fixed {
		// The destination was deleted. A new link finds out whether it is back.
		if err = s.land(ctx); err == nil {
			delete(s.senders, to)
			d.Fail(nodes.Refusal(fmt.Errorf("%s was closed by the broker", to)))
		}
		return err
	} else if err != nil {
		return s.broken(err)
	}
	f.add(transfer{d, to, receipt})
	return nil
}

// sender returns the link to a destination, and attaches it if need be.
func (s *sink) sender(ctx context.Context, to nodes.Destination) (*amqp.Sender, error) {
	if sender := s.senders[to]; sender != nil {
		return sender, nil
	}
	if len(s.senders) >= maxLinks {
		if err := s.detachAll(ctx); err != nil {
			return nil, err
		}
	}
	// RabbitMQ may refuse by ending the session, which would leave earlier sends in doubt.
	if s.broker == rabbitMQ {
		if err := s.land(ctx); err != nil {
			return nil, err
		}
	}
	before := s.session.Load()
	sender, err := attach(ctx, s.client, func(session *amqp.Session) (*amqp.Sender, error) {
		return session.NewSender(ctx, s.broker.address(to), &amqp.SenderOptions{
			TargetCapabilities: capabilitiesOf(to),
			SettlementMode:     new(amqp.SenderSettleModeUnsettled),
		})
	})
	if s.session.Load() != before {
		clear(s.senders)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot send to %s: %w", to, err)
	}
	s.senders[to] = sender
	return sender, nil
}

// detachAll starts afresh, by ending the session: that takes one round trip, not one a link.
func (s *sink) detachAll(ctx context.Context) error {
	if err := s.land(ctx); err != nil {
		return err
	}
	clear(s.senders)
	if err := s.session.Load().Close(ctx); err != nil {
		return s.broken(err)
	}
	return s.broken(s.begin(ctx))
}

// land waits for the outcome of all that was sent, so that no link is in use.
func (s *sink) land(ctx context.Context) error {
	s.socket.flush()
	for _, f := range s.flights {
		if err := f.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// watchForBlock tells the engine when a Send makes no progress, which is how a
// broker that is short of memory or disk holds its senders back.
func (s *sink) watchForBlock() (progress, finish func()) {
	reported := make(chan struct{}, 1)
	timer := time.AfterFunc(blockedAfter, func() {
		s.link.Blocked("the broker takes no more messages; the destination may be full, or the broker short of memory or disk")
		reported <- struct{}{}
	})
	finish = func() {
		if !timer.Stop() {
			<-reported
			s.link.Blocked("")
		}
	}
	return func() {
		finish()
		timer.Reset(blockedAfter)
	}, finish
}
