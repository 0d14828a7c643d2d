package acceptance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/engine"
	"flowbridge/internal/testbridge"
	"flowbridge/internal/testbroker"
)

// instances starts one bridge for each store URL, all with the same flow file.
func instances(t *testing.T, stores []string, flow string, flags ...string) (all []*testbridge.Bridge) {
	t.Helper()
	for _, url := range stores {
		b := testbridge.New(t)
		b.Env = []string{"FLOWBRIDGE_STORE=" + url}
		b.Save("flow.yaml", "%s", flow)
		b.Start(flags...)
		all = append(all, b)
		t.Cleanup(func() {
			if log := b.Log(); t.Failed() || strings.Contains(log, testbroker.Password) {
				t.Errorf("an instance printed:\n%s", log)
			}
		})
	}
	return all
}

func inState(states ...engine.State) func(engine.FlowStatus) bool {
	return func(s engine.FlowStatus) bool { return slices.Contains(states, s.State) }
}

// runner waits until one instance runs a flow and the rest stand by, and gives that one first.
func runner(t *testing.T, all []*testbridge.Bridge, flow string) (*testbridge.Bridge, []*testbridge.Bridge) {
	t.Helper()
	var running, rest []*testbridge.Bridge
	testbroker.Eventually(t, "one instance to run "+flow, func() bool {
		running, rest = nil, nil
		for _, b := range all {
			if b.Await(flow, "to settle", inState(engine.Running, engine.Standby)).State == engine.Running {
				running = append(running, b)
			} else {
				rest = append(rest, b)
			}
		}
		return len(running) == 1
	})
	return running[0], rest
}

func deadCount(t *testing.T, b *testbridge.Bridge) int {
	t.Helper()
	return strings.Count(b.Command("dead", "export", "--all"), "\n")
}

// drain counts each number on a queue, until it has seen so many and the queue is empty.
func drain(t *testing.T, client rabbitClient, queue string, distinct int) (repeats int) {
	t.Helper()
	seen := map[int]bool{}
	testbroker.Eventually(t, fmt.Sprint(distinct, " messages on ", queue), func() bool {
		for {
			d, found, err := client.Get(queue, true)
			if testbroker.Must(t, err); !found {
				return len(seen) >= distinct
			}
			if n := numberOf(d.Body); seen[n] {
				repeats++
			} else {
				seen[n] = true
			}
		}
	})
	return repeats
}

// awaitEmpty waits until each of a queue's messages has been acknowledged.
func awaitEmpty(t *testing.T, rabbit *testbroker.Broker, queue string) {
	t.Helper()
	testbroker.Eventually(t, queue+" to empty", func() bool {
		ready, unacked, err := rabbit.QueueCounts(queue)
		return err == nil && ready+unacked == 0
	})
}

func TestThreeInstancesLoseNothingWhileOneIsKilledAndPostgreSQLRestarts(t *testing.T) {
	const count, flows = 6000, `
connections: {rabbit: %q, own: "local://"}
flows:
  check:
    in_flight: {messages: 100}
    nodes:
      - source: {connection: rabbit, queue: %s}
      - validate: {schema: {properties: {n: %s}}}
      - sink: {connection: own, queue: checked}
  deliver:
    nodes:
      - source: {connection: own, queue: checked}
      - sink: {connection: rabbit, queue: %s}
  single:
    order: strict
    nodes:
      - source: {connection: rabbit, queue: %s}
      - sink: {connection: rabbit, queue: %s}
`
	rabbit, postgres := testbroker.Shared(t, testbroker.RabbitMQ), testbroker.Private(t, testbroker.PostgreSQL, testbroker.Options{})
	client, url := dialRabbit(t, rabbit), postgres.Database(t)
	queue := func() string { return client.declare(testbroker.Name(t), nil) }
	from, to, singleFrom, singleTo := queue(), queue(), queue(), queue()
	checking := func(rule string) string {
		return fmt.Sprintf(flows, rabbit.URL(testbroker.AMQP), from, rule, to, singleFrom, singleTo)
	}
	all := instances(t, []string{url, url, url}, checking("{not: {multipleOf: 4}}"))
	victim, survivors := runner(t, all, "single")
	inspect := func(queue string) amqp091.Queue {
		q, err := client.QueueDeclarePassive(queue, true, false, false, false, nil)
		testbroker.Must(t, err)
		return q
	}
	awaitLapse := func() {
		testbroker.Eventually(t, "the holder of the lock to stop consuming", func() bool { return inspect(singleFrom).Consumers == 0 })
	}
	testbroker.Eventually(t, "the consumers", func() bool { return inspect(from).Consumers == 3 && inspect(singleFrom).Consumers == 1 })

	client.publishNumbered(from, 1, count/3, 100)
	victim.Kill()
	killedAt := time.Now()
	client.publishNumbered(singleFrom, 1, 1, 0)
	client.receive(singleTo)
	took := time.Since(killedAt)
	if t.Logf("a standby took over in %s", took); took > 10*time.Second {
		t.Error("that is too slow")
	}

	client.publishNumbered(from, 1+count/3, count/3, 100)
	postgres.CrashPostgres()
	client.publishNumbered(from, 1+2*count/3, count/3, 100)
	awaitLapse()
	survivors[0].Await("check", "to report the outage", inState(engine.Waiting))
	testbroker.Must(t, postgres.Start())
	runner(t, survivors, "single")
	t.Logf("%d repeats", drain(t, client, to, count*3/4))
	awaitEmpty(t, rabbit, from) // the last message is one that fails, and repeats may follow it
	for _, b := range survivors {
		b.Await("check", "to finish", func(s engine.FlowStatus) bool { return s.State == engine.Running && s.InFlight == 0 })
		b.Await("deliver", "to finish", func(s engine.FlowStatus) bool { return s.State == engine.Running && s.InFlight == 0 })
	}
	drain(t, client, to, 0)

	// The victim's folder has no engine. The kill may have left a message dead twice.
	letters := deadCount(t, victim)
	var replays sync.WaitGroup
	for _, b := range survivors {
		if got := deadCount(t, b); got != letters || got < count/4 {
			t.Fatalf("an instance lists %d dead letters, and the store holds %d", got, letters)
		}
		// Straight to RabbitMQ, since a flow that reads the store may rightly repeat messages when it restarts.
		b.Save("flow.yaml", "%s", strings.Replace(checking("{minimum: 0}"), "sink: {connection: own, queue: checked}", "sink: {connection: rabbit, queue: "+to+"}", 1))
		b.Await("check", "to reload", func(s engine.FlowStatus) bool { return s.Reloads == 1 })
	}
	replayOnBoth := func() {
		for _, b := range survivors {
			replays.Go(func() { b.Try("dead", "replay", "--all", "--rate", "200") }) // each reports the letters that the other has
		}
	}
	replayOnBoth()
	testbroker.Eventually(t, "the replay to begin", func() bool { return inspect(to).Messages > 0 })
	postgres.StopPostgres()
	awaitLapse()
	testbroker.Must(t, postgres.Start())
	testbroker.Eventually(t, "every letter to be replayed", func() bool {
		replays.Wait()
		defer replayOnBoth()
		return deadCount(t, victim) == 0
	})
	replays.Wait()
	if repeats := drain(t, client, to, count/4); repeats != letters-count/4 {
		t.Errorf("%d dead letters of %d messages came out with %d repeats", letters, count/4, repeats)
	}

	survivors[0].Command("pause", "check")
	pausedAt := time.Now()
	survivors[1].Await("check", "to be paused from afar", inState(engine.Paused))
	t.Logf("the pause was seen after %s", time.Since(pausedAt))
	survivors[1].Command("resume", "check")
	survivors[0].Await("check", "to be resumed from afar", inState(engine.Running))
	var trail struct{ Records []struct{ Action string } }
	testbroker.Must(t, json.Unmarshal([]byte(victim.Command("audit", "--json")), &trail))
	if got := fmt.Sprint(trail.Records[:2]); got != "[{resume} {pause}]" {
		t.Errorf("the audit trail ends with %s", got)
	}
}

func TestParkedMessagesPassToAnotherInstanceOnlyWhenTheirsIsCutOff(t *testing.T) {
	const count = 200
	for _, order := range []string{"", "order: strict"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			rabbit, postgres := testbroker.Shared(t, testbroker.RabbitMQ), testbroker.Shared(t, testbroker.PostgreSQL)
			client, url := dialRabbit(t, rabbit), postgres.Database(t)
			from, to := client.declare(testbroker.Name(t), nil), client.declare(testbroker.Name(t), nil)
			toSink, toStore := testbroker.NewProxy(t, rabbit.Addr(testbroker.AMQP)), testbroker.NewProxy(t, postgres.Addr(testbroker.SQL))
			flow := func(sink string) string {
				return order + fmt.Sprintf(bridgeFlow, rabbit.URL(testbroker.AMQP), sink, from, to)
			}
			detour := strings.Replace(url, postgres.Addr(testbroker.SQL), toStore.Addr(), 1)
			first := instances(t, []string{detour}, flow(toSink.URL(testbroker.AMQP)), "--stall", "2s")[0]
			client.publish(from, amqp091.Publishing{Body: []byte("{}")})
			client.receive(to)
			first.Await("flow", "to finish", func(s engine.FlowStatus) bool { return s.InFlight == 0 })
			toSink.Refuse()
			toSink.Cut()
			client.publishNumbered(from, 1, count, 10)
			first.Await("flow", "to park all", func(s engine.FlowStatus) bool { return s.Parked == count })

			second := instances(t, []string{url}, flow(rabbit.URL(testbroker.AMQP)))[0]
			second.Await("flow", "to start", inState(engine.Running, engine.Standby))
			time.Sleep(2 * time.Second) // long enough to take them, wrongly
			if s := second.Status()[0]; s.Nodes[1].In != 0 {
				t.Fatalf("a live instance's parked messages were taken: %+v", s)
			}

			toStore.Stall()
			testbroker.Eventually(t, "the first to yield", func() bool { return strings.Contains(first.Log(), "no longer consuming") })
			toSink.Restore()
			arrived := arrivals{t: t}
			for arrived.last < count {
				arrived.add(numberOf(client.receive(to).Body))
			}
			toStore.Restore()
			first.Await("flow", "to be back", func(s engine.FlowStatus) bool {
				return s.InFlight == 0 && (s.State == engine.Standby || order == "" && s.State == engine.Running)
			})
			if arrived.repeats != 0 || first.Status()[0].Nodes[1].Out != 1 || deadCount(t, second) != 0 {
				t.Errorf("%d repeats and %d dead letters; the first instance has %+v", arrived.repeats, deadCount(t, second), first.Status())
			}

			second.Stop()
			client.publishNumbered(from, count+1, 1, 10)
			arrived.add(numberOf(client.receive(to).Body))
		})
	}
}

func TestExactlyOnceHoldsAcrossATakeover(t *testing.T) {
	const count = 3000
	rabbit, activemq := testbroker.Shared(t, testbroker.RabbitMQ), testbroker.Shared(t, testbroker.ActiveMQ5)
	postgres, client := testbroker.Shared(t, testbroker.PostgreSQL), dialRabbit(t, rabbit)
	from, between, to := client.declare(testbroker.Name(t), nil), testbroker.Name(t), client.declare(testbroker.Name(t), nil)
	url, toStore := postgres.Database(t), testbroker.NewProxy(t, postgres.Addr(testbroker.SQL))
	flow := fmt.Sprintf(`
connections: {rabbit: %q, activemq: %q}
delivery: exactly-once
in_flight: {messages: 50}
nodes:
  - source: {connection: rabbit, queue: %s, unique_id: body.n}
  - throttle: 300/s
  - sink: {connection: activemq, queue: %s}
`, rabbit.URL(testbroker.AMQP), activemq.URL(testbroker.STOMP), from, between)
	first := instances(t, []string{strings.Replace(url, postgres.Addr(testbroker.SQL), toStore.Addr(), 1)}, flow)[0]
	first.AwaitRunning()
	second := instances(t, []string{url}, flow)[0]
	second.Await("flow", "to stand by", inState(engine.Standby))
	client.publishNumbered(from, 1, count, 10)

	toStore.Stall()
	second.Await("flow", "to take over", func(s engine.FlowStatus) bool { return s.Nodes[2].Out > 0 })
	toStore.Restore()
	first.Await("flow", "to stand by", inState(engine.Standby))
	second.Kill()
	awaitEmpty(t, rabbit, from)

	testbridge.Run(t, bridgeFlow, activemq.URL(testbroker.STOMP), rabbit.URL(testbroker.AMQP), between, to)
	if repeats := drain(t, client, to, count); repeats != 0 {
		t.Errorf("%d repeats", repeats)
	}
}

func TestATopicIsForwardedOnceHoweverManyInstancesRun(t *testing.T) {
	rabbit, url := testbroker.Shared(t, testbroker.RabbitMQ), testbroker.Shared(t, testbroker.PostgreSQL).Database(t)
	client := dialRabbit(t, rabbit)
	from, to := client.declare(testbroker.Name(t), nil), client.declare(testbroker.Name(t), nil)
	all := instances(t, []string{url, url}, fmt.Sprintf(`
connections: {rabbit: %q, own: "local://"}
flows:
  publish:
    nodes:
      - source: {connection: rabbit, queue: %s}
      - sink: {connection: own, topic: prices}
  plain:
    nodes:
      - source: {connection: own, topic: prices}
      - sink: {connection: rabbit, queue: %s}
  durable:
    nodes:
      - source: {connection: own, topic: prices, durable: audit}
      - sink: discard
`, rabbit.URL(testbroker.AMQP), from, to))
	for len(all) > 0 {
		runner(t, all, "durable")
		running, rest := runner(t, all, "plain")
		client.publishNumbered(from, 1, 100, 0)
		if repeats := drain(t, client, to, 100); repeats != 0 {
			t.Errorf("%d repeats", repeats)
		}
		running.Stop()
		all = rest
	}
}

func TestACopiedStoreGoesOnInPostgreSQL(t *testing.T) {
	rabbit, url := testbroker.Shared(t, testbroker.RabbitMQ), testbroker.Shared(t, testbroker.PostgreSQL).Database(t)
	client := dialRabbit(t, rabbit)
	from, to := client.declare(testbroker.Name(t), nil), client.declare(testbroker.Name(t), nil)
	b := testbridge.Run(t, `
connections: {rabbit: %q}
nodes:
  - source: {connection: rabbit, queue: %s}
  - validate: {schema: {required: [absent]}}
  - sink: {connection: rabbit, queue: %s}
`, rabbit.URL(testbroker.AMQP), from, to)
	client.publishNumbered(from, 1, 3, 0)
	b.Await("flow", "to fail them", func(s engine.FlowStatus) bool { return s.DeadLettered == 3 && s.InFlight == 0 })
	b.Stop()
	if got := b.Command("store", "copy", "--store", url); !strings.Contains(got, " 3 dead letters") || strings.Contains(got, testbroker.Password) {
		t.Errorf("the copy printed:\n%s", got)
	}
	b.Command("dead", "delete", "1", "--store", url)
	b.Start("--store", url)
	b.AwaitRunning()
	if got := deadCount(t, b); got != 2 { // not the folder's three
		t.Errorf("%d dead letters are listed", got)
	}
	b.Command("dead", "replay", "--all", "--to", to, "--to-connection", "rabbit")
	drain(t, client, to, 2)
	b.Stop()
	if got := b.Try("dead", "list"); !strings.Contains(got, "--store") {
		t.Errorf("with no engine and no URL: %s", got)
	}
}
