package stomp

import (
	"net/url"
	"slices"
	"strconv"
	"testing"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

var (
	activeMQs  = []testbroker.Kind{testbroker.ActiveMQ5, testbroker.ActiveMQ6}
	jmsBrokers = append(slices.Clone(activeMQs), testbroker.Artemis)
	allBrokers = append(slices.Clone(jmsBrokers), testbroker.RabbitMQ)
	onlyRabbit = []testbroker.Kind{testbroker.RabbitMQ}
)

// Short names for what nearly every test uses.
var (
	text, addressed        = nodetest.Text, nodetest.Addressed
	queueNamed, topicNamed = nodetest.Queue, nodetest.Topic
)

// A rig has no broker if its server is a mock.
type rig struct {
	*nodetest.Rig
	broker *testbroker.Broker
}

func onAddress(t *testing.T, address string) *rig {
	return &rig{Rig: nodetest.NewRig(t, &nodes.Connection{
		Name: "mq", Connector: &Connector, Servers: []nodes.Server{serverAt(address)},
		Username: testbroker.User, Password: testbroker.Password, Own: &ConnectionSettings{},
	})}
}

func onEach(t *testing.T, kinds []testbroker.Kind, test func(r *rig)) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { test(onBroker(t, testbroker.Shared(t, kind))) })
	}
}

func onBroker(t *testing.T, broker *testbroker.Broker) *rig {
	r := onAddress(t, broker.Addr(testbroker.STOMP))
	r.broker = broker
	return r
}

func serverAt(address string) nodes.Server {
	return nodes.Server{URL: &url.URL{Scheme: "stomp", Host: address}}
}

func (r *rig) name() string { return testbroker.Name(r.T) }

func numbered(first, count int) (messages []*message.Message) {
	for n := range count {
		messages = append(messages, text(strconv.Itoa(first+n)))
	}
	return messages
}

// drain takes all that a queue holds, which it knows by sending one more message.
func (r *rig) drain(name string) (all []nodes.Received) {
	r.Helper()
	r.Put(name, text("the end"))
	s := r.Source(queueNamed(name))
	defer s.Close()
	for {
		next := r.Receive(s, 1)[0]
		if r.Ack(s, next); string(next.Message.Body) == "the end" {
			return all
		}
		all = append(all, next)
	}
}
