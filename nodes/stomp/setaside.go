package stomp

import (
	"context"
	"errors"
	"fmt"

	"flowbridge/internal/message"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

const (
	emptyOnActiveMQ = "ActiveMQ sent a frame with no usable body, which may be a stream or object message, or a map on a topic. " +
		"It was not delivered: the broker moves a persistent one to its dead-letter queue; others stay in their queue or durable subscription, " +
		"and hold part of the source's window. Use a jms or amqp10:// connection, or set stomp.inline_maps or stomp.accept_empty"
	emptyOnArtemis = "Artemis sent a frame with no usable body, which may be a map, stream or object message. " +
		"It was not delivered, and stays on the broker. Use a jms or amqp10:// connection, or set stomp.accept_empty"
)

var errAckSingly = errors.New("connecting again, to acknowledge each message by itself and leave one with the broker")

var tooLarge = fmt.Sprintf("a message is larger than %d MiB, and was left to the broker; take it away there", message.MaxSize>>20)

// reasonToSetAside says why a frame does not hold its whole message, if it may not.
func (s *source) reasonToSetAside(f *stompclient.Frame) string {
	switch body := s.bodyOf(f); {
	case f.Oversize:
		return tooLarge
	case s.sub.Browse, body != hiddenBody && (body != emptyBody || s.sub.AcceptEmpty):
		return ""
	case s.dialect == artemis:
		return emptyOnArtemis
	}
	return emptyOnActiveMQ
}

// mayNack is true where a NACK keeps a message out of the way, or waiting would not save it.
func (s *source) mayNack(f *stompclient.Frame) bool {
	return s.dialect == activeMQ && !s.sub.Browse && (f.Get("persistent") == "true" || !s.sub.redelivers)
}

// setAside leaves a message with the broker, which alone has all of it. It cannot just
// stay unacknowledged where the next ACK would cover it.
func (s *source) setAside(ctx context.Context, f *stompclient.Frame, advice string) error {
	if s.dialect == activeMQ && s.cumulative && !s.mayNack(f) {
		s.sub.acksSingly.Store(true)
		return s.failOnceAcked(ctx, errAckSingly)
	}
	s.link.Notice(advice)
	switch {
	case s.dialect == plain:
		return nodes.Outage(errors.New(advice))
	case !s.mayNack(f):
		return nil
	}
	b := s.NewBatch()
	if err := s.addAck(b, "NACK", s.ackID(f), false); err != nil {
		return err
	}
	return b.Write(s.life)
}
