package amqp10

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/rabbitrules"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// strand leaves the broker with a half-open connection that holds the first two of four messages, and checks that the
// source opens again only once those can come first.
func (r *rig) strand(source, sink, cause string) {
	direct, proxy := r.connection, testbroker.NewProxy(r.t, r.Addr(testbroker.AMQP10))
	testbroker.Must(r.t, r.source(source).Close())
	r.send(sink, numbered(1, 4)...)
	r.connection = strings.Replace(direct, r.Addr(testbroker.AMQP10), proxy.Addr(), 1)
	r.link.Window, r.link.Identity = 2, testbroker.Name(r.t)
	stranded := r.source(source)
	_, err := stranded.Receive(r.ctx, make([]nodes.Received, 0, 1))
	testbroker.Must(r.t, err)
	if proxy.Strand(); strings.Contains(direct, "heartbeat") {
		nodetest.ErrorSays(r.t, nodetest.Await(r.t, "the loss", r.Lost), "heartbeats")
	}
	testbroker.Must(r.t, stranded.Close())

	nodetest.ErrorSays(r.t, r.sourceError(source), cause)
	proxy.Cut()
	plan, _ := r.plan(source, "queue: unused")
	var next nodes.Source
	testbroker.Eventually(r.t, "the next connection", func() bool {
		next, err = plan.Open(r.ctx, r.link)
		return err == nil
	})
	defer next.Close()
	expect(r.t, "bodies", bodies(r.take(next, 4)), []string{"1", "2", "3", "4"})
}

func TestOrderOutlastsAHalfOpenConnection(t *testing.T) {
	const durable, waits = theTopic + `, durable: "${NAME}"`, "earlier connection"
	for name, c := range map[string]struct {
		brokers             []testbroker.Kind
		source, sink, cause string
	}{
		"queue":     {allBrokers, theQueue, theQueue, waits},
		"client id": {allBrokers, theQueue + `, amqp10: {client_id: "${NAME}"}`, theQueue, waits},
		"durable":   {allBrokers, durable, theTopic, ""},
		"shared":    {[]testbroker.Kind{testbroker.Artemis, testbroker.RabbitMQ}, durable + ", shared: true", theTopic, waits},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			on(t, c.brokers, func(_ *testing.T, r *rig) { r.strand(c.source, c.sink, c.cause) })
		})
	}
}

func TestOrderOnRabbitMQWithoutAQueueOfItsOwn(t *testing.T) {
	r := rigOn(t, testbroker.Shared(t, testbroker.RabbitMQ))
	r.sink(theQueue)
	r.strand(theQueue+", declare: false", theQueue, "broken connection")

	r = rigOn(t, r.Broker)
	testbroker.Must(t, r.AddUser(r.name, "p", "^("+r.name+"|amq.default)$"))
	r.connection = "{heartbeat: 3s, url: 'amqp10://" + r.name + ":p@" + r.Addr(testbroker.AMQP10) + "'}"
	r.strand(theQueue, theQueue, "broken connection")
}

func TestADurableSubscriptionOnRabbitMQIsTheOneThatAMQP091Makes(t *testing.T) {
	r := rigOn(t, testbroker.Shared(t, testbroker.RabbitMQ))
	durable, old := `, durable: "${NAME}"`, r.name+".old"
	testbroker.Must(t, r.source("topic: "+old+durable).Close())
	r.deliver(r.sink("topic: "+old), deliveries(old, nodetest.Text("while away")))
	source := r.source(theTopic + durable)
	r.deliver(r.sink("topic: "+old), deliveries(old, nodetest.Text("old topic")))
	r.send(theTopic, nodetest.Text("new topic"))
	expect(t, "bodies", bodies(r.take(source, 2)), []string{"while away", "new topic"})
	plan, _ := r.plan(theTopic+durable, "queue: unused")
	nodetest.ErrorSays(t, plan.Unsubscribe(r.ctx), "in use")

	conn, err := amqp091.Dial(r.URL(testbroker.AMQP))
	testbroker.Must(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	testbroker.Must(t, err)
	queue := "f." + r.name
	_, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	testbroker.Must(t, err)
	// This fails unless the exchange was declared just so.
	testbroker.Must(t, channel.ExchangeDeclare(rabbitrules.Fanout(queue), "fanout", true, false, true, false, rabbitrules.FanoutArguments(queue, "amq.topic", r.name)))
}

func TestRabbitMQsLastQueueGoesToTheSourceAndNotToItsClaim(t *testing.T) {
	r := rigOn(t, testbroker.Shared(t, testbroker.RabbitMQ))
	testbroker.Must(t, r.AddVirtualHost(r.name, 1))
	r.connection = "{url: '" + strings.TrimSuffix(r.URL(testbroker.AMQP10), "/") + "/" + r.name + "'}"
	r.link.Identity = "flowbridge.source.a"
	source := r.source(theQueue)
	r.send(theQueue, numbered(1, 1)...)
	expect(t, "bodies", bodies(r.take(source, 1)), []string{"1"})
}
