package amqp

import (
	"sync"

	"flowbridge/nodes"
)

// An outbox notes the broker's answers to what a sink has sent.
type outbox struct {
	room chan struct{}

	mu sync.Mutex
	// sends starts at the oldest that has no answer. The broker numbers them from 1, and that one is passed+1.
	sends  []*send
	passed uint64
}

func newOutbox() *outbox { return &outbox{room: make(chan struct{}, 1)} }

// add is false if the sends do not fit the window yet.
func (o *outbox) add(sends []send, window int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.sends)+len(sends) > window {
		return false
	}
	for i := range sends {
		o.sends = append(o.sends, &sends[i])
	}
	return true
}

func (o *outbox) answered(number uint64, multiple, taken bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if number <= o.passed || number-o.passed > uint64(len(o.sends)) {
		return
	}
	sends := o.sends[:number-o.passed]
	if !multiple {
		sends = sends[len(sends)-1:]
	}
	for _, p := range sends {
		if !p.answered {
			p.answered, p.taken = true, taken
			if p.flight.unanswered--; p.flight.unanswered == 0 {
				close(p.flight.landed)
			}
		}
	}
	for len(o.sends) > 0 && o.sends[0].answered {
		o.sends[0], o.sends, o.passed = nil, o.sends[1:], o.passed+1
	}
	nodes.Wake(o.room)
}

func (*outbox) admit(int) bool { return true }

func (*outbox) caughtUp() {}
