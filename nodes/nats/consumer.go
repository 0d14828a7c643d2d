package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

// A consumer is the plan of a source on JetStream.
type consumer struct {
	nodes.Endpoint
	subject, name string
	ackWait       time.Duration
	retention     jetstream.RetentionPolicy
}

func (p consumer) open(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	c, err := dial(ctx, p.Connection, link, giveUp)
	if err != nil {
		return nil, err
	}
	var source nodes.Source
	err = c.ask(ctx, func(ctx context.Context) error {
		found, err := p.ensure(ctx, c)
		if err == nil {
			source, err = newPuller(c, found)
		}
		return err
	})
	if err != nil {
		c.close(func() {})
		return nil, nodes.Outage(err)
	}
	return source, nil
}

func (p consumer) ensure(ctx context.Context, c *client) (jetstream.Consumer, error) {
	stream, err := c.ensureStream(ctx, p.subject, p.Declare, p.retention)
	if err != nil {
		return nil, err
	}
	found, err := stream.Consumer(ctx, p.name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		found, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: p.name, FilterSubject: p.subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: p.ackWait,
			MaxAckPending: -1, // each source keeps to its own window
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the consumer %s: %w", p.name, err)
	}
	info := found.CachedInfo()
	if info.Config.AckPolicy != jetstream.AckExplicitPolicy || info.Config.HeadersOnly {
		return nil, fmt.Errorf("the consumer %s could lose messages; it must have explicit acknowledgements, and deliver bodies", p.name)
	}
	if info.Config.MaxDeliver > 0 {
		c.link.Notice("the consumer gives up on a message after max_deliver tries, and each crash or reconnect is one; set it to -1")
	}
	return found, nil
}

func (p consumer) remove(ctx context.Context) error {
	c, err := dial(ctx, p.Connection, nodes.Link{Lost: func(error) {}}, giveUp)
	if err != nil {
		return err
	}
	defer c.close(func() {})
	return c.ask(ctx, func(ctx context.Context) error {
		stream, err := c.findStream(ctx, p.subject)
		if err != nil {
			return err
		}
		return stream.DeleteConsumer(ctx, p.name)
	})
}
