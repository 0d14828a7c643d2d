// Package store keeps what must outlive the process: dead letters, parked
// messages, pauses, dedupe keys, the audit trail and local queues. A write has
// reached the disk when its call returns. The store is SQLite in a folder, or
// PostgreSQL, which instances share.
package store

import (
	"errors"
	"fmt"
	"time"

	"flowbridge/internal/message"
)

// ErrFull is in the chain of a write's error when the store is at its size limit.
var ErrFull = errors.New("the store has reached its size limit")

// A Held is a message as its source delivered it, with what has been done since.
type Held struct {
	// ID is given by the store. Later records have larger ones, and none is reused.
	ID   int64
	Flow string
	// Source is the source node's id, and Endpoint what it read. Counted ids shift
	// with edits, so it takes both to find the node again.
	Source, Endpoint string
	// UniqueID is the message's identity under exactly-once.
	UniqueID  string
	Message   *message.Message
	Delivered []Delivered
}

// Delivered is a delivery that must not be repeated.
type Delivered struct {
	Destination string `json:"destination"`
	// Part is the split index: "2", or "2.1" after two splits.
	Part string `json:"part,omitempty"`
	// Branch tells apart copies that were fanned out to one destination.
	Branch string `json:"branch,omitempty"`
}

// A DeadLetter is a message that failed for good.
type DeadLetter struct {
	Held
	Node     string
	Cause    string
	Attempts int
	Time     time.Time
	// Parked says that ParkDead has made it a parked message, under the same ID.
	Parked bool
}

// Identity is the letter's UniqueID, or one that stands in for it at every replay.
func (l *DeadLetter) Identity() string {
	if l.UniqueID == "" {
		return fmt.Sprint("dead letter ", l.ID, l.Time.UnixNano())
	}
	return l.UniqueID
}

// Changes are written together or not at all.
type Changes struct {
	// Dead letters with no ID are added; the others replace the one with their ID, or
	// the message with it in Unpark, if that is still there.
	Dead []*DeadLetter
	// Replayed names dead letters to delete.
	Replayed []int64
	// Park adds messages that wait for a stalled or stopped flow, and sets their IDs.
	Park []*Held
	// ParkUnder keeps them from other instances.
	ParkUnder *Hold
	// Progress updates the Source and Delivered of the parked messages with these IDs.
	Progress []*Held
	// Unpark names parked messages to delete.
	Unpark []int64
}
