package stomp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"flowbridge/internal/message"
	"flowbridge/internal/rabbitrules"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

type source struct {
	*session
	sub  *subscription
	from nodes.Destination
	link nodes.Link
	// ownQueue is the RabbitMQ queue, if any, that ends with the source.
	ownQueue string
	// claimed says that a subscription holds the source's identity.
	claimed    atomic.Bool
	subscribed atomic.Bool

	// These belong to Receive.
	subscribing *stompclient.Batch
	// frames were taken from the connection, and outlast a cancelled Receive.
	frames []stompclient.Frame
	ended  bool
	// groupsChecked is when the queue was last found to hide no group ids.
	groupsChecked time.Time

	// These belong to Ack and Sync.
	synced   bool
	lastAcks *stompclient.Batch

	// unacked is kept only where acknowledgements are cumulative.
	unackedMu sync.Mutex
	unacked   []*receipt
}

func newSource(session *session, sub *subscription, from nodes.Destination, link nodes.Link) *source {
	s := &source{session: session, sub: sub, from: from, link: link}
	switch {
	case s.dialect != rabbitMQ:
	case sub.Temporary:
		s.ownQueue = from.Name
	case from.Kind == nodes.Topic && sub.Durable == "" && sub.Headers["x-queue-name"] == "" && sub.Headers["durable"] == "":
		s.ownQueue = "flowbridge.subscriber." + uuid.NewString()
	}
	return s
}

func (s *source) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	b, id := s.NewBatch(), header{Name: "id", Value: s.sub.id()}
	if s.ownQueue != "" {
		// Left to RabbitMQ it goes a moment later, and costs any STOMP client that sends to it meanwhile its connection.
		_ = b.Add("UNSUBSCRIBE", false, id, header{Name: "durable", Value: "true"}, header{Name: "x-queue-name", Value: s.ownQueue})
	}
	if s.claimed.Load() && s.dialect == artemis {
		if s.subscribed.Load() {
			_ = b.Add("UNSUBSCRIBE", false, id) // its messages must be back before the claim is free
		}
		_ = b.Add("UNSUBSCRIBE", false, s.artemisClaim("claim")...)
	}
	_ = b.Write(ctx) // these only tidy up
	if err := s.leave(); s.link.Identity != "" && err != nil && !isRefusal(err) {
		rabbitrules.Stranded(s.link.Identity, s.dialer.connection.Heartbeat)
	}
	return nil
}

// subscribe asks once, and may be called again if its context ended the wait.
func (s *source) subscribe(ctx context.Context) error {
	if s.subscribing == nil {
		b := s.NewBatch()
		if err := b.Add("SUBSCRIBE", true, s.subscribeHeaders()...); err != nil {
			return nodes.Outage(err)
		}
		if err := b.Write(s.life); err != nil {
			return err
		}
		s.subscribing = b
		s.subscribed.Store(true)
	}
	return s.subscribing.Result(ctx)
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	err := s.subscribe(ctx)
	for err == nil && len(batch) == 0 {
		if s.ended {
			return batch, io.EOF
		}
		if len(s.frames) == 0 {
			s.frames, err = s.Take(ctx, s.frames, cap(batch))
		}
		if err == nil {
			err = s.checkNoGroups(ctx)
		}
		if err == nil {
			err = s.lookUpMaps(ctx)
		}
		if err == nil {
			batch, err = s.handOver(batch)
		}
	}
	if err != nil {
		return batch[:0], outageIfRefused(err)
	}
	return batch, nil
}

// handOver turns the frames taken into messages, as far as the batch has room.
func (s *source) handOver(batch []nodes.Received) ([]nodes.Received, error) {
	count := min(len(s.frames), cap(batch))
	for i := range count {
		f := &s.frames[i]
		if s.ended = s.sub.Browse && endsBrowse(f); s.ended {
			break
		}
		id := s.ackID(f)
		if advice := s.reasonToSetAside(f); advice != "" {
			if err := s.setAside(id, advice); err != nil {
				return batch, err
			}
			continue
		}
		m, err := s.read(f, id, s.from)
		if body := s.bodyOf(f); s.sub.Browse && (body == hiddenBody || body == emptyBody) {
			err = nodes.ErrBodyHidden
		}
		batch = append(batch, nodes.Received{Message: m, Receipt: s.newReceipt(id), Err: err})
	}
	kept := copy(s.frames, s.frames[count:])
	clear(s.frames[kept:])
	s.frames = s.frames[:kept]
	return batch, nil
}

func (s *source) ackID(f *stompclient.Frame) string {
	// On Artemis the two are equal, and a property named ack would hide the real one.
	if s.Version == stompclient.V12 && s.dialect != artemis {
		return f.Get("ack")
	}
	return f.Get("message-id")
}

const (
	emptyOnActiveMQ = "ActiveMQ sent a frame with no usable body, which may be a stream or object message, or a map on a topic. " +
		"It was not delivered: the broker moves a persistent one to its dead-letter queue, and discards others. " +
		"Use a jms or amqp10:// connection, or set stomp.inline_maps or stomp.accept_empty"
	emptyOnArtemis = "Artemis sent a frame with no usable body, which may be a map, stream or object message. " +
		"It was not delivered, and stays on the broker. Use a jms or amqp10:// connection, or set stomp.accept_empty"
)

var tooLarge = fmt.Sprintf("a message is larger than %d MiB, and was left to the broker; take it away there", message.MaxSize>>20)

// reasonToSetAside says why a frame does not hold its whole message, if it may not.
func (s *source) reasonToSetAside(f *stompclient.Frame) string {
	switch body := s.bodyOf(f); {
	case f.Oversize:
		return tooLarge
	case s.sub.Browse, body != hiddenBody && (body != emptyBody || s.sub.AcceptEmpty):
		return ""
	case s.dialect == artemis:
		return emptyOnArtemis
	}
	return emptyOnActiveMQ
}

// setAside leaves a message with the broker, which alone has all of it. Only
// ActiveMQ answers a NACK by keeping the message out of the way.
func (s *source) setAside(id, advice string) error {
	s.link.Notice(advice)
	switch {
	case s.dialect == plain:
		return nodes.Outage(errors.New(advice)) // the next ACK would cover it
	case s.dialect != activeMQ || s.sub.Browse:
		return nil
	}
	b := s.NewBatch()
	if err := s.addAck(b, "NACK", id, false); err != nil {
		return err
	}
	return b.Write(s.life)
}
