package chaos

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbroker"
)

const (
	bodySize = 200
	// readAhead is how many messages a reader asks for at once.
	readAhead = 2000
)

// An end is a kind of broker, and how flowbridge reaches it.
type end struct {
	kind     testbroker.Kind
	protocol testbroker.Protocol
}

var (
	rabbitMQ    = end{testbroker.RabbitMQ, testbroker.AMQP}
	activeMQ5   = end{testbroker.ActiveMQ5, testbroker.STOMP}
	activeMQ6   = end{testbroker.ActiveMQ6, testbroker.STOMP}
	activeMQJMS = end{testbroker.ActiveMQ6, testbroker.JMS}
	artemis     = end{testbroker.Artemis, testbroker.AMQP10}
)

// A server is a running end.
type server struct {
	*testbroker.Broker
	protocol testbroker.Protocol
}

func (e end) launch(t *testing.T) server {
	t.Helper()
	return server{testbroker.Private(t, e.kind, testbroker.Options{FullSpeed: *full}), e.protocol}
}

// connection gives the settings of a flow's connection that reaches the server at addr.
func (s server) connection(t *testing.T, addr string) string {
	login := fmt.Sprintf("username: %s, password: %s", testbroker.User, testbroker.Password)
	switch s.protocol {
	case testbroker.JMS:
		provider := s.Provider(t)
		return fmt.Sprintf(`{%s, jms: {jars: [%s], factory: {class: %s, properties: {brokerURL: "tcp://%s"}}}}`,
			login, strings.Join(provider.Jars, ", "), provider.Factory, addr)
	case testbroker.STOMP:
		return fmt.Sprintf(`{%s, url: "stomp://%s", stomp: {dialect: activemq}}`, login, addr)
	default:
		return fmt.Sprintf(`{%s, url: "%s://%s"}`, login, s.protocol, addr)
	}
}

// A queue is filled and read by a client that shares no code with flowbridge's connector: the
// broker's own JMS client, or the stock one for RabbitMQ. No fault overlaps either, so every
// loss and repeat is the bridge's.
type queue struct {
	server
	name string
}

func (s server) newQueue(t *testing.T) queue { return queue{server: s, name: testbroker.Name(t)} }

// source gives the settings of a source on the queue.
func (q queue) source(delivery string) string {
	settings := "queue: " + q.name
	if q.protocol != testbroker.STOMP && q.protocol != testbroker.JMS && delivery == exactlyOnce {
		settings += ", unique_id: body.n"
	}
	return settings
}

// fill sends persistent messages numbered from 1, and returns once the broker has them.
func (q queue) fill(t *testing.T, count int) {
	t.Helper()
	if q.Kind != testbroker.RabbitMQ {
		q.JMS(t).SendNumbered(testbroker.Queue(q.name), 1, count, bodySize)
		return
	}
	channel, hangUp := q.dialRabbit(t)
	defer hangUp()
	testbroker.Must(t, channel.Confirm(false))
	pad := strings.Repeat("x", bodySize-len(`{"n":100000,"pad":""}`))
	confirms := make([]*amqp091.DeferredConfirmation, count)
	for i := range confirms {
		var err error
		confirms[i], err = channel.PublishWithDeferredConfirm("", q.name, false, false,
			amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, i+1, pad)})
		testbroker.Must(t, err)
		if i >= readAhead {
			confirms[i-readAhead].Wait()
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			t.Fatal("RabbitMQ did not confirm a message")
		}
	}
}

// drain returns the numbers of all the messages that wait, in order. Nobody else may be sending.
func (q queue) drain(t *testing.T) (numbers []int) {
	t.Helper()
	if q.Kind == testbroker.RabbitMQ {
		return q.drainRabbit(t)
	}
	// JMS cannot count a queue, so a last message marks its end. Brokers may take a while to page in.
	client := q.JMS(t)
	client.SendNumbered(testbroker.Queue(q.name), 0, 1, bodySize)
	consumer := client.Subscribe(testbroker.Queue(q.name), testbroker.Subscription{})
	defer consumer.Close()
	for len(numbers) == 0 || numbers[len(numbers)-1] != 0 {
		testbroker.Eventually(t, "the rest of "+q.name, func() bool {
			more := consumer.PollNumbers(readAhead, 100*time.Millisecond)
			numbers = append(numbers, more...)
			return len(more) > 0
		})
	}
	return numbers[:len(numbers)-1]
}

func (q queue) drainRabbit(t *testing.T) (numbers []int) {
	t.Helper()
	channel, hangUp := q.dialRabbit(t)
	defer hangUp()
	state, err := channel.QueueDeclarePassive(q.name, true, false, false, false, nil)
	testbroker.Must(t, err)
	deliveries, err := channel.Consume(q.name, "", true, false, false, false, nil)
	testbroker.Must(t, err)
	for range state.Messages {
		d, open := <-deliveries
		if !open {
			t.Fatalf("RabbitMQ ended the consumer of %s", q.name)
		}
		numbers = append(numbers, lastNumber(d.Body))
	}
	return numbers
}

func (q queue) dialRabbit(t *testing.T) (channel *amqp091.Channel, hangUp func()) {
	t.Helper()
	connection, err := amqp091.Dial(q.URL(testbroker.AMQP))
	testbroker.Must(t, err)
	channel, err = connection.Channel()
	testbroker.Must(t, err)
	_, err = channel.QueueDeclare(q.name, true, false, false, false, nil)
	testbroker.Must(t, err)
	return channel, func() { _ = connection.Close() }
}

// lastNumber finds the number of the last message in some bytes, or 0. Every protocol carries a body as it is.
func lastNumber(data []byte) (n int) {
	const start = `{"n":`
	at := bytes.LastIndex(data, []byte(start))
	if at < 0 {
		return 0
	}
	for _, c := range data[at+len(start):] {
		if c < '0' || c > '9' {
			break
		}
		n = 10*n + int(c-'0')
	}
	return n
}
