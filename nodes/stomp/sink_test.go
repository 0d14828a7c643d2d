package stomp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func TestPipelinedBatchesKeepTheirOrder(t *testing.T) {
	onEach(t, allBrokers, func(r *rig) {
		name := r.name()
		s := r.Sink(queueNamed(name))
		var waits []nodes.Wait
		var want []string
		all := addressed(name, numbered(0, 300)...)
		for i := range all {
			want = append(want, fmt.Sprint(i))
			all[i].Message.Properties = message.Properties{{Name: "padding", Value: strings.Repeat("x", 8000)}} // several transactions a batch
		}
		for batch := range slices.Chunk(all, 100) {
			wait, err := s.Send(r.Ctx, batch)
			r.Must(err)
			waits = append(waits, wait)
		}
		for _, wait := range waits {
			r.Must(wait(r.Ctx))
		}
		r.WantVerdicts(all, strings.Repeat("C", 300))
		r.WantBodies(r.drain(name), strings.Join(want, " "))
	})
}

const goneQueue = "temp-queue://ID:gone-1-1:1:1"

func TestRefusalInsideATransactionCostsOnlyThatMessage(t *testing.T) {
	onEach(t, append(slices.Clone(activeMQs), testbroker.RabbitMQ), func(r *rig) {
		name := r.name()
		r.Sink(queueNamed(name))
		batch := addressed(name, numbered(0, 4)...)
		batch[1].Address.Name, batch[2].Address.Name = goneQueue, ""
		r.Must(r.TrySend(r.Sink(nodes.Endpoint{Replies: true}), batch))
		r.WantVerdicts(batch, "CRBC")
		r.WantBodies(r.drain(name), "0 3")
	})
}

// Such a broker commits the rest of a transaction in which it refused a frame that asked for no receipt.
func TestRefusalsAreSeenWhereActiveMQWouldCommitAnyway(t *testing.T) {
	r := onBroker(t, testbroker.Private(t, testbroker.ActiveMQ6, testbroker.Options{Config: []string{"rollbackOnlyOnAsyncException=false"}}))
	name, s := r.name(), r.Sink(nodes.Endpoint{Replies: true})
	for range 50 {
		batch := append(addressed(name, text("a"), text("b")), addressed(goneQueue, text("x"), text("y"))...)
		r.Must(r.TrySend(s, batch))
		r.WantVerdicts(batch, "CCRR")
	}
	r.WantBodies(r.drain(name), strings.TrimSpace(strings.Repeat("a b ", 50)))
}

func (r *rig) amqp() *amqp091.Channel {
	connection, err := amqp091.Dial(r.broker.URL(testbroker.AMQP))
	r.Must(err)
	r.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	r.Must(err)
	return channel
}

func (r *rig) declare(arguments amqp091.Table) string {
	name := r.name() + "/with:odd name"
	_, err := r.amqp().QueueDeclare(name, true, false, false, false, arguments)
	r.Must(err)
	return name
}

func TestUnroutableMessagesAreRefused(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name, missing, s := r.declare(nil), r.name(), r.Sink(queueNamed(nodetest.Computed))
		for round := range 20 {
			batch := addressed(name, numbered(0, 100)...)
			for i := range batch {
				batch[i].Message.Headers.Transient = round%2 == 0
				if i%2 == 1 {
					batch[i].Address.Name = missing
				}
			}
			r.Must(r.TrySend(s, batch))
			r.WantVerdicts(batch, strings.Repeat("CR", 50))
		}
		r.Same("messages", len(r.drain(name)), 1000)
	})
}

func TestDeletedQueueIsAnOutage(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name := r.name()
		s := r.Sink(queueNamed(name))
		r.Send(s, addressed(name, text("before")))
		_, err := r.amqp().QueueDelete(name, false, false, false)
		r.Must(err)
		batch := addressed(name, numbered(0, 3)...)
		r.WantOutage(r.TrySend(s, batch), "does not exist")
		r.WantVerdicts(batch, "???")

		undeclared := queueNamed(name)
		undeclared.Declare = false
		_, err = r.OpenSink(undeclared)
		r.WantOutage(err, "`declare` is false")
		_, err = r.OpenSource(undeclared)
		r.WantOutage(err, "`declare` is false")
	})
}

func TestExistingQueuesAreUsedAsTheyAre(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		for _, arguments := range []amqp091.Table{{"x-queue-type": "quorum"}, {"x-max-priority": int32(5)}} {
			name := r.declare(arguments)
			r.Put(name, numbered(0, 3)...)
			got := r.drain(name)
			r.WantBodies(got, "0 1 2")
			r.Same("redelivered by the checks", got[0].Message.Headers.Redelivered, false)
		}
	})
}

func TestFullQueueIsAnOutage(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name := r.declare(amqp091.Table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
		r.Put(name, text("fits"))
		batch := addressed(name, text("too many"))
		r.WantOutage(r.TrySend(r.Sink(queueNamed(name)), batch), "")
		r.WantVerdicts(batch, "?")
	})
}

func TestMessagePastRabbitMQsFrameSizeMayBeBlamed(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name := r.name()
		err := r.TrySend(r.Sink(queueNamed(name)), addressed(name, &message.Message{Body: make([]byte, 5<<20)}))
		if nodes.KindOf(err) != nodes.KindLost || !strings.Contains(fmt.Sprint(err), "max_frame_size") {
			r.Fatalf("got %v, want a lost connection that names the limit", err)
		}
	})
}

func TestDeniedQueueIsAnOutage(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name, user := r.declare(nil), r.name()
		r.Must(r.broker.AddUser(user, testbroker.Password, "^nothing$"))
		r.Connection.Username = user
		_, err := r.OpenSink(queueNamed(name))
		r.WantOutage(err, "ACCESS_REFUSED")

		r.Connection.Own = &ConnectionSettings{TrustReceipts: true}
		for _, e := range []nodes.Endpoint{queueNamed(name), queueNamed(nodetest.Computed)} {
			r.WantOutage(r.TrySend(r.Sink(e), addressed(name, text("x"))), "ACCESS_REFUSED")
		}
	})
}

func TestRabbitMQsUnitsSuitAMQP(t *testing.T) {
	onEach(t, onlyRabbit, func(r *rig) {
		name, channel, m, expired := r.declare(nil), r.amqp(), text("x"), text("expired")
		m.Headers = message.Headers{MessageID: "id", ReplyTo: "answers", Timestamp: time.Unix(1700000000, 0), Expires: time.Now().Add(time.Hour), Priority: 200, HasPriority: true}
		expired.Headers.Expires = time.Now().Add(-time.Hour)
		r.Put(name, m, expired)
		got, _, err := channel.Get(name, true)
		r.Must(err)
		left, _ := time.ParseDuration(got.Expiration + "ms")
		r.Same("fields", []any{got.MessageId, got.ReplyTo, got.Timestamp.Unix(), got.Priority, got.DeliveryMode, left.Round(10 * time.Minute)},
			[]any{"id", "answers", int64(1700000000), uint8(200), amqp091.Persistent, time.Hour})

		name = r.declare(nil)
		r.Must(channel.Publish("", name, false, false, amqp091.Publishing{
			MessageId: "id", ReplyTo: "answers", Timestamp: time.Unix(1700000000, 0), Expiration: "3600000", UserId: testbroker.User,
			Headers: amqp091.Table{"ack": "mine", "destination": "elsewhere"},
		}))
		back := r.drain(name)[0].Message
		h := back.Headers
		r.Same("headers", []any{h.MessageID, h.ReplyTo, h.Timestamp.Unix(), h.UserID, h.Key, time.Until(h.Expires).Round(10 * time.Minute)},
			[]any{"id", "answers", int64(1700000000), testbroker.User, name, time.Hour})
		r.Same("properties", len(back.Properties), 2)
	})
}

func (r *rig) checkpointer(name string) (nodes.Checkpointer, nodes.Sink) {
	e := queueNamed(name)
	e.ExactlyOnce = true
	s := r.Sink(e)
	return s.(nodes.Checkpointer), s
}

func (r *rig) wantCheckpoint(c nodes.Checkpointer, state, want string) {
	r.Helper()
	got, err := c.TakeCheckpoint(r.Ctx, state)
	r.Must(err)
	r.Same("checkpoint", string(got), want)
}

func TestCheckpointCommitsWithItsBatchOrNotAtAll(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, state := r.name(), r.name()
		c, s := r.checkpointer(nodetest.Computed)
		soon, cancel := context.WithTimeout(r.Ctx, 50*time.Millisecond)
		defer cancel()
		if _, err := c.TakeCheckpoint(soon, state); !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("got %v from an empty queue, want the context's error", err)
		}
		r.Must(c.Commit(r.Ctx, nil, state, []byte("seed")))
		r.wantCheckpoint(c, state, "seed")
		batch := addressed(name, numbered(0, 2)...)
		r.Must(c.Commit(r.Ctx, batch, state, []byte("after\x001")))
		r.WantVerdicts(batch, "CC")
		r.wantCheckpoint(c, state, "after\x001")
		r.Must(s.Close())

		s = r.Sink(nodes.Endpoint{Replies: true, ExactlyOnce: true})
		c = s.(nodes.Checkpointer)
		r.wantCheckpoint(c, state, "after\x001")
		batch = addressed(name, numbered(2, 3)...)
		batch[1].Address.Name = goneQueue
		r.Must(c.Commit(r.Ctx, batch, state, []byte("never")))
		r.WantVerdicts(batch, "?R?")
		r.Must(s.Close())

		r.WantBodies(r.drain(name), "0 1")
		r.WantBodies(r.drain(state), "after\x001")
	})
}

func TestCheckpointTellsWhatACutCommitDid(t *testing.T) {
	onEach(t, activeMQs, func(r *rig) {
		name, state := r.name(), r.name()
		r.Put(state, &message.Message{Body: []byte("0")})
		proxy := testbroker.NewProxy(r, r.broker.Addr(testbroker.STOMP))
		r.Connection.Servers = []nodes.Server{serverAt(proxy.Addr())}
		var want []string
		for next, cuts := 0, 0; next < 200; cuts++ {
			c, s := r.checkpointer(name)
			checkpoint, err := c.TakeCheckpoint(r.Ctx, state)
			r.Must(err)
			cut := time.AfterFunc(time.Duration(cuts)*777*time.Microsecond, proxy.Cut)
			for err == nil {
				if _, _ = fmt.Sscan(string(checkpoint), &next); next >= 200 {
					break
				}
				if err = c.Commit(r.Ctx, addressed(name, numbered(next, 2)...), state, fmt.Append(nil, next+2)); err == nil {
					checkpoint, err = c.TakeCheckpoint(r.Ctx, state)
				}
			}
			cut.Stop()
			r.Must(s.Close())
		}
		for n := range 200 {
			want = append(want, fmt.Sprint(n))
		}
		r.Connection.Servers = []nodes.Server{serverAt(r.broker.Addr(testbroker.STOMP))}
		r.WantBodies(r.drain(name), strings.Join(want, " "))
		r.WantBodies(r.drain(state), "200")
	})
}

func TestExactlyOnceIsRefusedElsewhere(t *testing.T) {
	onEach(t, []testbroker.Kind{testbroker.Artemis, testbroker.RabbitMQ}, func(r *rig) {
		e := queueNamed(r.name())
		e.ExactlyOnce = true
		_, err := r.OpenSink(e)
		r.WantOutage(err, "needs ActiveMQ Classic")
	})
}

func TestMemoryAlarmShowsAsBlocked(t *testing.T) {
	r := onBroker(t, testbroker.Private(t, testbroker.RabbitMQ, testbroker.Options{}))
	name := r.name()
	s, abandoned := r.Sink(queueNamed(name)), r.Sink(topicNamed(name))
	r.Must(r.broker.SetMemoryAlarm(true))
	// The broker may read a little more before it stops.
	stop, done, sent := make(chan struct{}), make(chan error, 2), 0
	go func() {
		for {
			select {
			case <-stop:
				done <- nil
				return
			default:
			}
			batch := addressed(name, text("x"))
			if err := r.TrySend(s, batch); err != nil || batch[0].Verdict != nodes.Confirmed {
				done <- fmt.Errorf("not confirmed: %w", err)
				return
			}
			sent++
		}
	}()
	nodetest.ErrorSays(t, errors.New(nodetest.Await(t, "the sink to be blocked", r.Blocked)), "stopped taking")
	r.Must(abandoned.Close())
	close(stop)
	r.Must(r.broker.SetMemoryAlarm(false))
	r.Must(<-done)
	r.Same("the reason afterwards", nodetest.Await(t, "the sink to go on", r.Blocked), "")
	r.Same("messages", len(r.drain(name)), sent)
}
