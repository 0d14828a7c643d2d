package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/google/uuid"

	"flowbridge/internal/message"
	"flowbridge/internal/rabbitrules"
	"flowbridge/nodes"
)

// RabbitMQ 4's addresses. A topic is a routing key of the exchange that its STOMP
// and MQTT plugins use.
const (
	rabbitTopicExchange = "amq.topic"
	rabbitTopics        = rabbitExchanges + rabbitTopicExchange + "/"
	rabbitQueues        = "/queues/"
	rabbitExchanges     = "/exchanges/"
)

// rabbitTypeAnnotation is where RabbitMQ keeps AMQP 0-9-1's type.
const rabbitTypeAnnotation = "x-basic-type"

// readRabbitAnnotation is false for an annotation that RabbitMQ did not make.
func readRabbitAnnotation(m *message.Message, name string, value any) bool {
	text, _ := value.(string)
	switch {
	case name == "x-routing-key":
		m.Headers.Key = text
	case name == rabbitTypeAnnotation && (m.Headers.Type == "" || m.Headers.Type == text):
		m.Headers.Type = text
	case name == "x-exchange", name == "x-cc", strings.HasPrefix(name, "x-basic-"):
		m.Vendor = append(m.Vendor, message.Property{Name: name, Value: value})
	default:
		return false
	}
	return true
}

// attachToRabbit reads a queue, since RabbitMQ has nothing else to read.
func (s *subscription) attachToRabbit(ctx context.Context, c *client, identity string) (*amqp.Receiver, error) {
	name := s.rabbitQueue()
	read := func() (*amqp.Receiver, error) {
		return c.receiver(ctx, c.broker.address(nodes.Queue.Named(name)), &amqp.ReceiverOptions{})
	}
	if s.Shared && s.Durable == "" {
		return nil, errors.New("on RabbitMQ a shared subscription is a durable queue; add `durable: NAME`")
	}
	if name == "" {
		name = "flowbridge." + uuid.NewString()
		err := c.declarePrivateQueue(ctx, name)
		if err == nil && s.from.Kind == nodes.Topic {
			err = c.bind(ctx, rabbitTopicExchange, s.from.Name, "queue", name)
		}
		if err != nil {
			return nil, err
		}
		return read()
	}

	readFenced := func() (*amqp.Receiver, error) {
		if identity != "" {
			if err := s.fenceOnRabbit(ctx, c, identity); err != nil {
				return nil, err
			}
		}
		return read()
	}
	receiver, err := readFenced()
	if refusedWith(err) == amqp.ErrCondNotFound && s.Declare {
		c.deletePrivateQueue(ctx) // the claim may hold the last place under the broker's limit of queues
		if err = c.declareQueue(ctx, name, true); err == nil {
			receiver, err = readFenced()
		}
	}
	if err == nil && s.Durable != "" && s.Declare {
		err = c.bindDurably(ctx, name, s.from.Name)
	}
	return receiver, err
}

// rabbitQueue names the queue to read, unless that is a private one.
func (s *subscription) rabbitQueue() string {
	switch {
	case s.Durable != "":
		return cmp.Or(s.clientID, s.Durable)
	case s.from.Kind == nodes.Queue:
		return s.from.Name
	}
	return ""
}

func (c *client) bindDurably(ctx context.Context, queue, topic string) error {
	fanout := rabbitrules.Fanout(queue)
	declare := func() error {
		_, err := c.manage(ctx, "PUT", rabbitExchanges+pathEscape(fanout), map[string]any{
			"type": "fanout", "durable": true, "internal": true, "arguments": rabbitrules.FanoutArguments(queue, rabbitTopicExchange, topic),
		})
		return err
	}
	err := declare()
	if refusedWith(err) == statusConflict {
		if err = c.deleteExchange(ctx, fanout); err == nil {
			err = declare()
		}
	}
	if err == nil {
		err = c.bind(ctx, fanout, "", "queue", queue)
	}
	if err == nil {
		err = c.bind(ctx, rabbitTopicExchange, topic, "exchange", fanout)
	}
	if err != nil {
		return fmt.Errorf("cannot subscribe queue %s: %w", queue, err)
	}
	return nil
}

func (c *client) unsubscribeFromRabbit(ctx context.Context, queue string) error {
	switch count, err := c.consumers(ctx, queue); {
	case err != nil:
		return err
	case count > 0:
		return fmt.Errorf("subscription %s is in use; stop or pause what reads it", queue)
	}
	if err := c.deleteExchange(ctx, rabbitrules.Fanout(queue)); err != nil {
		return err
	}
	return c.deleteQueue(ctx, queue)
}
