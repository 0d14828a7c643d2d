package engine

import (
	"encoding/base64"
	"slices"
	"sync"
	"time"
)

// A broker may take an acknowledgement and lose it in a crash, and none says when
// one has reached its disk. So an id stays in the ledger well beyond that.
const (
	idBytes = 12
	// An acknowledged id is forgotten once its source has outlived the acknowledgement
	// by keepLong, or by keepShort with keepLatest newer ones made. RabbitMQ's classic
	// queues buffer up to 4,096.
	keepShort  = time.Second
	keepLong   = 30 * time.Second
	keepLatest = 5000
	// An id whose acknowledgement is in doubt is forgotten once its source has had
	// doubtFor to send it again, or keepDoubts newer ones are in doubt as well.
	doubtFor   = 5 * time.Minute
	keepDoubts = 20_000
)

type deliveryKey [idBytes]byte

func keyOf(id string) (key deliveryKey) {
	_, _ = base64.RawURLEncoding.Decode(key[:], []byte(id)) // made by deliveryID
	return key
}

// A ledger lists the deliveries to one sink that their source might repeat. The
// sink's lane and the flow's goroutine share it. A nil ledger ignores the latter.
type ledger struct {
	mu sync.Mutex
	// window is the most deliveries that have awaited acknowledgement at once, which
	// splits take beyond the flow's own.
	window  int
	loaded  bool
	known   map[deliveryKey]*entry
	entries []*entry
	// syncedAt is when a source last proved to be alive.
	syncedAt time.Time
	// doubtsBefore is the age at which entries in doubt are forgotten.
	doubtsBefore time.Time
}

type entry struct {
	key   deliveryKey
	acked bool
	// since is when it was acknowledged, or else when it came into doubt.
	since time.Time
	moved bool
	// pending says that its message is still in flight.
	pending bool
}

func newLedger(window int) *ledger { return &ledger{window: window, known: map[deliveryKey]*entry{}} }

func (l *ledger) inUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loaded
}

// merge adds the ids of a checkpoint. All that the ledger holds was committed, so
// nothing is taken away.
func (l *ledger) merge(ids []byte, window int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loaded, l.window = true, max(l.window, window)
	now := time.Now()
	for id := range slices.Chunk(ids, idBytes) {
		if key := deliveryKey(id); l.known[key] == nil {
			l.put(key, now)
		}
	}
}

func (l *ledger) add(keys []deliveryKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, key := range keys {
		l.put(key, now).pending = true
	}
}

func (l *ledger) put(key deliveryKey, now time.Time) *entry {
	if old := l.known[key]; old != nil {
		old.moved = true
	}
	e := &entry{key: key, since: now}
	l.known[key], l.entries = e, append(l.entries, e)
	return e
}

// repeated tells whether a delivery was made before, and if so renews its entry.
func (l *ledger) repeated(key deliveryKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known[key] == nil {
		return false
	}
	l.put(key, time.Now()).pending = true
	return true
}

func (l *ledger) acknowledged(key deliveryKey, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.syncedAt = now
	if e := l.known[key]; e != nil {
		e.acked, e.pending, e.since = true, false, now
	}
}

// ended leaves an entry in doubt, where newer ones may push it out.
func (l *ledger) ended(key deliveryKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.known[key]; e != nil {
		e.pending = false
	}
}

func (l *ledger) doubt(now time.Time) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		e.acked, e.pending, e.since = false, false, now
	}
}

func (l *ledger) forgetDoubts(before time.Time) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doubtsBefore = before
}

// widen makes room for a batch beside the deliveries that are pending, and gives the window.
func (l *ledger) widen(batch int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if e.pending && !e.moved {
			batch++
		}
	}
	l.window = max(l.window, batch)
	return l.window
}

// appendIDs forgets what it can, and appends the rest, oldest first.
func (l *ledger) appendIDs(ids []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	newerAcks, newerDoubts := 0, 0
	for _, e := range l.entries {
		if e.moved {
			continue
		}
		if e.acked {
			newerAcks++
		} else {
			newerDoubts++
		}
	}
	short, long := l.syncedAt.Add(-keepShort), l.syncedAt.Add(-keepLong)
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool {
		var forget bool
		switch {
		case e.moved:
			return true
		case e.acked:
			newerAcks--
			forget = e.since.Before(long) || newerAcks >= keepLatest && e.since.Before(short)
		default:
			newerDoubts--
			forget = e.since.Before(l.doubtsBefore) || newerDoubts >= keepDoubts+l.window
		}
		if forget {
			delete(l.known, e.key)
		} else {
			ids = append(ids, e.key[:]...)
		}
		return forget
	})
	return ids
}
