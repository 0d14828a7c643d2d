package amqp10

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"sync"

	"github.com/Azure/go-amqp"

	"flowbridge/nodes"
)

type source struct {
	*client
	receiver *amqp.Receiver
	from     nodes.Destination

	mu     sync.Mutex
	credit credit
	// waiting says that a Receive has use for more messages.
	waiting bool
}

type receipt struct {
	delivery *amqp.Message
	size     int
}

// deliveryID is where a go-amqp message keeps its number in the session, for which it has no method.
var deliveryID, _ = reflect.TypeFor[amqp.Message]().FieldByName("deliveryID")

func idOf(ack nodes.Ack) uint64 {
	return reflect.ValueOf(ack.Receipt.(receipt).delivery).Elem().FieldByIndex(deliveryID.Index).Uint()
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	s.update(func() { s.waiting = true })
	delivery, err := s.receiver.Receive(ctx, nil)
	if err == nil {
		batch = s.gather(batch, delivery)
	}
	s.update(func() {
		s.waiting = false
		for _, received := range batch {
			s.credit.received(received.Receipt.(receipt).size)
		}
	})
	return batch, explain(err)
}

// gather converts a delivery, and those that wait behind it.
func (s *source) gather(batch []nodes.Received, delivery *amqp.Message) []nodes.Received {
	for ; delivery != nil; delivery = s.receiver.Prefetched() {
		encoded := delivery.GetData()
		if len(delivery.Data) > 1 {
			encoded = bytes.Join(delivery.Data, nil)
		}
		delivery.Data = nil
		s.socket.backlog.taken(len(encoded))
		m, err := s.broker.incoming(encoded, s.from.Name)
		batch = append(batch, nodes.Received{Message: m, Receipt: receipt{delivery, len(encoded)}, Err: err})
		if len(batch) >= cap(batch) {
			break
		}
	}
	return batch
}

// update makes a change, then asks the broker for what there is room for.
func (s *source) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.waiting {
		if more := s.credit.grant(); more > 0 {
			_ = s.receiver.IssueCredit(uint32(more)) // fails only during a drain
		}
	}
}

// Ack sends one frame for each run of deliveries.
func (s *source) Ack(ctx context.Context, acks []nodes.Ack) error {
	defer s.socket.hold()()
	defer s.socket.alsoAccepted.Store(0)
	for rest := acks; len(rest) > 0; {
		run, first := 1, idOf(rest[0])
		for run < len(rest) && idOf(rest[run]) == first+uint64(run) {
			run++
		}
		s.socket.alsoAccepted.Store(uint32(run - 1))
		if err := s.receiver.AcceptMessage(ctx, rest[0].Receipt.(receipt).delivery); err != nil {
			return explain(err)
		}
		rest = rest[run:]
	}
	s.update(func() {
		for _, ack := range acks {
			s.credit.acknowledged(ack.Receipt.(receipt).size)
		}
	})
	return nil
}

// Sync attaches a link to nowhere. A session's frames are handled in order, so
// the broker's answer, be it a no, follows the acknowledgements.
func (s *source) Sync(ctx context.Context) error {
	defer s.socket.backlog.lift()()
	sender, err := s.session.Load().NewSender(ctx, "", nil)
	if _, refused := err.(*amqp.Error); refused { //nolint:errorlint // a wrapped one ended the session
		return nil
	}
	if err == nil {
		err = sender.Close(ctx)
	}
	return explain(err)
}

type replyQueue struct{ *source }

func (q replyQueue) ReplyTo() string { return q.from.AsReplyTo() }

// sizeAtFirst is the size of message that a source expects until it has seen one.
const sizeAtFirst = 4 << 20

// credit works out how many messages the broker may send. AMQP counts messages,
// so the bound on bytes is kept by going on the size of the latest ones.
type credit struct {
	window, windowBytes int
	// promised is credit that no Receive has used yet.
	promised        int
	held, heldBytes int
	// size is the largest size of late, or zero before the first message.
	size int
}

func (c *credit) received(size int) {
	c.promised--
	c.held++
	c.heldBytes += size
	c.size = max(size, c.size-c.size/64, 1)
}

func (c *credit) acknowledged(size int) {
	c.held--
	c.heldBytes -= size
}

// grant returns the credit to add now. It waits for a worthwhile amount while some is left.
func (c *credit) grant() int {
	room := min(c.window-c.held, (c.windowBytes-c.heldBytes)/cmp.Or(c.size, sizeAtFirst))
	if c.held == 0 {
		room = max(room, 1)
	}
	more := room - c.promised
	if more <= 0 || more < c.promised/4 {
		return 0
	}
	c.promised += more
	return more
}
