package mqtt

import (
	"math"
	"sync"
	"time"
)

const (
	// usualQueue is Mosquitto's default max_queued_messages.
	usualQueue = 1000
	// lull is the silence that shows that a broker has sent all that it will.
	lull = 250 * time.Millisecond
	// countingRun is how many packet ids in a row show that a broker counts them up.
	countingRun = 16
)

// A backlog watches for the messages that Mosquitto leaves out without a word. Those
// that overflow a session's queue are lost. Those that overflow the like queue before
// its socket stay in flight, and are sent only when the session is taken up anew.
type backlog struct {
	// resumes says that the broker sends so far ahead that the latter can happen.
	resumes bool

	mu               sync.Mutex
	ids              counter
	arrived, unacked int
	// strained says that the socket may have filled up, when strainedAt messages had arrived.
	strained   bool
	strainedAt int
	// halted turns messages away, since earlier ones may have been held back.
	halted bool
}

// admit tells whether to take a message, and whether some before it were lost.
func (b *backlog) admit(id uint16) (take, afterLoss bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	afterGap := id != unacknowledged && b.ids.skipsTo(id)
	if b.halted = b.halted || afterGap && b.resumes && b.arrived >= usualQueue; b.halted {
		return false, false
	}
	if b.arrived++; id != unacknowledged {
		b.unacked++
		b.ids.moveTo(id)
	}
	return true, afterGap
}

func (b *backlog) strain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.resumes && !b.strained {
		b.strained, b.strainedAt = true, b.arrived
	}
}

func (b *backlog) acknowledged(count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unacked -= count
}

// inDoubt tells whether a lull would be worth waiting for.
func (b *backlog) inDoubt() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.strained || b.halted
}

// halts tells, after a lull, whether to take the session up anew. It first lets the
// messages in flight end, or they would come twice. After a yes, ids no longer changes.
func (b *backlog) halts() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unacked > 0 {
		return false
	}
	b.halted, b.strained = b.halted || b.strained && b.arrived-b.strainedAt >= usualQueue, false
	return b.halted
}

// A counter follows a broker's packet ids. Mosquitto numbers each message before it
// sees whether there is room, so one that it leaves out skips an id. A broker that
// does not count, or that goes back to 1 to use its ids again, tells nothing.
type counter struct {
	last   uint16
	run    int
	reuses bool
}

func (c *counter) next() uint16 { return c.last%math.MaxUint16 + 1 }

func (c *counter) skipsTo(id uint16) bool {
	return c.run >= countingRun && !c.reuses && id != c.next() && id != 1
}

func (c *counter) moveTo(id uint16) {
	switch {
	case id == c.next():
		c.run++
	case id == 1:
		c.reuses = true
	case c.run < countingRun:
		c.run = 0
	}
	c.last = id
}
