package amqp

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

// A subscription is what a source reads: a queue, and what is bound to it.
type subscription struct {
	connection *nodes.Connection
	// queue has no name if it is private, and lasts only as long as the connection.
	queue    queue
	topic    string
	bindings []binding
	alone    atomic.Bool
}

// declare sets the subscription up, and returns the name of its queue.
func (s *subscription) declare(c *client) (name string, err error) {
	if name = s.queue.name; name == "" {
		name, err = s.declarePrivate(c)
	} else if err = c.conn.ensureQueue(s.queue); err == nil && s.topic != "" && s.queue.declare {
		err = s.bindDurably(c.conn)
	}
	for _, b := range s.bindings {
		if err == nil {
			err = c.conn.bind(name, b)
		}
	}
	return name, err
}

func (s *subscription) declarePrivate(c *client) (string, error) {
	private, err := c.channel.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return "", fmt.Errorf("cannot declare a private queue: %w", explain(err))
	}
	c.privateQueue = private.Name
	if s.topic != "" {
		err = c.conn.bind(private.Name, binding{exchange: topicExchange(s.connection), key: s.topic})
	}
	return private.Name, err
}

// bindDurably binds the queue to its topic, and to none that it had before.
func (s *subscription) bindDurably(c *connection) error {
	name, topics := s.queue.name, topicExchange(s.connection)
	if err := c.ensureExchange(topics); err != nil {
		return err
	}
	mark := rabbitrules.FanoutArguments(name, topics.name, s.topic)
	declare := func(channel *amqp091.Channel) error {
		if err := channel.ExchangeDeclare(s.fanout(), amqp091.ExchangeFanout, true, false, true, false, mark); err != nil {
			return err
		}
		if err := channel.QueueBind(name, "", s.fanout(), false, nil); err != nil {
			return err
		}
		return channel.ExchangeBind(s.fanout(), s.topic, topics.name, false, nil)
	}
	err := c.ask(declare)
	if replyCode(err) == amqp091.PreconditionFailed {
		if err = c.ask(s.deleteFanout); err == nil {
			err = c.ask(declare)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot subscribe queue %s to topic %s: %w", name, s.topic, err)
	}
	return nil
}

func (s *subscription) fanout() string { return rabbitrules.Fanout(s.queue.name) }

func (s *subscription) deleteFanout(channel *amqp091.Channel) error {
	return channel.ExchangeDelete(s.fanout(), false, false)
}

func (s *subscription) unsubscribe(ctx context.Context) error {
	c := client{alone: &s.alone}
	err := c.join(ctx, &consuming, s.connection, nodes.Link{Lost: func(error) {}}, newInbox(0), func() error {
		// RabbitMQ cannot make the deletion of a quorum queue depend on its having no consumer, so we look first.
		state, err := c.channel.QueueDeclarePassive(s.queue.name, true, false, false, false, nil)
		switch {
		case replyCode(err) == amqp091.NotFound:
			return fmt.Errorf("there is no subscription %s", s.queue.name)
		case err != nil:
			return explain(err)
		case state.Consumers > 0:
			return fmt.Errorf("subscription %s is in use; stop or pause what reads it", s.queue.name)
		}
		if err = s.deleteFanout(c.channel); err == nil {
			_, err = c.channel.QueueDelete(s.queue.name, false, false, false)
		}
		return explain(err)
	})
	if err != nil {
		return err
	}
	return c.Close()
}
