package amqp10

import (
	"sync"

	"flowbridge/nodes/amqp10/codec"
)

// A backlog stops the socket while go-amqp holds too many bytes that the source has not taken. Credit is given by the
// size of recent messages, and says nothing of those to come. It holds nothing up until it has a limit.
type backlog struct {
	mu   sync.Mutex
	room *sync.Cond
	// bytes counts whole messages, and partial the one that is arriving.
	limit, bytes, partial int
	// awaited counts the calls that need an answer from behind the messages.
	awaited int
}

func newBacklog() *backlog {
	b := new(backlog)
	b.room = sync.NewCond(&b.mu)
	return b
}

// admit takes the fields of a transfer frame, and the size of its payload.
func (b *backlog) admit(transfer []any, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit == 0 {
		return
	}
	for b.bytes > b.limit && b.awaited == 0 {
		b.room.Wait()
	}
	b.partial += size
	if aborted, _ := codec.Field[bool](transfer, transferAbortedField); aborted {
		b.partial = 0
	} else if more, _ := codec.Field[bool](transfer, transferMoreField); !more {
		b.bytes, b.partial = b.bytes+b.partial, 0
	}
}

func (b *backlog) setLimit(bytes int) { b.change(func() { b.limit = bytes }) }

func (b *backlog) taken(bytes int) { b.change(func() { b.bytes -= bytes }) }

// lift lets the socket read on without limit, until restore is called.
func (b *backlog) lift() (restore func()) {
	b.change(func() { b.awaited++ })
	return func() { b.change(func() { b.awaited-- }) }
}

func (b *backlog) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	b.room.Signal()
}
