package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/Azure/go-amqp"

	"flowbridge/nodes"
	"flowbridge/nodes/amqp10/codec"
)

const selectorFilter = "apache.org:selector-filter:string"

// A subscription is what a source reads: a queue, a topic or a temporary queue.
type subscription struct {
	nodes.Endpoint
	from           nodes.Destination
	flow, clientID string
	// redelivers says that a broken connection's messages come again, so that the next must wait for them.
	redelivers bool
}

func (s *subscription) open(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	identity := link.Identity
	if !s.redelivers {
		identity = ""
	}
	// A subscription that is not shared admits one consumer by itself.
	sole := identity != "" && (s.clientID == "" || s.Durable == "" || s.Shared)
	c, err := dial(ctx, s.Connection, cmp.Or(s.clientID, identity), sole, link.Lost)
	if err != nil {
		return nil, err
	}
	receiver, err := s.attach(ctx, c, identity)
	if err != nil {
		_ = c.Close()
		return nil, nodes.Outage(fmt.Errorf("cannot read %s: %w", s.from, err))
	}
	go c.watch()
	c.socket.backlog.setLimit(link.WindowBytes)
	source := &source{client: c, receiver: receiver, from: s.from, credit: credit{window: link.Window, windowBytes: link.WindowBytes}}
	switch {
	case s.Browse:
		return newBrowser(source), nil
	case s.Temporary:
		source.from = c.broker.destinationAt(receiver.Address(), nodes.TemporaryQueue)
		return replyQueue{source}, nil
	}
	return source, nil
}

func (s *subscription) attach(ctx context.Context, c *client, identity string) (*amqp.Receiver, error) {
	if err := s.check(c); err != nil {
		return nil, err
	}
	if c.broker == rabbitMQ {
		return s.attachToRabbit(ctx, c, identity)
	}
	receiver, err := c.receiver(ctx, c.broker.address(s.from), s.options())
	// A broker answers with the filters that it will apply.
	if err == nil && s.Selector != "" && receiver.LinkSourceFilterValue(selectorFilter) == nil {
		return nil, errors.New("the broker does not apply selectors; use a `filter` step")
	}
	return receiver, err
}

// check refuses what the broker would accept and then not do.
func (s *subscription) check(c *client) error {
	switch {
	case s.Selector != "" && c.broker == rabbitMQ:
		return errors.New("RabbitMQ's queues have no selectors; use a `filter` step")
	case s.Browse && c.broker != artemis && c.broker != activeMQ:
		return fmt.Errorf("%s is not known to browse without consuming, as Artemis and ActiveMQ Classic do", c.broker)
	case s.Shared && c.broker != rabbitMQ && !slices.Contains(c.socket.offered, any(codec.Symbol("SHARED-SUBS"))):
		return fmt.Errorf("%s has no shared subscriptions; remove `shared`, or read a queue", c.broker)
	}
	return nil
}

func (s *subscription) options() *amqp.ReceiverOptions {
	options := &amqp.ReceiverOptions{
		Name:               s.Durable,
		DynamicAddress:     s.Temporary,
		SourceCapabilities: capabilitiesOf(s.from),
		SourceExpiryPolicy: amqp.ExpiryPolicyLinkDetach,
	}
	if s.Selector != "" {
		options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(s.Selector)}
	}
	if s.Browse || s.from.Kind == nodes.Topic {
		options.SourceDistributionMode = amqp.SourceDistributionModeCopy
	}
	if s.Durable != "" {
		options.SourceDurability, options.SourceExpiryPolicy = amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	if s.Shared {
		// The subscription's name ends at the bar.
		options.Name = cmp.Or(s.Durable, s.flow) + "|flowbridge"
		options.SourceCapabilities = append(options.SourceCapabilities, "shared")
		if s.clientID == "" { // whatever the connection's container id is
			options.SourceCapabilities = append(options.SourceCapabilities, "global")
		}
	}
	return options
}

func (c *client) receiver(ctx context.Context, address string, options *amqp.ReceiverOptions) (*amqp.Receiver, error) {
	options.Credit = -1 // the source hands it out
	return attach(ctx, c, func(session *amqp.Session) (*amqp.Receiver, error) {
		return session.NewReceiver(ctx, address, options)
	})
}

func (s *subscription) unsubscribe(ctx context.Context) error {
	c, err := dial(ctx, s.Connection, s.clientID, false, nil)
	if err != nil {
		return err
	}
	defer c.Close()
	if c.broker == rabbitMQ {
		return c.unsubscribeFromRabbit(ctx, s.rabbitQueue())
	}
	receiver, err := s.attach(ctx, c, "")
	if err != nil {
		return err
	}
	return explain(receiver.Close(ctx))
}
