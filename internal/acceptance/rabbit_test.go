package acceptance

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbroker"
)

// A rabbitClient is the far end on RabbitMQ. It does not outlast a restart.
type rabbitClient struct {
	t *testing.T
	*amqp091.Channel
}

func dialRabbit(t *testing.T, broker *testbroker.Broker) rabbitClient {
	t.Helper()
	connection, err := amqp091.Dial(broker.URL(testbroker.AMQP))
	testbroker.Must(t, err)
	t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := connection.Channel()
	testbroker.Must(t, err)
	testbroker.Must(t, channel.Confirm(false))
	return rabbitClient{t, channel}
}

func (c rabbitClient) declare(queue string, arguments amqp091.Table) string {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	testbroker.Must(c.t, err)
	return queue
}

func (c rabbitClient) publish(queue string, messages ...amqp091.Publishing) {
	c.t.Helper()
	var confirms []*amqp091.DeferredConfirmation
	for _, m := range messages {
		confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, m)
		testbroker.Must(c.t, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			c.t.Fatal("RabbitMQ did not confirm a message")
		}
	}
}

// publishNumbered sends persistent messages of about the given size, like JMSClient.SendNumbered.
func (c rabbitClient) publishNumbered(queue string, first, count, size int) {
	c.t.Helper()
	pad := strings.Repeat("x", size)
	for start := first; start < first+count; start += 500 {
		var batch []amqp091.Publishing
		for n := start; n < min(start+500, first+count); n++ {
			batch = append(batch, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, n, pad)})
		}
		c.publish(queue, batch...)
	}
}

// consume gives each message of a queue to take, until that returns true.
func (c rabbitClient) consume(queue string, take func(amqp091.Delivery) (done bool)) {
	c.t.Helper()
	const tag = "test"
	deliveries, err := c.Consume(queue, tag, true, false, false, false, nil)
	testbroker.Must(c.t, err)
	// Cancelled by a context, it could come between the frames of the next publish.
	defer func() { _ = c.Cancel(tag, false) }()
	for {
		select {
		case d, open := <-deliveries:
			if !open {
				c.t.Fatalf("RabbitMQ ended the consumer of %s", queue)
			}
			if take(d) {
				return
			}
		case <-time.After(2 * time.Minute):
			c.t.Fatalf("no more messages came to %s", queue)
		}
	}
}

func (c rabbitClient) receive(queue string) (d amqp091.Delivery) {
	c.t.Helper()
	testbroker.Eventually(c.t, "a message on "+queue, func() bool {
		var found bool
		var err error
		d, found, err = c.Get(queue, true)
		testbroker.Must(c.t, err)
		return found
	})
	return d
}

func numberOf(body []byte) int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(string(body[:min(len(body), 20)]), `{"n":`), ",")
	n, _ := strconv.Atoi(digits)
	return n
}

// An arrivals checks that numbers first come in order, from 1 with no gap.
type arrivals struct {
	t             *testing.T
	last, repeats int
}

func (a *arrivals) add(n int) {
	a.t.Helper()
	switch {
	case n == a.last+1:
		a.last = n
	case n >= 1 && n <= a.last:
		a.repeats++
	default:
		a.t.Fatalf("message %d came after %d", n, a.last)
	}
}
