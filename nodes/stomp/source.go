package stomp

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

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
	// cumulative says that an acknowledgement covers every older message.
	cumulative bool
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

	// awaited counts the messages that were handed over and have not been through Ack, which wakes acked.
	awaited atomic.Int64
	acked   chan struct{}

	// unacked is kept only where acknowledgements are cumulative.
	unackedMu sync.Mutex
	unacked   []*receipt
}

func newSource(session *session, sub *subscription, from nodes.Destination, link nodes.Link) *source {
	s := &source{session: session, sub: sub, from: from, link: link, acked: make(chan struct{}, 1)}
	// Single acknowledgements make ActiveMQ a third slower, so it is spared them where that costs little.
	s.cumulative = s.dialect == plain || s.dialect == activeMQ && link.Straight && from.Kind == nodes.Queue && !sub.acksSingly.Load()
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
	if s.guardsGroups() && s.subscribed.Load() {
		_ = b.Add("UNSUBSCRIBE", false, header{Name: "id", Value: groupTrap}) // what is handed back first comes again first
	}
	if s.claimed.Load() && s.dialect == artemis {
		if s.subscribed.Load() {
			_ = b.Add("UNSUBSCRIBE", false, id) // its messages must be back before the claim is free
		}
		_ = b.Add("UNSUBSCRIBE", false, s.artemisClaim("claim")...)
	}
	_ = b.Write(ctx) // these only tidy up
	if err := s.leave(); err != nil && !isRefusal(err) && s.needsClaim() && !s.claimed.Load() {
		rabbitrules.Stranded(s.link.Identity, s.dialer.connection, s.dialer.connection.Heartbeat)
	}
	return nil
}

// subscribe asks once, and may be called again if its context ended the wait.
func (s *source) subscribe(ctx context.Context) error {
	if s.subscribing == nil {
		b := s.NewBatch()
		if err := errors.Join(s.addGroupTrap(b), b.Add("SUBSCRIBE", true, s.subscribeHeaders()...)); err != nil {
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
	err := s.checkNoGroups(ctx)
	if err == nil {
		err = s.subscribe(ctx)
	}
	for err == nil && len(batch) == 0 {
		if s.ended {
			return batch, io.EOF
		}
		if len(s.frames) == 0 {
			s.frames, err = s.Take(ctx, s.frames, cap(batch))
		}
		if err == nil {
			err = s.lookUpMaps(ctx)
		}
		if err == nil {
			batch, err = s.handOver(ctx, batch)
		}
	}
	if err != nil {
		return batch[:0], outageIfRefused(err)
	}
	return batch, nil
}

// handOver turns the frames taken into messages, as far as the batch has room.
func (s *source) handOver(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	used := 0
	defer func() { s.frames = slices.Delete(s.frames, 0, used) }()
	for ; used < len(s.frames) && len(batch) < cap(batch); used++ {
		f := &s.frames[used]
		if s.ended = s.sub.Browse && endsBrowse(f); s.ended {
			break
		}
		id, advice := s.ackID(f), s.reasonToSetAside(f)
		trapped := s.trapsGroups() && f.Get("subscription") == groupTrap
		switch {
		case trapped && !s.guardsGroups():
			s.link.Notice(groupLostOnTopic)
			continue
		case (trapped || advice != "" && s.cumulative && !s.mayNack(f)) && len(batch) > 0:
			return batch, nil // this frame ends the connection, so these go first
		case trapped:
			return batch, s.failOnceAcked(ctx, errHiddenGroup)
		case advice != "":
			if err := s.setAside(ctx, f, advice); err != nil {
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
	return batch, nil
}

func (s *source) ackID(f *stompclient.Frame) string {
	// On Artemis the two are equal, and a property named ack would hide the real one.
	if s.Version == stompclient.V12 && s.dialect != artemis {
		return f.Get("ack")
	}
	return f.Get("message-id")
}
