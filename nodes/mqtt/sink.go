package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"flowbridge/nodes"
)

// A sink sends ahead, as far as the broker's receive maximum allows.
type sink struct {
	*session
	fixed, replies, retain bool
	maxPacket              int
	// unsent holds whole packets, so that one write carries many.
	unsent bytes.Buffer
	// free holds the packet ids that may be used.
	free chan uint16

	mu      sync.Mutex
	pending map[uint16]pending
}

// pending says where the answer to a publish goes.
type pending struct {
	answers chan<- answer
	index   int
}

type answer struct {
	index  int
	reason reason
}

func openSink(ctx context.Context, e nodes.Endpoint, fixed bool, link nodes.Link) (nodes.Sink, error) {
	settings := e.Own.(*SinkSettings)
	session, err := dial(ctx, e.Connection, packets.Connect{ClientID: cmp.Or(settings.ClientID, randomID()), CleanStart: true})
	if err != nil {
		return nil, err
	}
	limits := session.accepted.Properties
	s := &sink{
		session: session, fixed: fixed, replies: e.Replies, retain: settings.Retain, pending: map[uint16]pending{},
		maxPacket: int(*cmp.Or(limits.MaximumPacketSize, new(uint32(maxPacket)))),
		free:      make(chan uint16, max(min(link.Window, int(*cmp.Or(limits.ReceiveMaximum, new(uint16(math.MaxUint16))))), 1)),
	}
	for id := range cap(s.free) {
		s.free <- uint16(id + 1)
	}
	s.start(link.Lost, s.handle)
	if s.retain && limits.RetainAvailable != nil && *limits.RetainAvailable == 0 {
		return nil, nodes.Outage(errors.Join(errors.New("the broker keeps no retained messages; remove mqtt.retain"), s.Close()))
	}
	return s, nil
}

func (s *sink) handle(packet packets.Packet) error {
	ack, isAck := packet.(*packets.Puback)
	if !isAck {
		return nil
	}
	s.mu.Lock()
	p, known := s.pending[ack.PacketID]
	delete(s.pending, ack.PacketID)
	s.mu.Unlock()
	if known {
		p.answers <- answer{p.index, reasonOf(ack.ReasonCode, ack.Properties)}
		s.free <- ack.PacketID
	}
	return nil
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	answers, sent := make(chan answer, len(batch)), 0
	wait := func(ctx context.Context) error {
		for range sent {
			a, err := nodes.During(ctx, s.life, answers)
			if err != nil {
				return err
			}
			d := &batch[a.index]
			if err := publishFailure(a.reason, d.Address.Name, s.fixed, s.replies); err != nil {
				d.Fail(err)
			} else {
				d.Confirm()
			}
		}
		return nil
	}
	for i := range batch {
		if len(s.free) == 0 || s.unsent.Len() >= socketBuffer {
			if err := s.flush(); err != nil {
				return wait, err
			}
		}
		id, err := nodes.During(ctx, s.life, s.free)
		if err != nil {
			return wait, err
		}
		if err := s.encode(&batch[i], id); err != nil {
			batch[i].Fail(nodes.BadMessage(err))
			s.free <- id
			continue
		}
		s.mu.Lock()
		s.pending[id] = pending{answers, i}
		s.mu.Unlock()
		sent++
	}
	return wait, s.flush()
}

func (s *sink) flush() error { return s.check(s.send(&s.unsent)) }

// encode adds a whole packet to unsent, or nothing.
func (s *sink) encode(d *nodes.Delivery, id uint16) error {
	topic := d.Address.Name
	if s.replies {
		topic = strings.TrimPrefix(topic, topicPrefix)
		if checkTopic(topic) != nil || strings.HasPrefix(topic, "$") {
			return fmt.Errorf("%.100q is no topic to send a reply to", topic)
		}
	}
	publish, err := toPublish(d.Message, topic)
	if err != nil {
		return err
	}
	publish.PacketID, publish.Retain = id, s.retain
	before := s.unsent.Len()
	_, err = publish.WriteTo(&s.unsent)
	if size := s.unsent.Len() - before; size > s.maxPacket {
		err = fmt.Errorf("the message takes %d bytes, and the broker allows %d", size, s.maxPacket)
	}
	if err != nil {
		s.unsent.Truncate(before)
	}
	return err
}
