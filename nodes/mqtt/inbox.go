package mqtt

import (
	"context"
	"sync"

	"flowbridge/nodes"
)

// An inbox holds what was read and not yet received. The receive maximum bounds
// neither bytes nor messages at QoS 0, so a full inbox stops the reading.
type inbox struct {
	limit  int
	notice func(string)
	// filled and eased wake the receiver and the reader.
	filled, eased chan struct{}

	mu      sync.Mutex
	waiting []nodes.Received
	size    int
	// overfilling says that an answer is awaited, which may be behind more messages.
	overfilling bool
}

func newInbox(link nodes.Link) *inbox {
	return &inbox{limit: link.WindowBytes / 4, notice: link.Notice, filled: make(chan struct{}, 1), eased: make(chan struct{}, 1)}
}

// sizeOf allows for what the smallest message takes in memory.
func sizeOf(r nodes.Received) int { return r.Message.Size() + 512 }

// put waits for room, and drops the message if the context ends first.
func (b *inbox) put(ctx context.Context, r nodes.Received) (waited bool) {
	for ; ctx.Err() == nil && !b.offer(r); waited = true {
		select {
		case <-b.eased:
		case <-ctx.Done():
		}
	}
	return waited
}

func (b *inbox) offer(r nodes.Received) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.size > b.limit && !b.overfilling:
		return false
	case b.size > 8*b.limit && r.Receipt == unacknowledged:
		b.notice("messages at QoS 0 came faster than the flow could take them, and were dropped; publish at QoS 1")
	default:
		b.waiting, b.size = append(b.waiting, r), b.size+sizeOf(r)
		nodes.Wake(b.filled)
	}
	return true
}

// take fills an empty batch as far as it can.
func (b *inbox) take(batch []nodes.Received) []nodes.Received {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch = batch[:copy(batch[:cap(batch)], b.waiting)]
	clear(b.waiting[:len(batch)])
	b.waiting = b.waiting[len(batch):]
	for _, r := range batch {
		b.size -= sizeOf(r)
	}
	nodes.Wake(b.eased)
	return batch
}

// overfill lets the reading go on past the limit, until its result is called.
func (b *inbox) overfill() (stop func()) {
	set := func(on bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.overfilling = on
		nodes.Wake(b.eased)
	}
	set(true)
	return func() { set(false) }
}
