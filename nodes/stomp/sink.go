package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

const (
	// stallTime is how long a broker may sit on messages before the status says so.
	stallTime = 3 * time.Second
	// rabbitMQFrame is RabbitMQ's default limit, past which it hangs up without a word.
	rabbitMQFrame = 4 << 20
)

// A sink writes each batch at once, and confirms each message on its receipt.
type sink struct {
	*session
	composer composer
	link     nodes.Link
	kind     nodes.DestinationKind
	// fixed says that every message goes to the same destination.
	fixed   bool
	replies bool
	// sentHuge outlasts its batch, since any later call may be the first to see the hang-up.
	sentHuge atomic.Bool

	stallsMu sync.Mutex
	stalls   int
}

func openSink(ctx context.Context, d *dialer, e nodes.Endpoint, fixed string, link nodes.Link) (nodes.Sink, error) {
	session, err := d.open(ctx, "", link)
	if err != nil {
		return nil, err
	}
	s := &sink{session: session, link: link, kind: e.Kind(), fixed: fixed != "", replies: e.Replies}
	s.composer.dialect = s.dialect
	switch {
	case s.dialect == activeMQ:
		release, encoding := releaseOf(s.Server), d.settings.TextEncoding
		s.composer.javaText = encoding == "java" || encoding != "utf-8" && release.wantsJavaText()
		s.composer.mapsHoldBytes = release.mapsHoldBytes()
		return &transactionalSink{sink: s}, nil
	case e.ExactlyOnce:
		err = fmt.Errorf("exactly-once over STOMP needs ActiveMQ Classic, since %s is not known to commit an acknowledgement and a send together; "+
			"use an amqp10:// connection to Artemis, a jms connection, or at-least-once", s.name)
	case s.fixed && s.doubtsReceipts(s.kind.Named(fixed)):
		err = s.requireQueue(ctx, fixed, e.Declare)
	}
	if err != nil {
		_ = s.Close()
		return nil, nodes.Outage(err)
	}
	return s, nil
}

// A flight is the frames of one write, and the deliveries among them.
type flight struct {
	*stompclient.Batch
	// sent has each delivery at the place of its receipt.
	sent        []sent
	transaction header
	// echoed says that its frames ask for no receipts, since an echo follows them.
	echoed bool
}

type sent struct {
	*nodes.Delivery
	to nodes.Destination
}

func (s *sink) newFlight(size int) *flight {
	return &flight{Batch: s.NewBatch(), sent: make([]sent, 0, size)}
}

// add writes a delivery into a flight, or fails it as a bad message.
func (s *sink) add(f *flight, d *nodes.Delivery) {
	to, err := s.destinationOf(d.Address.Name)
	if err == nil {
		err = s.composer.compose(f, d.Message, to)
	}
	if err != nil {
		d.Fail(nodes.BadMessage(err))
		return
	}
	f.sent = append(f.sent, sent{d, to})
}

func (s *sink) destinationOf(name string) (nodes.Destination, error) {
	if !s.replies {
		return s.kind.Named(name), nil
	}
	return nodes.ParseReplyTo(name, s.dialect != rabbitMQ)
}

func (s *sink) Send(ctx context.Context, batch []nodes.Delivery) (nodes.Wait, error) {
	f := s.newFlight(len(batch))
	for i := range batch {
		before := f.Size()
		s.add(f, &batch[i])
		if f.Size()-before >= rabbitMQFrame {
			s.sentHuge.Store(true)
		}
	}
	s.markRouting(f)
	if err := s.watchingForStall(ctx, f.Write); err != nil {
		return nil, s.broken(err)
	}
	return func(ctx context.Context) error {
		broken := s.broken(s.watchingForStall(ctx, f.Wait))
		return cmp.Or(s.settle(ctx, f, broken == nil), broken)
	}, nil
}

// settle gives each verdict that is known, and returns the first outage.
func (s *sink) settle(ctx context.Context, f *flight, mayAsk bool) error {
	exists, outage := s.findQueues(ctx, f, mayAsk)
	for i, d := range f.sent {
		found, known := exists[d.to.Name]
		switch answer := f.Answer(i); {
		case isRefusal(answer):
			outage = cmp.Or(outage, s.refuse(d, answer))
		case answer != nil:
		case found || !s.doubtsReceipts(d.to):
			d.Confirm()
		case known && s.fixed:
			outage = cmp.Or(outage, nodes.Outage(missingQueue(d.to.Name)))
		case known:
			d.Fail(nodes.Refusal(missingQueue(d.to.Name)))
		}
	}
	return outage
}

var (
	aboutSize        = []string{"too large", "too big", "larger than", "length was exceeded", "maximum frame size", "exceeds the"}
	aboutDestination = []string{"not authorized", "not have permission", "access to topic", "not exist", "deleted destination", "not support"}
)

// refuse fails a delivery if the broker's no is about it alone, and otherwise
// returns the outage.
func (s *sink) refuse(d sent, refusal error) error {
	if says(refusal, aboutSize...) || !s.fixed && says(refusal, aboutDestination...) {
		d.Fail(nodes.Refusal(refusal))
		return nil
	}
	return nodes.Outage(refusal)
}

// broken marks the end of the connection as an outage, unless a message may be to
// blame: the engine then finds out which.
func (s *sink) broken(err error) error {
	switch {
	case says(err, aboutSize...), !s.fixed && says(err, aboutDestination...):
		return err
	case s.dialect == rabbitMQ && errors.Is(err, stompclient.ErrHungUp) && s.sentHuge.Load():
		return fmt.Errorf("%w, as RabbitMQ does for a message past its stomp.max_frame_size", err)
	case s.dialect == rabbitMQ && errors.Is(err, stompclient.ErrHungUp):
		return nodes.Outage(fmt.Errorf("%w, which RabbitMQ also does when a queue is full", err))
	}
	return outageIfRefused(err)
}

// watchingForStall reports a long wait, since STOMP has no frame by which a
// broker says that it has stopped reading.
func (s *sink) watchingForStall(ctx context.Context, wait func(context.Context) error) error {
	reported := make(chan struct{})
	timer := time.AfterFunc(stallTime, func() {
		s.countStall(1)
		close(reported)
	})
	err := wait(ctx)
	if !timer.Stop() {
		<-reported
		s.countStall(-1)
	}
	return err
}

func (s *sink) countStall(change int) {
	s.stallsMu.Lock()
	defer s.stallsMu.Unlock()
	if s.stalls += change; s.stalls == 0 {
		s.link.Blocked("")
	} else if s.stalls == change {
		s.link.Blocked("the broker has stopped taking messages; it may be short of memory or disk")
	}
}
