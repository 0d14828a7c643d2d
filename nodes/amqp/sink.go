package amqp

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"slices"

	"flowbridge/nodes"
)

const (
	// maxKnownExchanges bounds what messages can make a sink remember.
	maxKnownExchanges = 1024
	// RabbitMQ stops reading a whole connection once one of its channels has used up a credit of 400 messages, which
	// is renewed 200 at a time and not while a queue is behind. A sink that shares must never get that far ahead.
	sharedWindow = 200
	// typicalHeader sizes the buffer for a batch's headers.
	typicalHeader = 96
)

type sink struct {
	client
	outbox         *outbox
	target         *target
	knownExchanges map[string]bool
}

func openSink(ctx context.Context, t *target, link nodes.Link) (nodes.Sink, error) {
	s := &sink{client: client{alone: &t.alone}, outbox: newOutbox(), target: t, knownExchanges: map[string]bool{}}
	err := s.join(ctx, &publishing, t.connection, link, s.outbox, func() error {
		if err := t.declare(s.conn); err != nil {
			return err
		}
		return explain(s.channel.Confirm(false))
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	f, err := s.prepare(ctx, batch)
	if err != nil || len(f.sends) == 0 {
		return nil, err
	}
	window := math.MaxInt
	if s.seat.Shared {
		window = sharedWindow
	}
	for sends := range slices.Chunk(f.sends, window/2) {
		for !s.outbox.add(sends, window) {
			if _, err := nodes.During(ctx, s.life, s.outbox.room); err != nil {
				return nil, s.wait(ctx, f)
			}
		}
		s.conn.intake.send(func(w *bufio.Writer) { s.write(w, sends) })
	}
	return func(ctx context.Context) error { return s.wait(ctx, f) }, nil
}

// prepare converts the batch, and fails the messages that cannot be sent.
func (s *sink) prepare(ctx context.Context, batch []nodes.Delivery) (f *flight, err error) {
	f = &flight{sends: make([]send, 0, len(batch)), landed: make(chan struct{})}
	headers := encoder{bytes: make([]byte, 0, len(batch)*typicalHeader)}
	for i := range batch {
		next := send{delivery: &batch[i], flight: f}
		if next.route, err = s.target.route(batch[i].Address); err == nil {
			err = next.encode(&headers, batch[i].Message, s.conn.login, s.conn.maxPayload())
		}
		if err != nil {
			batch[i].Fail(nodes.BadMessage(err))
			continue
		}
		switch missing, err := s.computedExchangeMissing(ctx, next.exchange); {
		case err != nil:
			return nil, err
		case missing:
			batch[i].Fail(nodes.Refusal(fmt.Errorf("exchange %s does not exist", next.exchange)))
		default:
			f.sends = append(f.sends, next)
		}
	}
	f.unanswered = len(f.sends)
	return f, nil
}

// computedExchangeMissing asks first, since publishing to a missing exchange would close the channel on every message in flight.
func (s *sink) computedExchangeMissing(ctx context.Context, name string) (bool, error) {
	if !s.target.computedExchange || s.knownExchanges[name] {
		return false, nil
	}
	var missing bool
	err := s.request(ctx, func() (err error) {
		missing, err = s.conn.exchangeMissing(name)
		return err
	})
	if err != nil {
		return false, err
	}
	if len(s.knownExchanges) == maxKnownExchanges {
		clear(s.knownExchanges)
	}
	s.knownExchanges[name] = !missing
	return missing, nil
}

// write runs in the socket's turn. Both ends' closes are written in later turns than they are noted in, so no frame
// follows one.
func (s *sink) write(w *bufio.Writer, sends []send) {
	var scratch encoder
	for i := 0; i < len(sends) && s.life.Err() == nil && !s.channel.IsClosed(); i++ {
		sends[i].write(w, &scratch, s.number, s.conn.maxPayload())
	}
}
