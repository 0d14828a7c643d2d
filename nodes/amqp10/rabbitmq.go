package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

// fenceOnRabbit claims the identity as an exclusive queue, since RabbitMQ lets any number of connections have one container id.
func (s *subscription) fenceOnRabbit(ctx context.Context, c *client, identity string) error {
	had, err := rabbitrules.Claim{
		Identity: identity, Heartbeat: c.rabbitHeartbeat(),
		Consumers: func() (int, error) { return c.consumers(ctx, s.rabbitQueue()) },
		Look:      func(ctx context.Context) { _, _ = c.consumers(ctx, identity) },
		Bounces:   func() bool { return c.bounces(ctx, identity) },
		Declare: func() (bool, error) {
			if !s.Declare {
				return false, nil
			}
			return c.claim(ctx, identity)
		},
	}.Take(ctx)
	if err == nil && !had {
		c.unclaimed = identity
	}
	return err
}

func (c *client) claim(ctx context.Context, identity string) (bool, error) {
	switch err := c.declarePrivateQueue(ctx, identity); {
	case err == nil:
		return true, nil
	case strings.Contains(err.Error(), "cannot obtain exclusive access"):
		return false, nodes.ErrIdentityInUse
	case refusedWith(err) != amqp.ErrCondUnauthorizedAccess && refusedWith(err) != statusForbidden:
		return false, err
	}
	return false, nil
}

func (c *client) bounces(ctx context.Context, queue string) bool {
	ctx, cancel := context.WithTimeout(ctx, rabbitrules.AnswerTime)
	defer cancel()
	session, err := c.conn.NewSession(ctx, nil) // a refusal may end it
	if err != nil {
		return false
	}
	defer session.Close(ctx)
	sender, err := session.NewSender(ctx, rabbitQueues+pathEscape(queue), nil)
	if err != nil {
		return false
	}
	receipt, err := sender.SendWithReceipt(ctx, amqp.NewMessage([]byte{}), nil)
	if err != nil {
		return false
	}
	outcome, _ := receipt.Wait(ctx)
	_, rejected := outcome.(*amqp.StateRejected)
	return rejected
}

// rabbitHeartbeat is twice what RabbitMQ asks for.
func (c *client) rabbitHeartbeat() time.Duration { return cmp.Or(2*c.socket.idleTimeout, time.Minute) }

// noteStranded takes the error with which the session failed to end.
func (c *client) noteStranded(err error) {
	if _, brokerEndedIt := errors.AsType[*amqp.Error](err); !brokerEndedIt {
		rabbitrules.Stranded(c.unclaimed, c.rabbitHeartbeat())
	}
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
