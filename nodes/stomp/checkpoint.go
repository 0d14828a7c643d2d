package stomp

import (
	"context"
	"errors"
	"slices"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

func (s *transactionalSink) TakeCheckpoint(ctx context.Context, queueName string) ([]byte, error) {
	if s.watching == nil {
		s.watching = s.NewBatch()
		err := s.watching.Add("SUBSCRIBE", true, header{Name: "destination", Value: s.address(nodes.Queue.Named(queueName))},
			header{Name: "id", Value: "checkpoint"}, header{Name: "ack", Value: releaseOf(s.Server).ackModeInTransactions()})
		if err = errors.Join(err, s.watching.Write(s.life)); err != nil {
			return nil, outageIfRefused(err)
		}
	}
	if err := s.watching.Result(ctx); err != nil {
		return nil, outageIfRefused(err)
	}
	frames, err := s.Take(ctx, nil, 1)
	if err != nil {
		return nil, outageIfRefused(err)
	}
	s.taken = append(s.taken, frames[0].Get("ack"))
	return frames[0].Body, nil
}

func (s *transactionalSink) Commit(ctx context.Context, batch []nodes.Delivery, queueName string, checkpoint []byte) error {
	f, err := s.stage(ctx, len(batch)+1, func(f *flight) error {
		for i := range batch {
			s.add(f, &batch[i])
		}
		return s.composer.compose(f, &message.Message{Body: checkpoint}, nodes.Queue.Named(queueName))
	})
	if err != nil || slices.ContainsFunc(batch, func(d nodes.Delivery) bool { return d.Verdict == nodes.Failed }) {
		return err
	}
	// What is left to have been refused is the checkpoint's own part.
	if err := f.Result(ctx); err != nil {
		return nodes.Outage(err)
	}
	// These are not staged with the rest, since not every release takes an ACK again after an ABORT.
	for _, id := range s.taken {
		if err := s.Request(ctx, "ACK", header{Name: "id", Value: id}, f.transaction); err != nil {
			return outageIfRefused(err)
		}
	}
	wait, err := s.commit(ctx, f)
	if err != nil {
		return err
	}
	s.taken = nil
	return wait(ctx)
}
