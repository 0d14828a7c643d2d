package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"flowbridge/internal/envelope"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

func (b broker) planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	plan, _ := e.PlanSink(load, guard)
	plan.Open = func(context.Context, nodes.Link) (nodes.Sink, error) {
		if b.store == nil {
			return nil, errNoStore
		}
		return sink{b, e.Kind(), e.Replies}, nil
	}
	return plan
}

type sink struct {
	broker
	kind    nodes.DestinationKind
	replies bool
}

func (s sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	publications, deliveries := make([]store.Publication, 0, len(batch)), make([]*nodes.Delivery, 0, len(batch))
	var target store.Publication
	var to nodes.Destination
	for i := range batch {
		d := &batch[i]
		if i == 0 || d.Address != batch[i-1].Address {
			to = s.destination(d.Address.Name)
			target.To, target.IsTopic = s.name(storedKinds[to.Kind], to.Name), to.Kind != nodes.Queue
		}
		var err error
		if target.Envelope, err = envelope.Append(make([]byte, 0, len(d.Message.Body)+256), forwarded(d.Message, to.Name)); err != nil {
			d.Fail(nodes.BadMessage(err))
			continue
		}
		target.UniqueID = d.UniqueID
		publications, deliveries = append(publications, target), append(deliveries, d)
	}
	if err := s.store.Publish(ctx, publications); err != nil {
		return nil, nodes.Outage(err)
	}
	for i, d := range deliveries {
		if publications[i].Unheard && s.destination(d.Address.Name).Kind >= nodes.TemporaryQueue {
			d.Fail(nodes.Refusal(errors.New("the temporary queue in headers.reply_to is gone")))
		} else {
			d.Confirm()
		}
	}
	return nil, nil
}

var storedKinds = [...]string{nodes.Queue: "queue", nodes.Topic: "topic", nodes.TemporaryQueue: "temporary", nodes.TemporaryTopic: "temporary"}

func (s sink) destination(address string) nodes.Destination {
	if s.replies {
		return nodes.ReplyPrefixes.Parse(address)
	}
	return s.kind.Named(address)
}

// forwarded gives the message as a consumer gets it: without what belonged to the last broker or flow.
func forwarded(m *message.Message, destination string) *message.Message {
	out := &message.Message{
		Headers: m.Headers, Properties: slices.Clip(m.Properties), BodyType: m.BodyType, Body: m.Body, Data: m.Data, Hops: m.Hops + 1,
	}
	h := &out.Headers
	h.Destination, h.Redelivered, h.DeliveryCount, h.UserID = destination, false, 0, ""
	if h.MessageID == "" {
		h.MessageID = uuid.NewString()
	} else {
		out.Vendor = message.Properties{{Name: ownID, Value: uuid.NewString()}}
	}
	for _, p := range m.TargetVendor {
		out.Accept(p.Name, p.Value)
	}
	return out
}

func (sink) Remembers() (messages int, window time.Duration) { return 0, store.DuplicateWindow }

func (sink) Close() error { return nil }
