package amqp

import (
	"fmt"
	"strings"
	"sync/atomic"

	"flowbridge/nodes"
)

// A target is where a sink publishes.
type target struct {
	connection *nodes.Connection
	kind       targetKind
	// fixed says that every message takes the same route, so that none is to blame if it leads nowhere.
	fixed            bool
	computedExchange bool
	// These two have a name if the sink must find or declare them first.
	queue    queue
	exchange exchange

	alone atomic.Bool
}

type targetKind uint8

const (
	toQueue targetKind = iota
	toTopic
	toExchange
	toReplies
)

// A route is one message's way into the broker.
type route struct {
	exchange, key string
	// mandatory has the broker return the message if no queue takes it.
	mandatory bool
}

func (r route) String() string {
	if r.exchange == "" {
		return "queue " + r.key
	}
	return fmt.Sprintf("exchange %s with key %q", r.exchange, r.key)
}

func (t *target) declare(c *connection) error {
	switch {
	case t.kind == toTopic:
		return c.ensureExchange(topicExchange(t.connection))
	case t.queue.name != "":
		return c.ensureQueue(t.queue)
	case t.exchange.name != "":
		return c.ensureExchange(t.exchange)
	}
	return nil
}

func (t *target) route(to nodes.Address) (route, error) {
	r := route{key: to.Name, mandatory: true}
	switch t.kind {
	case toExchange:
		r.exchange, r.key = to.Name, to.Key
	case toTopic:
		r = t.topicRoute(to.Name)
	case toReplies:
		if topic, isTopic := strings.CutPrefix(to.Name, "topic://"); isTopic {
			r = t.topicRoute(topic)
		} else if strings.HasPrefix(to.Name, directReplyTo+".") {
			r.mandatory = false // before 4.2, RabbitMQ returns these even when it has delivered them
		}
	}
	if err := validName(r.exchange); err != nil {
		return r, err
	}
	return r, fitsShortText("the routing key", r.key)
}

// topicRoute is not mandatory: a topic that nobody subscribes to has taken the message all the same.
func (t *target) topicRoute(topic string) route {
	return route{exchange: topicExchange(t.connection).name, key: topic}
}
