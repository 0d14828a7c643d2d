package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"flowbridge/nodes"
)

// unacknowledged is the receipt of a message at QoS 0, which has no packet id.
const unacknowledged uint16 = 0

var errResume = nodes.Outage(errors.New("the flow fell far behind, so it connects anew for any messages that the broker held back"))

type source struct {
	*session
	plan     *subscription
	clientID string
	inbox    *inbox
	backlog  backlog
	notice   func(string)
	// subscribed is woken by the broker's yes or by a message, since a session's backlog comes first.
	subscribed  chan struct{}
	warnsOfQoS0 bool
	// subscribes counts the requests, and resubscribed is woken by the answer to any but the first.
	subscribes   uint16
	resubscribed chan struct{}
}

func (s *source) handle(packet packets.Packet) error {
	switch p := packet.(type) {
	case *packets.Publish:
		return s.arrive(p)
	case *packets.Suback:
		if err := granted(p); err != nil {
			return nodes.Outage(fmt.Errorf("the broker refuses the subscription: %w", err))
		}
		if nodes.Wake(s.subscribed); p.PacketID > 1 {
			nodes.Wake(s.resubscribed)
		}
	}
	return nil
}

func (s *source) subscribe() error {
	options := packets.SubOptions{Topic: s.plan.filter, QoS: 1, RetainHandling: noRetained}
	if s.subscribes++; s.plan.durable {
		options.RetainHandling = retainedIfNew
	}
	return s.check(s.send(&packets.Subscribe{PacketID: s.subscribes, Subscriptions: []packets.SubOptions{options}, Properties: &packets.Properties{}}))
}

func granted(answer *packets.Suback) error {
	for _, code := range answer.Reasons {
		if code >= firstFailure {
			return reasonOf(code, answer.Properties)
		}
		if code == 0 {
			return errors.New("it grants only QoS 0, which sends nothing again")
		}
	}
	return nil
}

func (s *source) arrive(p *packets.Publish) error {
	switch {
	case p.QoS > 1:
		return nodes.Outage(errors.New("the session holds a subscription at QoS 2 that another client made; use another mqtt.client_id"))
	case p.QoS == 0 && s.warnsOfQoS0:
		s.warnsOfQoS0 = false
		s.notice("some messages are published at QoS 0, so the broker neither keeps them nor sends them again; publish at QoS 1")
	}
	nodes.Wake(s.subscribed)
	take, afterLoss := s.backlog.admit(p.PacketID)
	if afterLoss {
		s.notice("the broker dropped messages, because this session's queue was full or they expired; on Mosquitto, raise max_queued_messages")
	}
	if !take {
		nodes.Wake(s.inbox.filled)
	} else if s.inbox.put(s.life, nodes.Received{Message: toMessage(p), Receipt: p.PacketID}) {
		s.backlog.strain()
	}
	return nil
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	var quiet <-chan time.Time
	for {
		if batch = s.inbox.take(batch); len(batch) > 0 {
			return batch, nil
		}
		if quiet == nil && s.backlog.inDoubt() {
			quiet = time.After(lull)
		}
		select {
		case <-s.inbox.filled:
		case <-quiet:
			quiet = nil
			if s.backlog.halts() {
				// The answer shows that the broker has read each acknowledgement. A pong could
				// be an older ping's, and either may be dropped, so this is asked after each lull.
				_ = s.subscribe() // a failure ends the session
			}
		case <-s.resubscribed:
			s.plan.resumption.Store(&resumption{s.clientID, s.backlog.ids})
			s.life.Lose(errResume)
		case <-s.life.Done():
			return nil, s.life.Cause()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *source) Ack(_ context.Context, acks []nodes.Ack) error {
	all := make([]byte, 0, pubackSize*len(acks))
	for _, ack := range acks {
		if ack.Receipt != unacknowledged {
			all = appendPuback(all, ack.Receipt.(uint16))
		}
	}
	defer s.backlog.acknowledged(len(all) / pubackSize)
	return s.check(s.send(bytes.NewReader(all)))
}

// Sync relies on the broker reading packets in order.
func (s *source) Sync(ctx context.Context) error {
	defer s.inbox.overfill()()
	needed, err := s.ping()
	for err == nil && s.pongs.Load() < needed {
		_, err = nodes.During(ctx, s.life, s.ponged)
	}
	return err
}

// Close leaves a session that is to be resumed for the next connection to take
// over, since the broker drops more for a client that is away.
func (s *source) Close() error {
	if errors.Is(s.life.Cause(), errResume) {
		time.AfterFunc(takeoverTime, func() { _ = s.session.Close() })
		return nil
	}
	return s.session.Close()
}
