package amqp

import (
	"sync"

	"flowbridge/nodes"
)

// An inbox holds the deliveries that a source has not taken yet, within a bound on their bytes: prefetch counts only
// messages. When it is full, it has the connection stop reading. Where that would hold up other flows it overflows
// instead: it drops all later deliveries, unacknowledged, for the broker to deliver again.
type inbox struct {
	maxBytes int
	// closed ends a wait for room. It is nil on a shared connection, which never waits.
	closed      <-chan struct{}
	ready, room chan struct{}

	mu         sync.Mutex
	deliveries []content
	bytes      int
	awaiting   int // calls that need an answer from behind the deliveries
	dropping   bool
	overflowed bool
	// unacked counts what was taken and is not acknowledged yet.
	unacked int
}

func newInbox(maxBytes int) *inbox {
	return &inbox{maxBytes: maxBytes, ready: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

func (b *inbox) admit(size int) bool {
	for {
		b.mu.Lock()
		full := b.bytes > 0 && b.bytes+size > b.maxBytes
		if full && b.closed == nil {
			b.dropping, b.overflowed = true, true
		}
		dropping, waits := b.dropping, full && b.awaiting == 0
		b.mu.Unlock()
		if dropping || !waits {
			return !dropping
		}
		b.caughtUp()
		select {
		case <-b.room:
		case <-b.closed:
			b.drop()
		}
	}
}

func (b *inbox) arrived(delivery content) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deliveries = append(b.deliveries, delivery)
	b.bytes += delivery.size()
}

func (b *inbox) caughtUp() { nodes.Wake(b.ready) }

func (*inbox) answered(uint64, bool, bool) {}

// take removes up to limit deliveries. It is spent once it has overflowed, and all that it kept is acknowledged.
func (b *inbox) take(limit int) (taken []content, spent bool) {
	b.change(func() {
		limit = min(limit, len(b.deliveries))
		if taken, b.deliveries = b.deliveries[:limit:limit], b.deliveries[limit:]; len(b.deliveries) == 0 {
			b.deliveries = nil
		}
		for i := range taken {
			b.bytes -= taken[i].size()
		}
		b.unacked += limit
		spent = b.overflowed && b.unacked == 0
	})
	return taken, spent
}

func (b *inbox) acknowledged(count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unacked -= count; b.overflowed {
		b.caughtUp()
	}
}

// answering reads on without limit while call waits for the broker.
func (b *inbox) answering(call func() error) error {
	b.change(func() { b.awaiting++ })
	defer b.change(func() { b.awaiting-- })
	return call()
}

// drop turns all further deliveries away, so that the connection reads on to its end.
func (b *inbox) drop() { b.change(func() { b.dropping = true }) }

func (b *inbox) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	nodes.Wake(b.room)
}
