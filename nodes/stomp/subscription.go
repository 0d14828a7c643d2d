package stomp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/google/uuid"

	"flowbridge/nodes"
)

const (
	// maxPrefetch is the most that both ActiveMQ and RabbitMQ take.
	maxPrefetch = 32766
	// typicalFrame turns a count of messages into Artemis's window, which is in bytes.
	typicalFrame = 4 << 10
)

// A subscription is what a source was asked to read.
type subscription struct {
	nodes.Endpoint
	SourceSettings
	dialer *dialer
	from   nodes.Destination
	// redelivers says that a connection's unacknowledged messages outlast it.
	redelivers bool
	// acksSingly remembers that a message had to be left unacknowledged.
	acksSingly atomic.Bool
}

func (sub *subscription) open(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	s, err := sub.connectAlone(ctx, link)
	if err != nil {
		return nil, err
	}
	err = sub.checkHonoured(s.dialect)
	switch {
	case err != nil:
	case sub.from.Kind == nodes.Topic:
		// A topic keeps nothing for a subscriber that has not come yet.
		err = s.subscribe(ctx)
	case s.dialect == rabbitMQ:
		err = s.requireQueue(ctx, sub.from.Name, sub.Declare)
	}
	if err != nil {
		_ = s.Close()
		return nil, nodes.Outage(err)
	}
	return s, nil
}

// checkHonoured refuses what the broker would ignore without a word.
func (sub *subscription) checkHonoured(d *dialect) error {
	switch {
	case sub.Browse && d != activeMQ:
		return fmt.Errorf("%s cannot be browsed over STOMP without taking its messages; use an amqp10:// or jms connection if it has one", d.name)
	case sub.Selector != "" && d == rabbitMQ:
		return errors.New("RabbitMQ ignores a selector; use a `filter` or `route` node instead")
	case sub.Selector != "" && d == plain:
		return errors.New("this broker may ignore a selector; use a `filter` node, or `stomp: {headers: {selector: …}}` if it is known to honour one")
	case sub.Durable != "" && d == plain:
		return errors.New("STOMP has no common way to make a subscription durable; put this broker's own header under `stomp.headers`, and set `stomp.client_id`")
	case sub.InlineMaps && d != activeMQ:
		return fmt.Errorf("%s cannot send map messages over STOMP; remove `stomp.inline_maps`, or use an amqp10:// or jms connection", d.name)
	}
	return nil
}

// id names the subscription on its connection. RabbitMQ knows a durable one by it.
func (sub *subscription) id() string {
	if sub.Durable == "" {
		return "1"
	}
	return sub.ClientID + "." + sub.Durable
}

func (s *source) subscribeHeaders() []header {
	sub, d, from, link := s.sub, s.dialect, s.from, s.link
	var headers []header
	add := func(name, value string) { headers = append(headers, header{Name: name, Value: value}) }
	if s.guardsGroups() {
		add("selector", sub.narrowedTo(noHiddenGroup))
	}
	// Of repeated headers the first counts, so these may replace those below.
	for _, name := range slices.Sorted(maps.Keys(sub.Headers)) {
		add(name, sub.Headers[name])
	}
	add("id", sub.id())
	switch {
	case sub.Temporary && d == activeMQ:
		add("destination", "/temp-queue/replies")
	case sub.Temporary && d == rabbitMQ:
		add("destination", d.address(nodes.Topic.Named(from.Name)))
	default:
		add("destination", d.address(from))
	}
	if s.ownQueue != "" {
		add("x-queue-name", s.ownQueue)
		add("exclusive", "true")
	}
	switch {
	case sub.Browse:
		add("browser", "true")
	case s.cumulative:
		add("ack", "client")
	default:
		add("ack", "client-individual")
	}
	if sub.Selector != "" && !s.guardsGroups() {
		add("selector", sub.Selector)
	}
	if sub.InlineMaps {
		add("transformation", asXML)
	}
	prefetch := min(max(link.Window, 1), maxPrefetch)
	switch d {
	case activeMQ:
		add("activemq.prefetchSize", strconv.Itoa(prefetch))
	case rabbitMQ:
		add("prefetch-count", strconv.Itoa(prefetch))
	case artemis:
		add("subscription-type", routingTypeOf(from))
		add("consumer-window-size", strconv.Itoa(min(prefetch*typicalFrame, link.WindowBytes)))
	}
	return append(headers, sub.durableHeaders(d)...)
}

func (sub *subscription) durableHeaders(d *dialect) []header {
	switch {
	case sub.Durable == "":
		return nil
	case d == rabbitMQ:
		return []header{{Name: "durable", Value: "true"}, {Name: "auto-delete", Value: "false"}}
	case d == artemis:
		return []header{{Name: "durable-subscription-name", Value: sub.Durable}}
	}
	return []header{{Name: "activemq.subscriptionName", Value: sub.Durable}}
}

func (sub *subscription) unsubscribe(ctx context.Context) error {
	link := nodes.Link{Window: 1}
	session, err := sub.dialer.open(ctx, sub.ClientID, link)
	if err != nil {
		return err
	}
	s := newSource(session, sub, sub.from, link)
	defer s.Close()
	err = sub.checkHonoured(s.dialect)
	if err == nil && s.dialect == rabbitMQ { // it removes only what this connection has subscribed to
		err = s.subscribe(ctx)
	}
	if err != nil {
		return err
	}
	return s.Request(ctx, "UNSUBSCRIBE", append(sub.durableHeaders(s.dialect), header{Name: "id", Value: sub.id()})...)
}

// A replyQueue is a source whose destination ends with its connection.
type replyQueue struct{ *source }

func (q replyQueue) ReplyTo() string { return q.from.AsReplyTo() }

func (sub *subscription) openTemporary(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	session, err := sub.dialer.open(ctx, "", link)
	if err != nil {
		return nil, err
	}
	from := nodes.Queue.Named("flowbridge.replies." + uuid.NewString())
	switch session.dialect {
	case activeMQ:
		// The broker never tells the name, but numbers them after the connection.
		from = nodes.TemporaryQueue.Named(session.Session + ":1")
	case artemis:
		from.Kind = nodes.Topic // over STOMP only a topic's subscription ends with its connection
	case plain:
		_ = session.Close()
		return nil, nodes.Outage(errors.New("STOMP has no common way to make a temporary queue; name a reply queue"))
	}
	s := newSource(session, sub, from, link)
	if err := s.subscribe(ctx); err != nil {
		_ = s.Close()
		return nil, nodes.Outage(err)
	}
	return replyQueue{s}, nil
}
