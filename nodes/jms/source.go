package jms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"

	"flowbridge/nodes"
)

const (
	// pollMillis bounds one wait in the adapter, and so how long a commit may queue behind it.
	pollMillis = 100
	// batchBytes is where the adapter stops adding messages to a batch.
	batchBytes = 4 << 20
)

type sourcePlan struct {
	*provider
	endpoint nodes.Endpoint
	address  []any
	// aside is the address for unreadable messages, or nil.
	aside        []any
	subscription string
	client       clientID
	redelivers   bool
	// readable counts the messages that were handed back with one that could not
	// be read. The next source acknowledges that many before it goes any further,
	// or they would share that message's fate.
	readable atomic.Int64
}

func (p *sourcePlan) open(ctx context.Context, link nodes.Link) (nodes.Source, error) {
	s := &source{plan: p, bytes: min(batchBytes, max(link.WindowBytes, 1))}
	s.progress = newProgress(int64(link.Window), p.readable.Load())
	err := p.openAlone(ctx, link, func(ctx context.Context, opened *session) error {
		s.session = opened
		return s.consume(ctx)
	})
	if err != nil {
		return nil, err
	}
	if p.endpoint.Temporary {
		return replyQueue{s}, nil
	}
	return s, nil
}

func (p *sourcePlan) unsubscribe(ctx context.Context) error {
	err := p.visit(ctx, nodes.Link{Log: slog.Default()}, p.client, func(ctx context.Context, s *session) (err error) {
		if _, err = s.call(ctx, "session", autoAcknowledge); err == nil {
			_, err = s.call(ctx, "unsubscribe", p.subscription)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot remove the subscription %s: %w", p.subscription, err)
	}
	return nil
}

// A source acknowledges in one of three ways, by its session's mode: single
// messages, where the provider can; else the whole session, in lock step with the
// engine; or not at all, where nothing would come again in any case.
type source struct {
	*session
	plan     *sourcePlan
	mode     int32
	bytes    int
	replyTo  string
	progress *progress

	// asked is a receive that outlived its Receive, and unread is what did not fit into one.
	asked  <-chan answer
	unread []any
}

type replyQueue struct{ *source }

func (q replyQueue) ReplyTo() string { return q.replyTo }

func (s *source) consume(ctx context.Context) error {
	e := s.plan.endpoint
	if e.ExactlyOnce && s.failsOver {
		return errFailsOver
	}
	switch {
	case !s.plan.redelivers:
		s.mode = autoAcknowledge
	case s.individualMode != 0:
		s.mode = s.individualMode
	}
	if _, err := s.call(ctx, "session", s.mode); err != nil {
		return err
	}
	settings := map[string]any{
		"how": consumerKind(e), "address": s.plan.address, "subscription": s.plan.subscription,
		"individual": s.mode != transacted && s.mode != autoAcknowledge,
	}
	if e.Selector != "" {
		settings["selector"] = e.Selector
	}
	if s.plan.aside != nil {
		settings["aside"] = s.plan.aside
	}
	replyTo, err := s.call(ctx, "consume", settings)
	switch {
	case err == nil:
		s.replyTo = replyTo.(string)
		return nil
	case e.Temporary:
		return fmt.Errorf("cannot make a temporary queue: %w", err)
	case e.Shared && (strings.Contains(err.Error(), "NoSuchMethod") || strings.Contains(err.Error(), "Unsupported")):
		return fmt.Errorf("this provider's client has no shared subscriptions; remove `shared`, or read a queue that is fed from the topic: %w", err)
	}
	return explainAddress(s.plan.address, err)
}

func consumerKind(e nodes.Endpoint) string {
	switch {
	case e.Temporary:
		return "temporary"
	case e.Browse:
		return "browse"
	case e.Shared && e.Durable != "":
		return "shared durable"
	case e.Shared:
		return "shared"
	case e.Durable != "":
		return "durable"
	}
	return "plain"
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	for len(s.unread) == 0 {
		if err := s.fetch(ctx, cap(batch)); err != nil {
			return batch, err
		}
	}
	count := min(len(s.unread), cap(batch))
	first := s.progress.give(count)
	for i, parts := range s.unread[:count] {
		received := incoming(parts.([]any))
		received.Receipt = first + int64(i)
		batch = append(batch, received)
	}
	clear(s.unread[:count])
	s.unread = s.unread[count:]
	return batch, nil
}

func (s *source) fetch(ctx context.Context, most int) (err error) {
	if s.asked == nil {
		if s.mode != autoAcknowledge {
			if most, err = s.progress.room(ctx, s.life, most, s.mode == transacted); err != nil {
				return err
			}
		}
		if s.asked, err = s.request(ctx, "receive", int32(most), int32(s.bytes), int32(pollMillis)); err != nil {
			return err
		}
	}
	a, err := nodes.During(ctx, s.life, s.asked)
	if err != nil {
		return err
	}
	s.asked = nil
	if f, ok := errors.AsType[*failure](a.err); ok && f.stage == "read" {
		s.plan.readable.Store(s.progress.unacknowledged() + int64(f.index))
		return nodes.Outage(fmt.Errorf("cannot read %w; it stays with the provider: make the queue for unreadable messages, or pass it over with a selector", f))
	}
	if a.err == nil && a.result == nil {
		return io.EOF
	}
	s.unread, _ = a.result.([]any)
	return a.err
}

// Ack returns once the broker has the acknowledgements, unless they must wait for the rest of their session.
func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	if s.mode == autoAcknowledge || len(acks) == 0 {
		return nil
	}
	finished, all := s.progress.finish(len(acks))
	if s.mode == transacted {
		if !all {
			return nil
		}
		// The adapter declines if it has received more meanwhile.
		if committed, err := s.call(ctx, "commit", finished); committed != true {
			return err
		}
	} else {
		numbers := make([]any, len(acks))
		for i, ack := range acks {
			numbers[i] = ack.Receipt
		}
		if _, err := s.call(ctx, "acknowledge", numbers); err != nil {
			s.life.Lose(err) // or a later acknowledgement would vouch for these
			return err
		}
	}
	s.progress.acknowledge(finished)
	return nil
}

func (s *source) AcksCumulatively() bool { return s.mode == transacted }

func (s *source) Sync(context.Context) error {
	if s.progress.settled() {
		return nil
	}
	return s.life.Explain(nodes.ErrSyncLater)
}
