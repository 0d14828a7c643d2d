package nats

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

// lookEvery is how often a busy sink on a topic asks which streams hold it.
const lookEvery = 2 * time.Second

// A target is the plan of a sink. Its pattern covers each subject that it may write to.
type target struct {
	nodes.Endpoint
	pattern string
	fixed   bool
}

func (t *target) isTopic() bool { return t.Topic.Value != nil }

func (t *target) open(ctx context.Context, link nodes.Link) (_ nodes.Sink, err error) {
	s := &sink{target: t, denials: newDenials()}
	if s.client, err = dial(ctx, t.Connection, link, s.denials.add); err != nil {
		return nil, err
	}
	if err = s.ask(ctx, s.findTarget); err != nil {
		_ = s.Close()
		return nil, nodes.Outage(err)
	}
	return s, nil
}

func (s *sink) findTarget(ctx context.Context) error {
	switch {
	case s.Replies:
		return nil
	case s.isTopic():
		return s.lookForStreams(ctx)
	}
	if s.streamed = []string{">"}; !s.fixed {
		return nil
	}
	stream, err := s.ensureStream(ctx, s.pattern, s.Declare, jetstream.WorkQueuePolicy)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	switch s.duplicates = config.Duplicates; {
	case config.NoAck:
		return errors.New("the stream has no_ack set, so it confirms nothing")
	case s.ExactlyOnce && s.duplicates == 0:
		return errors.New("the stream has no duplicate window, so exactly-once cannot hold")
	}
	return nil
}

// lookForStreams makes the subjects of a topic that streams hold as safe as a queue.
// A server with no JetStream, or a user who may not ask, has only core subjects.
func (s *sink) lookForStreams(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.denials.mayAsk, cancel)()
	names, err := s.streamNames(ctx, s.pattern)
	if err == nil {
		err = s.noteSubjects(ctx, names)
	}
	s.lookedAt = time.Now()
	if s.denials.mayAsk.Err() != nil || errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return nil
	}
	return err
}

// noteSubjects takes a stream that it cannot look at to hold the whole topic, unless it only ran out of time.
func (s *sink) noteSubjects(ctx context.Context, streams []string) error {
	var subjects []string
	for _, name := range streams {
		if s.fixed {
			subjects = []string{s.pattern}
			break
		}
		switch stream, err := s.js.Stream(ctx, name); {
		case errors.Is(err, context.DeadlineExceeded):
			return err
		case err != nil:
			subjects = append(subjects, s.pattern)
		default:
			subjects = append(subjects, stream.CachedInfo().Config.Subjects...)
		}
	}
	s.streamed = subjects
	return nil
}

// keepLooking finds a stream that is made after the sink, as by a flow that starts later.
// Trouble with JetStream must not stop core subjects, so a look that fails changes nothing.
func (s *sink) keepLooking(ctx context.Context) {
	if s.isTopic() && !s.stores(s.pattern) && s.denials.mayAsk.Err() == nil && time.Since(s.lookedAt) >= lookEvery {
		ctx, cancel := context.WithTimeout(ctx, lookEvery/2)
		defer cancel()
		_ = s.ask(ctx, s.lookForStreams)
	}
}

// stores tells whether JetStream is to confirm a subject's messages.
func (s *sink) stores(subject string) bool {
	return slices.ContainsFunc(s.streamed, func(pattern string) bool { return covers(pattern, subject) })
}
