package stomp

import (
	"context"
	"errors"
	"slices"

	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

type receipt struct {
	id    string
	ended bool
}

func (s *source) newReceipt(id string) *receipt {
	r := &receipt{id: id}
	s.awaited.Add(1)
	if s.cumulative {
		s.unackedMu.Lock()
		defer s.unackedMu.Unlock()
		s.unacked = append(s.unacked, r)
	}
	return r
}

// Ack takes one write. A subscription is either cumulative or not, and a
// cumulative one cannot leave a message behind.
func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	defer nodes.Wake(s.acked)
	defer s.awaited.Add(-int64(len(acks)))
	if s.cumulative {
		acks = s.lastOfFinishedPrefix(acks)
	}
	b := s.NewBatch()
	for i, ack := range acks {
		// ActiveMQ syncs its journal only for a receipt, which is slow, so one is
		// asked for only in a flow that has shown that it cares.
		if err := s.addAck(b, "ACK", ack.Receipt.(*receipt).id, s.synced && i == len(acks)-1); err != nil {
			return err
		}
	}
	s.lastAcks = b
	return outageIfRefused(b.Write(ctx))
}

func (s *source) AcksCumulatively() bool { return s.cumulative }

// failOnceAcked returns an outage, but not before the connection can end with no message repeated.
func (s *source) failOnceAcked(ctx context.Context, cause error) error {
	for s.awaited.Load() > 0 {
		select {
		case <-s.acked:
		case <-s.life.Done():
			return stompclient.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nodes.Outage(cause)
}

func (s *source) lastOfFinishedPrefix(acks []nodes.Ack) (last []nodes.Ack) {
	s.unackedMu.Lock()
	defer s.unackedMu.Unlock()
	for _, ack := range acks {
		ack.Receipt.(*receipt).ended = true
	}
	for ; len(s.unacked) > 0 && s.unacked[0].ended; s.unacked = s.unacked[1:] {
		last = append(last[:0], nodes.Ack{Receipt: s.unacked[0]})
	}
	return last
}

// withholdsAcks tells whether a message has ended behind one that has not.
func (s *source) withholdsAcks() bool {
	s.unackedMu.Lock()
	defer s.unackedMu.Unlock()
	return slices.ContainsFunc(s.unacked, func(r *receipt) bool { return r.ended })
}

func (s *source) addAck(b *stompclient.Batch, command, id string, receipt bool) error {
	if s.Version == stompclient.V12 {
		return b.Add(command, receipt, header{Name: "id", Value: id})
	}
	return b.Add(command, receipt, header{Name: "message-id", Value: id}, header{Name: "subscription", Value: s.sub.id()})
}

// Sync sends an empty transaction, as STOMP has no frame that does nothing.
func (s *source) Sync(ctx context.Context) error {
	s.synced = true
	b, name := s.NewBatch(), header{Name: "transaction", Value: "sync"}
	err := errors.Join(b.Add("BEGIN", false, name), b.Add("ABORT", true, name))
	if err == nil {
		err = b.Do(ctx)
	}
	if err == nil && s.lastAcks != nil {
		err = s.lastAcks.Result(ctx)
	}
	if err == nil && s.withholdsAcks() {
		return nodes.ErrSyncLater
	}
	return outageIfRefused(err)
}
