package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

type sink struct {
	*client
	*target
	denials *denials
	// streamed has the patterns whose messages JetStream confirms, as of lookedAt.
	streamed []string
	lookedAt time.Time
	// duplicates is how long the stream remembers an id.
	duplicates time.Duration
	// written counts batches, and read those of them that the server is known to have read.
	written atomic.Int64
	read    int64
}

func (s *sink) Remembers() (int, time.Duration) { return 0, s.duplicates }

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	s.keepLooking(ctx)
	answers := make([]jetstream.PubAckFuture, len(batch))
	for i := range batch {
		d := &batch[i]
		stored := s.stores(d.Address.Name)
		msg, err := s.prepare(d, stored)
		if err != nil {
			d.Fail(nodes.BadMessage(err))
			continue
		}
		if stored {
			answers[i], err = s.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0)) // a retry would change the order
		} else {
			err = s.conn.PublishMsg(msg)
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			d.Fail(nodes.BadMessage(fmt.Errorf("the message is larger than the server's max_payload of %d bytes", s.conn.MaxPayload())))
		} else if err != nil {
			return nil, s.life.Explain(err)
		}
	}
	number := s.written.Add(1)
	return func(ctx context.Context) error {
		return s.ask(ctx, func(ctx context.Context) error { return s.settle(ctx, batch, answers, s.awaitReading(ctx, number)) })
	}, nil
}

func (s *sink) prepare(d *nodes.Delivery, stored bool) (*nats.Msg, error) {
	subject := d.Address.Name
	if s.Replies {
		subject = strings.TrimPrefix(subject, topicPrefix)
		if err := checkSubject(subject); err != nil || strings.HasPrefix(subject, "$") {
			return nil, fmt.Errorf("%.100q is no subject to send a reply to", subject)
		}
	}
	msg, err := toMsg(d.Message, subject, stored)
	if err == nil && d.UniqueID != "" {
		msg.Header.Set(nats.MsgIdHdr, d.UniqueID)
	}
	return msg, err
}

// awaitReading makes sure that the server has read a batch, and so has said what it
// denies. One round trip serves all the batches that were written before it.
func (s *sink) awaitReading(ctx context.Context, batch int64) error {
	if batch <= s.read {
		return nil
	}
	written := s.written.Load()
	err := s.conn.FlushWithContext(ctx)
	if err == nil {
		err = s.denials.catchUp(ctx, s.conn)
	}
	if err == nil {
		s.read = written
	}
	return err
}

// settle, if the connection is broken, gives only the verdicts that are known.
func (s *sink) settle(ctx context.Context, batch []nodes.Delivery, answers []jetstream.PubAckFuture, broken error) error {
	for i := range batch {
		switch d := &batch[i]; {
		case d.Verdict != nodes.InDoubt:
		case answers[i] != nil && len(answers[i].Ok()) > 0:
			d.Confirm()
		case broken == nil:
			broken = s.settleOne(ctx, d, answers[i])
		}
	}
	return broken
}

// settleOne takes no answer for a core subject.
func (s *sink) settleOne(ctx context.Context, d *nodes.Delivery, answer jetstream.PubAckFuture) error {
	switch denial := s.denials.take(strings.TrimPrefix(d.Address.Name, topicPrefix)); {
	case denial != nil && s.fixed:
		return nodes.Outage(denial)
	case denial != nil:
		d.Fail(nodes.Refusal(denial))
	case answer == nil:
		d.Confirm()
	default:
		return s.await(ctx, d, answer)
	}
	return nil
}

func (s *sink) await(ctx context.Context, d *nodes.Delivery, answer jetstream.PubAckFuture) error {
	select {
	case <-answer.Ok():
		d.Confirm()
		return nil
	case err := <-answer.Err():
		return s.judge(ctx, d, fmt.Errorf("JetStream did not store the message for %s: %w", d.Address.Name, err))
	case <-ctx.Done():
		return nodes.Outage(fmt.Errorf("JetStream does not confirm: %w", ctx.Err()))
	}
}

// judge gives a verdict, or returns the error if the sink cannot go on.
func (s *sink) judge(ctx context.Context, d *nodes.Delivery, err error) error {
	const messageTooLarge, headersTooLarge, badRequest = 10054, 10097, 400
	answer, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case answered && (answer.ErrorCode == messageTooLarge || answer.ErrorCode == headersTooLarge):
		d.Fail(nodes.BadMessage(err))
	case answered && answer.Code == badRequest:
		d.Fail(nodes.Refusal(err))
	case answered: // the stream or the server is full
		d.Fail(nodes.Outage(err))
	case s.fixed || s.isTopic() || !s.outsideStreams(ctx, d.Address.Name):
		return nodes.Outage(err)
	default:
		d.Fail(nodes.Refusal(fmt.Errorf("no stream holds the subject %s", d.Address.Name)))
	}
	return nil
}

// outsideStreams tells a subject that no stream holds from one whose stream is down.
func (s *sink) outsideStreams(ctx context.Context, subject string) bool {
	_, err := s.js.StreamNameBySubject(ctx, subject)
	return errors.Is(err, jetstream.ErrStreamNotFound)
}

func (s *sink) Close() error {
	s.close(s.js.CleanupPublisher)
	return nil
}
