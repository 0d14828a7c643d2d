package nats

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// A subscription is a source on a core subject, where nothing is acknowledged and
// the server never waits for a reader.
type subscription struct {
	*client
	sub *nats.Subscription
}

func openSubscription(ctx context.Context, connection *nodes.Connection, subject, group string, link nodes.Link) (nodes.Source, error) {
	c, err := dial(ctx, connection, link, giveUp)
	if err != nil {
		return nil, err
	}
	s := &subscription{client: c}
	if s.sub, err = c.conn.QueueSubscribeSync(subject, group); err == nil {
		err = errors.Join(s.sub.SetPendingLimits(nats.DefaultMaxChanLen, max(link.WindowBytes, int(c.conn.MaxPayload()))), c.ask(ctx, c.conn.FlushWithContext))
	}
	if err == nil {
		err = c.conn.LastError() // a denial comes before the answer to the flush
	}
	if err != nil {
		_ = s.Close()
		return nil, nodes.Outage(fmt.Errorf("cannot subscribe to %s: %w", subject, err))
	}
	return s, nil
}

func (s *subscription) ReplyTo() string { return topicPrefix + s.sub.Subject }

func (s *subscription) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	for len(batch) == 0 || len(batch) < cap(batch) && s.hasMore() {
		msg, err := s.sub.NextMsgWithContext(ctx)
		switch {
		case errors.Is(err, nats.ErrSlowConsumer):
			s.link.Notice("messages on a core subject came faster than the flow could take them, and were dropped; add `durable`")
		case err != nil && len(batch) > 0:
			return batch, nil
		case err != nil:
			return nil, s.life.Explain(err)
		default:
			var known message.Headers
			if msg.Reply != "" {
				known.ReplyTo = topicPrefix + msg.Reply
			}
			batch = append(batch, nodes.Received{Message: toMessage(msg, known)})
		}
	}
	return batch, nil
}

func (s *subscription) hasMore() bool {
	waiting, _, _ := s.sub.Pending()
	return waiting > 0
}

func (s *subscription) Ack(context.Context, []nodes.Ack) error { return nil }

func (s *subscription) Close() error {
	s.close(func() {})
	return nil
}
