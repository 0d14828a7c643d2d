package acceptance

import (
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

// The cluster keeps the dead node's exclusive queues, and the sources' claims among them.
// With this heartbeat, a source that merely waited its claim out would outlast the test's patience.
func TestFlowsMoveOffADeadNodeOfARabbitMQCluster(t *testing.T) {
	const count = 2000
	first := testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{})
	doomed := testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{Join: first})
	testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{Join: first})
	client, quorum := dialRabbit(t, first), amqp091.Table{"x-queue-type": "quorum"}
	b := testbridge.New(t)
	protocols := []testbroker.Protocol{testbroker.AMQP, testbroker.AMQP10}
	for _, p := range protocols {
		b.Save(string(p)+".yaml", `
connections: {cluster: {url: [%q, %q], heartbeat: 1m}}
nodes:
  - source: {connection: cluster, queue: %s}
  - sink: {connection: cluster, queue: %s}
`, doomed.URL(p), first.URL(p), client.declare("in."+string(p), quorum), client.declare("out."+string(p), quorum))
	}
	b.Start()
	b.AwaitRunning()
	for _, p := range protocols {
		client.publishNumbered("in."+string(p), 1, count, 10)
	}
	doomed.Kill()
	killed := time.Now()
	for _, p := range protocols {
		client.publishNumbered("in."+string(p), count+1, count, 10)
		seen := arrivals{t: t}
		dialRabbit(t, first).consume("out."+string(p), func(d amqp091.Delivery) bool {
			seen.add(numberOf(d.Body))
			return seen.last == 2*count
		})
		t.Logf("all had come over %s %s after the kill", p, time.Since(killed))
	}
}
