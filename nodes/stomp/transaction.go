package stomp

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

const (
	// transactionBytes keeps a transaction within a queue's memory limit, which is often 1 MB.
	// One that is past it waits for room that only its own commit could make.
	transactionBytes = 768 << 10
	// messageOverhead is what the broker counts for a message besides its body and properties.
	messageOverhead = 1100
	// echoQueue is particular to the connection, as every temporary queue is.
	echoQueue = "/temp-queue/echo"
)

// A transactionalSink sends to ActiveMQ, which syncs its journal for each frame that
// asks for a receipt, even within a transaction, and for each commit.
//
// The broker may commit the rest of a transaction in which it refused a SEND, so
// COMMIT is written only when every SEND is known to have been taken. One echo shows
// that for all of them. If it shows an error instead, the transaction is written
// again with receipts, which tell whose error it is.
type transactionalSink struct {
	*sink
	transactions int
	lastCommit   *stompclient.Batch
	// A login that may not have a temporary queue has askedForEchoes, but no echoes.
	askedForEchoes, echoes bool

	// These serve checkpoints.
	watching *stompclient.Batch
	taken    []string
}

func (s *transactionalSink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	for {
		count := s.Fits(batch)
		f, err := s.stage(ctx, count, func(f *flight) error {
			for i := range count {
				s.add(f, &batch[i])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		wait, err := s.commit(ctx, f)
		if batch = batch[count:]; err != nil || len(batch) == 0 {
			return wait, err
		}
		if err := wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (s *transactionalSink) Fits(batch []nodes.Delivery) (count int) {
	for size := 0; count < len(batch) && size < transactionBytes; count++ {
		size += batch[count].Message.Size() + messageOverhead
	}
	return count
}

// stage writes a transaction of about size frames, and fails the deliveries that the broker
// refuses. After an error it must not be committed; the broker rolls it back when the connection ends.
func (s *transactionalSink) stage(ctx context.Context, size int, fill func(*flight) error) (*flight, error) {
	if size > 1 && !s.askedForEchoes {
		err := s.watchingForStall(ctx, func(ctx context.Context) error { return s.ListenForEchoes(ctx, echoQueue) })
		if s.askedForEchoes, s.echoes = true, err == nil; err != nil && !isRefusal(err) {
			return nil, err
		}
	}
	f := s.newFlight(size)
	f.echoed = s.echoes
	err := s.write(ctx, f, fill)
	if err == nil && f.echoed && f.Answer(0) != nil {
		spoilt := f.transaction
		f = s.newFlight(size)
		if err = s.Request(ctx, "ABORT", spoilt); err == nil {
			err = s.write(ctx, f, fill)
		}
	}
	var outage error
	for i := 0; i < len(f.sent) && !f.echoed; i++ {
		if answer := f.Answer(i); isRefusal(answer) {
			outage = cmp.Or(outage, s.refuse(f.sent[i], answer))
		}
	}
	return f, cmp.Or(outage, s.broken(err))
}

// write begins a transaction, and waits for the answers to what fill puts in it.
func (s *transactionalSink) write(ctx context.Context, f *flight, fill func(*flight) error) error {
	s.transactions++
	f.transaction = header{Name: "transaction", Value: strconv.Itoa(s.transactions)}
	if err := errors.Join(f.Add("BEGIN", false, f.transaction), fill(f)); err != nil {
		return nodes.Outage(err)
	}
	if f.echoed {
		f.AddEcho(echoQueue)
	}
	return s.watchingForStall(ctx, func(ctx context.Context) error { return cmp.Or(f.Write(ctx), f.Wait(ctx)) })
}

func (s *transactionalSink) commit(ctx context.Context, f *flight) (nodes.Wait, error) {
	// If the last commit failed, this one would overtake its messages.
	if s.lastCommit != nil {
		if err := s.lastCommit.Result(ctx); err != nil {
			return nil, outageIfRefused(err)
		}
	}
	b := s.NewBatch()
	if err := errors.Join(b.Add("COMMIT", true, f.transaction), b.Write(ctx)); err != nil {
		return nil, outageIfRefused(err)
	}
	s.lastCommit = b
	return func(ctx context.Context) error {
		if err := s.watchingForStall(ctx, b.Result); err != nil {
			return outageIfRefused(err)
		}
		for _, d := range f.sent {
			if d.Verdict == nodes.InDoubt {
				d.Confirm()
			}
		}
		return nil
	}, nil
}
