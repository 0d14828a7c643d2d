package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

var (
	errOutgrown    = nodes.Outage(errors.New("the backlog is too large for a shared connection; moving to one of its own"))
	errCannotShare = errors.New("the queue might not outlast a move off a shared connection")
)

type source struct {
	client
	subscription *subscription
	inbox        *inbox
	queue        string
	prefetch     int
	// unclaimed is an identity that the source has, and could not claim.
	unclaimed string
	consuming atomic.Bool
	examined  bool // the first message has been checked by refuseStream
}

func (s *subscription) open(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	src := &source{subscription: s, inbox: newInbox(cmp.Or(link.WindowBytes, math.MaxInt)), prefetch: min(link.Window, math.MaxUint16)}
	// What overflows a private queue's inbox would be lost with the queue.
	link.Alone = link.Alone || s.queue.name == ""
	src.alone = &s.alone
	err := src.join(ctx, &consuming, s.connection, link, src.inbox, func() (err error) {
		if !src.seat.Shared {
			src.inbox.change(func() { src.inbox.closed = src.conn.intake.closed })
		}
		if src.queue, err = s.declare(&src.client); err != nil {
			return err
		}
		if src.seat.Shared && !src.conn.outlastsConsumers(s.queue) {
			return errCannotShare
		}
		if link.Identity != "" && s.queue.name != "" {
			if err = src.fence(ctx, link.Identity); err != nil {
				return err
			}
		}
		return explain(src.channel.Qos(src.prefetch, 0, false))
	})
	if errors.Is(err, errCannotShare) {
		link.Alone = true
		return s.open(ctx, link)
	} else if err != nil {
		return nil, err
	}
	return src, nil
}

func (s *source) state() (amqp091.Queue, error) {
	state, err := s.channel.QueueDeclarePassive(s.queue, true, false, false, false, nil)
	return state, explain(err)
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	if !s.consuming.Swap(true) && s.use(s.consume) != nil {
		return nil, s.failure(ctx)
	}
	deliveries, spent := s.inbox.take(cap(batch))
	for ; len(deliveries) == 0; deliveries, spent = s.inbox.take(cap(batch)) {
		if err := s.life.Cause(); err != nil {
			return nil, err
		}
		if spent {
			s.alone.Store(true)
			return nil, errOutgrown
		}
		if _, err := nodes.During(ctx, s.life, s.inbox.ready); err != nil {
			return nil, err
		}
	}
	for i := range deliveries {
		received, tag := s.read(deliveries[i])
		if tag == 0 { // to acknowledge that would be to acknowledge everything
			return nil, errMalformedFrame
		}
		batch = append(batch, received)
	}
	clear(deliveries)
	if !s.examined {
		s.examined = true
		if err := s.refuseStream(batch[0].Message); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// consume does not wait for the answer, which leaves nothing for a context to cut short. A refusal closes the channel.
func (s *source) consume() error {
	const noWait = true
	_, err := s.channel.Consume(s.queue, "flowbridge", false, false, false, noWait, nil)
	return err
}

// refuseStream ends a source on a stream, which would skip whatever arrives while the flow is not connected.
// A header gives a stream away, but any message may carry it. So the broker is asked for a consumer that no type of
// queue allows, and its reason tells: only a stream takes an offset, and then goes on to miss the prefetch.
func (s *source) refuseStream(first *message.Message) error {
	const offset = "x-stream-offset"
	if _, suspect := first.Properties.Get(offset); !suspect {
		return nil
	}
	err := s.requestPastInbox(s.life, func() error {
		return s.conn.ask(func(channel *amqp091.Channel) error {
			_, err := channel.Consume(s.queue, "", false, false, false, false, amqp091.Table{offset: "next"})
			return err
		})
	})
	if replyCode(err) == amqp091.PreconditionFailed && strings.Contains(err.Error(), "prefetch count") {
		return nodes.Outage(fmt.Errorf("%s is a stream, which keeps no place for its readers; bind a quorum queue beside it, and read that", s.queue))
	}
	return nil
}

func (s *source) read(delivery content) (_ nodes.Received, tag uint64) {
	// The receipt points into the message's allocation, and so needs none.
	r := new(struct {
		message.Message
		tag uint64
	})
	var err error
	r.tag, err = readDelivery(&r.Message, delivery, s.queue, s.subscription.topic != "")
	return nodes.Received{Message: &r.Message, Receipt: &r.tag, Err: err}, r.tag
}

func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	defer s.inbox.acknowledged(len(acks))
	// One cumulative acknowledgement stands for the last Prefix and all before it.
	for i := len(acks) - 1; i > 0; i-- {
		if acks[i].Prefix {
			acks = acks[i:]
			break
		}
	}
	err := s.use(func() error {
		for _, ack := range acks {
			if err := s.channel.Ack(*ack.Receipt.(*uint64), ack.Prefix); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return s.failure(ctx)
	}
	return nil
}

// Sync makes a request that changes nothing. A channel answers in order, so the acknowledgements came before it.
func (s *source) Sync(ctx context.Context) error {
	if s.requestPastInbox(ctx, func() error { return s.channel.Qos(s.prefetch, 0, false) }) != nil {
		return s.failure(ctx)
	}
	return nil
}

// requestPastInbox reads on until the answer comes, even if the context ends first: the call holds up all others.
func (s *source) requestPastInbox(ctx context.Context, call func() error) error {
	return s.request(ctx, func() error { return s.inbox.answering(call) })
}

func (s *source) Waiting(ctx context.Context) (int, error) {
	var state amqp091.Queue
	err := s.request(ctx, func() (err error) {
		state, err = s.state()
		return err
	})
	if err != nil {
		return 0, err
	}
	return state.Messages, nil
}

func (s *source) ReplyTo() string { return s.queue }

func (s *source) Close() error {
	s.inbox.drop()
	err := s.client.Close()
	if s.unclaimed != "" && s.consuming.Swap(false) && !s.parted {
		rabbitrules.Stranded(s.unclaimed, s.subscription.connection, s.conn.Config.Heartbeat)
	}
	return err
}
