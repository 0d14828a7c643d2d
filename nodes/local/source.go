package local

import (
	"context"
	"crypto/rand"
	"io"
	"math"
	"sync"
	"time"

	"flowbridge/internal/envelope"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

func (b broker) planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	plan, from := e.PlanSource(load, guard)
	plan.Patient, plan.UniqueIDs, plan.UniqueID = true, true, "vendor."+ownID+" ?? headers.message_id"
	if from.Kind == nodes.Topic && e.Shared && e.Durable == "" {
		load.Problem("shared", "a shared subscription needs a name", "add `durable: NAME`")
	}
	switch queue := b.name("queue", from.Name); {
	case b.store == nil:
		plan.Open = func(context.Context, nodes.Link) (nodes.Source, error) { return nil, errNoStore }
	case e.Browse:
		plan.Finite = true
		plan.Open = func(context.Context, nodes.Link) (nodes.Source, error) {
			return &browser{store: b.store, queue: queue}, nil
		}
	case e.Temporary:
		plan.Open = b.openTemporary
	case e.Durable != "":
		b.planDurable(&plan, load, e, from.Name)
	case from.Kind == nodes.Topic:
		plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
			return b.listen(ctx, link, b.name("topic", from.Name))
		}
	default:
		plan.Open = func(_ context.Context, link nodes.Link) (nodes.Source, error) { return b.consume(link, queue), nil }
	}
	return plan
}

func (b broker) planDurable(plan *nodes.SourcePlan, load nodes.Load, e nodes.Endpoint, topic string) {
	owner, _ := load.Names()
	if e.Shared {
		owner = ""
	}
	queue := b.name("subscription", topic, owner, e.Durable)
	plan.Unsubscribe = func(ctx context.Context) error { return b.store.Unsubscribe(ctx, queue) }
	plan.Open = func(ctx context.Context, link nodes.Link) (nodes.Source, error) {
		if err := b.store.Subscribe(ctx, queue, b.name("topic", topic)); err != nil {
			return nil, nodes.Outage(err)
		}
		return b.consume(link, queue), nil
	}
}

type source struct {
	consumer *store.Consumer
	// leave ends a subscription that lasts only as long as the source.
	leave func() error
	// acking keeps Close from handing back what is being deleted.
	acking sync.Mutex
}

func (b broker) consume(link nodes.Link, queue string) *source {
	return &source{consumer: b.store.Consume(queue, link.Window, link.WindowBytes), leave: func() error { return nil }}
}

func (b broker) listen(ctx context.Context, link nodes.Link, topic string) (nodes.Source, error) {
	queue := b.name("listener", rand.Text())
	s := b.consume(link, queue)
	if err := s.consumer.Listen(ctx, topic); err != nil {
		s.consumer.Close()
		return nil, nodes.Outage(err)
	}
	s.leave = func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		return b.store.Unsubscribe(ctx, queue)
	}
	return s, nil
}

// A replyQueue is the only subscriber to a topic of its own, so a sink can tell when it is gone.
type replyQueue struct {
	nodes.Source
	replyTo string
}

func (q replyQueue) ReplyTo() string { return q.replyTo }

func (b broker) openTemporary(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	token := rand.Text()
	s, err := b.listen(ctx, link, b.name("temporary", token))
	if err != nil {
		return nil, err
	}
	return replyQueue{s, nodes.TemporaryQueue.Named(token).AsReplyTo()}, nil
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	taken, err := s.consumer.Take(ctx, cap(batch))
	if err != nil {
		return batch, nodes.Outage(err)
	}
	return appendReceived(batch, taken), nil
}

func (s *source) Waiting(ctx context.Context) (int, error) { return s.consumer.Waiting(ctx) }

func appendReceived(batch []nodes.Received, queued []store.Queued) []nodes.Received {
	for _, q := range queued {
		m, err := envelope.Restore(q.Envelope)
		if err != nil {
			m = &message.Message{Body: q.Envelope}
		}
		m.Headers.Redelivered, m.Headers.DeliveryCount = q.Returns > 0, q.Returns+1
		batch = append(batch, nodes.Received{Message: m, Receipt: q.ID, Err: err})
	}
	return batch
}

func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	ids := make([]int64, len(acks))
	for i, ack := range acks {
		ids[i] = ack.Receipt.(int64)
	}
	s.acking.Lock()
	defer s.acking.Unlock()
	if err := s.consumer.Ack(ctx, ids); err != nil {
		return nodes.Outage(err)
	}
	return nil
}

func (s *source) Close() error {
	s.acking.Lock()
	defer s.acking.Unlock()
	s.consumer.Close()
	return s.leave()
}

type browser struct {
	store *store.Store
	queue string
	after int64
}

func (b *browser) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	found, err := b.store.Browse(ctx, b.queue, b.after, cap(batch), math.MaxInt)
	if err != nil {
		return batch, nodes.Outage(err)
	}
	if len(found) == 0 {
		return batch, io.EOF
	}
	b.after = found[len(found)-1].ID
	return appendReceived(batch, found), nil
}

func (*browser) Ack(context.Context, []nodes.Ack) error { return nil }

func (*browser) Close() error { return nil }
