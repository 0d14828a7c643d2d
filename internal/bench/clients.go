package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbroker"
)

// chunk is how many messages a client has under way while it fills or drains.
const chunk = 2000

type rabbitClient struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	queue   string
}

func newRabbitClient(broker *testbroker.Broker, queue string) (_ *rabbitClient, err error) {
	c := &rabbitClient{queue: queue}
	if c.conn, err = amqp.Dial(broker.URL(amqp091)); err != nil {
		return nil, err
	}
	if c.channel, err = c.conn.Channel(); err != nil {
		return nil, err
	}
	return c, c.channel.Confirm(false)
}

func (c *rabbitClient) on(queue string) client { return &rabbitClient{c.conn, c.channel, queue} }

func (c *rabbitClient) renew(quorum bool) error {
	if _, err := c.channel.QueueDelete(c.queue, false, false, false); err != nil {
		return err
	}
	return c.declare(quorum)
}

func (c *rabbitClient) declare(quorum bool) error {
	kind := amqp.QueueTypeClassic
	if quorum {
		kind = amqp.QueueTypeQuorum
	}
	_, err := c.channel.QueueDeclare(c.queue, true, false, false, false, amqp.Table{amqp.QueueTypeArg: kind})
	return err
}

func (c *rabbitClient) send(t *tally, n int) (*amqp.DeferredConfirmation, error) {
	return c.channel.PublishWithDeferredConfirm("", c.queue, false, false, amqp.Publishing{
		ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(n), Body: t.body(n),
	})
}

func (c *rabbitClient) fill(t *tally) error {
	for n := range t.count() {
		confirm, err := c.send(t, n)
		if err != nil {
			return err
		}
		if (n%chunk == 0 || n == t.count()-1) && !confirm.Wait() {
			return errors.New("the broker refused a message")
		}
	}
	return nil
}

func (c *rabbitClient) state() (amqp.Queue, error) {
	return c.channel.QueueDeclarePassive(c.queue, true, false, false, false, nil)
}

func (c *rabbitClient) depth() (int, error) {
	state, err := c.state()
	return state.Messages, err
}

// A subscription takes a queue's messages until it is closed.
type subscription struct {
	*amqp.Channel
	deliveries <-chan amqp.Delivery
}

func (c *rabbitClient) subscribe() (s subscription, err error) {
	if s.Channel, err = c.conn.Channel(); err == nil {
		s.deliveries, err = s.Consume(c.queue, "", true, false, false, false, nil)
	}
	return s, err
}

// next ticks off the next message.
func (s subscription) next(t *tally) (amqp.Delivery, error) {
	select {
	case d, open := <-s.deliveries:
		if !open {
			return d, amqp.ErrClosed
		}
		return d, t.tick(d.Body, d.DeliveryMode == amqp.Persistent)
	case <-time.After(stallLimit):
		return amqp.Delivery{}, fmt.Errorf("no message came for %v", stallLimit)
	}
}

func (c *rabbitClient) drain(t *tally) error {
	s, err := c.subscribe()
	if err != nil {
		return err
	}
	defer s.Close()
	for i := 0; i < t.count() && err == nil; i++ {
		_, err = s.next(t)
	}
	return err
}

// jmsClient is the broker's own Java client.
type jmsClient struct {
	jms    *testbroker.JMSClient
	broker *testbroker.Broker
	queue  string
}

func (c jmsClient) on(queue string) client { return jmsClient{c.jms, c.broker, queue} }

// renew has nothing to do: these brokers make a queue on first use, and each run ends with both queues empty.
func (jmsClient) renew(bool) error { return nil }

func (c jmsClient) fill(t *tally) error {
	c.jms.SendNumbered(testbroker.Queue(c.queue), 0, t.count(), t.size)
	return nil
}

func (c jmsClient) depth() (int, error) {
	ready, _, err := c.broker.QueueCounts(c.queue)
	return ready, err
}

func (c jmsClient) drain(t *tally) error {
	consumer := c.jms.Subscribe(testbroker.Queue(c.queue), testbroker.Subscription{})
	defer consumer.Close()
	for left := t.count(); left > 0; left -= chunk {
		for _, m := range consumer.ReceiveN(min(left, chunk)) {
			if err := t.tick(fmt.Appendf(nil, "%s", m.Body), !m.NonPersistent); err != nil { // text or bytes
				return err
			}
		}
	}
	return nil
}
