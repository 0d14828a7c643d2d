package main

import (
	"bytes"
	"fmt"

	"github.com/tidwall/gjson"
)

// A tally is a run of numbered messages, and which of them have arrived.
type tally struct {
	size    int // of each body
	seen    []bool
	highest int
	late    int // messages that came after a later one
}

func newTally(count, size int) *tally { return &tally{size: size, seen: make([]bool, count)} }

func (t *tally) count() int { return len(t.seen) }

// body is JSON that holds the message's number, as JMSClient.SendNumbered also writes it.
func (t *tally) body(n int) []byte {
	start := fmt.Appendf(nil, `{"n":%d,"pad":"`, n)
	return append(append(start, bytes.Repeat([]byte("x"), t.size-len(start)-2)...), `"}`...)
}

// tick notes a message that has arrived, and fails unless it is new, whole and persistent.
func (t *tally) tick(body []byte, persistent bool) error {
	n := int(gjson.GetBytes(body, "n").Int())
	switch {
	case !bytes.Equal(body, t.body(n)):
		return fmt.Errorf("a message arrived damaged, as %d bytes that start %.40q", len(body), body)
	case !persistent:
		return fmt.Errorf("message %d arrived, but not as a persistent one", n)
	}
	return t.tickNumber(n)
}

func (t *tally) tickNumber(n int) error {
	switch {
	case n < 0 || n >= t.count():
		return fmt.Errorf("message %d arrived, but was never sent", n)
	case t.seen[n]:
		return fmt.Errorf("message %d arrived twice", n)
	case n < t.highest:
		t.late++
	}
	t.seen[n], t.highest = true, max(t.highest, n)
	return nil
}

// lateness is the percentage of messages that came out of order. Any is an error, unless the contender is excused.
func (t *tally) lateness(c contender) (float64, error) {
	if t.late > 0 && !c.unordered {
		return 0, fmt.Errorf("%d messages arrived out of order", t.late)
	}
	return 100 * float64(t.late) / float64(t.count()), nil
}
