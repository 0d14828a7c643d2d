package amqp

import (
	"fmt"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

type queue struct {
	name      string
	declare   bool
	arguments amqp091.Table
}

type exchange struct {
	name string
	kind string // empty if it is not to be declared
}

type binding struct {
	exchange
	key       string
	arguments amqp091.Table
}

func topicExchange(c *nodes.Connection) exchange {
	return exchange{name: c.Own.(*ConnectionSettings).TopicExchange}
}

// missing interprets a passive declaration. What we may not look at is taken to exist: using it will tell.
func (c *connection) missing(look func(*amqp091.Channel) error) (bool, error) {
	err := c.ask(look)
	switch replyCode(err) {
	case amqp091.NotFound:
		return true, nil
	case amqp091.AccessRefused, amqp091.ResourceLocked:
		return false, nil
	}
	return false, err
}

// ensureQueue looks before it declares, because declaring a queue that exists with other arguments fails.
func (c *connection) ensureQueue(q queue) error {
	missing, err := c.missing(func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclarePassive(q.name, true, false, false, false, nil)
		return err
	})
	switch {
	case !missing:
		return err
	case !q.declare:
		return fmt.Errorf("queue %s does not exist; create it, or remove `declare: false`", q.name)
	}
	if err := c.declareQueue(q); err != nil {
		return fmt.Errorf("cannot declare queue %s: %w", q.name, rabbitrules.ExplainQueueLimit(err))
	}
	return nil
}

func (c *connection) declareQueue(q queue) error {
	return c.ask(func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclare(q.name, true, false, false, false, q.arguments)
		return err
	})
}

// outlastsConsumers tells whether a queue is known not to be auto-delete. Only declaring it again can
// show that: the broker names the first difference, and looks at the flags before the `x-` arguments.
func (c *connection) outlastsConsumers(q queue) bool {
	if !q.declare {
		return false
	}
	err := c.declareQueue(q)
	return err == nil || replyCode(err) == amqp091.PreconditionFailed && strings.Contains(err.Error(), "inequivalent arg 'x-")
}

func (c *connection) exchangeMissing(name string) (bool, error) {
	return c.missing(func(channel *amqp091.Channel) error {
		return channel.ExchangeDeclarePassive(name, amqp091.ExchangeDirect, true, false, false, false, nil)
	})
}

func (c *connection) ensureExchange(e exchange) error {
	missing, err := c.exchangeMissing(e.name)
	switch {
	case !missing:
		return err
	case e.kind == "":
		return fmt.Errorf("exchange %s does not exist; create it, or give its `exchange_type` to have it declared", e.name)
	}
	err = c.ask(func(channel *amqp091.Channel) error {
		return channel.ExchangeDeclare(e.name, e.kind, true, false, false, false, nil)
	})
	if err != nil {
		return fmt.Errorf("cannot declare exchange %s: %w", e.name, err)
	}
	return nil
}

func (c *connection) bind(queue string, b binding) error {
	if err := c.ensureExchange(b.exchange); err != nil {
		return err
	}
	err := c.ask(func(channel *amqp091.Channel) error {
		return channel.QueueBind(queue, b.key, b.name, false, b.arguments)
	})
	if err != nil {
		return fmt.Errorf("cannot bind queue %s to exchange %s: %w", queue, b.name, err)
	}
	return nil
}
