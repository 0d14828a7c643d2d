package amqp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/nodes"
)

// A flight is a batch that awaits its confirms. The outbox's lock guards what it has heard.
type flight struct {
	sends      []send
	unanswered int
	landed     chan struct{}
}

type send struct {
	publication
	flight                    *flight
	delivery                  *nodes.Delivery
	returned, answered, taken bool
}

var errFull = nodes.Outage(errors.New("the broker did not take the message: a queue is full, or its node is down"))

func (s *sink) wait(ctx context.Context, f *flight) error {
	_, ended := nodes.During(ctx, s.life, f.landed)
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	var err error
	for i := range f.sends {
		switch p := &f.sends[i]; {
		case p.returned && s.target.queue.name != "":
			err = nodes.Outage(fmt.Errorf("%v no longer exists", p.route)) // the next sink declares it again
		case p.returned && s.target.fixed:
			p.delivery.Fail(nodes.Outage(p.unroutable()))
		case p.returned:
			p.delivery.Fail(nodes.Refusal(p.unroutable()))
		case p.taken:
			p.delivery.Confirm()
		case p.answered:
			p.delivery.Fail(errFull)
		}
	}
	if f.unanswered > 0 {
		return s.blame(f, ended)
	}
	return err
}

func (r route) unroutable() error {
	if r.exchange == "" {
		return fmt.Errorf("%v does not exist", r)
	}
	return fmt.Errorf("no queue is bound to %v", r)
}

// blame finds whose fault it was that the channel ended.
func (s *sink) blame(f *flight, err error) error {
	cause, _ := errors.AsType[*amqp091.Error](err)
	switch replyCode(err) {
	case amqp091.NotFound, amqp091.AccessRefused:
		// What a message computed may be all that is missing or forbidden. The engine then finds that message.
		if !s.target.computedExchange && (s.target.fixed || !strings.Contains(cause.Reason, "access to topic")) {
			return nodes.Outage(err)
		}
	case amqp091.PreconditionFailed:
		// The broker does not announce its max_message_size, but it does name the size that was too much.
		var size int
		if _, scanErr := fmt.Sscanf(cause.Reason, "PRECONDITION_FAILED - message size %d", &size); scanErr == nil {
			for i := range f.sends {
				if p := &f.sends[i]; len(p.body) >= size {
					p.delivery.Fail(nodes.Refusal(err))
				}
			}
		}
	}
	return err
}
