package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"flowbridge/nodes"
)

// What a subscriber may ask to be done about retained messages.
const (
	retainedIfNew = 1
	noRetained    = 2
)

const (
	// mostAhead leaves packet ids for the messages that a broker queues behind those in flight.
	mostAhead = 60_000
	// takeoverTime is how long a connection waits to be taken over.
	takeoverTime = 10 * time.Second
)

// A subscription is a source's plan.
type subscription struct {
	connection *nodes.Connection
	clientID   string
	filter     string
	durable    bool
	// keepsToWindow is for a source that shares its messages, or whose every Sync
	// must read all that was sent ahead.
	keepsToWindow bool
	// begun says that the broker should have the session.
	begun      atomic.Bool
	resumption atomic.Pointer[resumption]
}

// A resumption is what a source leaves for the one that takes its session over.
type resumption struct {
	clientID string
	ids      counter
}

type replyTopic struct {
	nodes.Source
	topic string
}

func (r replyTopic) ReplyTo() string { return topicPrefix + r.topic }

func (sub *subscription) openTemporary(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	replies := &subscription{connection: sub.connection, filter: "flowbridge/replies/" + rand.Text(), keepsToWindow: true}
	s, err := replies.open(ctx, link)
	if err != nil {
		return nil, err
	}
	return replyTopic{s, replies.filter}, nil
}

// hello has the broker send far ahead of the flow. A broker drops what overflows a
// session's short queue, and messages in flight take no place there.
func (sub *subscription) hello(window int) packets.Connect {
	ahead, expiry := mostAhead, uint32(1) // a session that ends with its connection cannot be taken over
	if sub.keepsToWindow {
		ahead, expiry = min(window, ahead), 0
	}
	if sub.durable {
		expiry = math.MaxUint32
	}
	return packets.Connect{
		ClientID: cmp.Or(sub.clientID, randomID()), CleanStart: !sub.durable,
		Properties: &packets.Properties{ReceiveMaximum: new(uint16(ahead)), SessionExpiryInterval: &expiry},
	}
}

func (sub *subscription) open(ctx context.Context, link nodes.Link) (_ nodes.Source, err error) {
	s := &source{
		plan: sub, inbox: newInbox(link), notice: link.Notice, warnsOfQoS0: sub.durable,
		subscribed: make(chan struct{}, 1), resubscribed: make(chan struct{}, 1),
	}
	hello, from := sub.hello(link.Window), sub.resumption.Load()
	if from != nil {
		hello.ClientID, hello.CleanStart = from.clientID, false
	}
	if s.session, err = dial(ctx, sub.connection, hello); err != nil {
		return nil, err
	}
	sub.resumption.Store(nil) // only now, since a try that fails must leave the session for the next
	s.clientID, s.backlog.resumes = hello.ClientID, !sub.keepsToWindow
	if s.accepted.SessionPresent {
		s.backlog.strain() // all that is in flight comes at once
		s.backlog.ids = cmp.Or(from, &resumption{}).ids
	}
	if sub.durable {
		sub.checkSession(s.accepted, link)
	}
	s.start(link.Lost, s.handle)
	if err = s.subscribe(); err == nil {
		_, err = nodes.During(ctx, s.life, s.subscribed)
	}
	if err != nil {
		_ = s.Close()
		return nil, nodes.Outage(fmt.Errorf("cannot subscribe to %s: %w", sub.filter, err))
	}
	return s, nil
}

func (sub *subscription) checkSession(accepted *packets.Connack, link nodes.Link) {
	if sub.begun.Swap(true) && !accepted.SessionPresent {
		link.Notice("the broker lost this session, with any messages in it; on Mosquitto, set `persistence true`")
	}
	if kept := accepted.Properties.SessionExpiryInterval; kept != nil && *kept < math.MaxUint32 {
		link.Notice("the broker ends a session that has been away for long, with its messages; see its limit on session expiry")
	}
}

// unsubscribe ends the session, by starting a clean one that ends with its connection.
func (sub *subscription) unsubscribe(ctx context.Context) error {
	s, err := dial(ctx, sub.connection, packets.Connect{ClientID: sub.clientID, CleanStart: true})
	if err != nil {
		return err
	}
	sub.begun.Store(false)
	s.start(func(error) {}, func(packets.Packet) error { return nil })
	return s.Close()
}
