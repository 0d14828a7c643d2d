package jms

import (
	"context"
	"sync"
	"time"

	"flowbridge/nodes"
)

// patience is how long a source in lock step waits for the engine to finish a
// batch. After that it reads on, in case the engine is waiting for later messages.
const patience = time.Second

// progress counts a source's messages, and tells it when to read more.
type progress struct {
	window int64
	// barrier is a number of messages that must be acknowledged before any more are read.
	barrier int64
	moved   chan struct{}

	mu sync.Mutex
	// Messages are given to the engine, finished by it, and acknowledged to the broker.
	given, finished, acknowledged int64
	// waitingSince is when the oldest batch that is not acknowledged was given.
	waitingSince time.Time
}

func newProgress(window, barrier int64) *progress {
	return &progress{window: window, barrier: barrier, moved: make(chan struct{}, 1)}
}

// give returns the number of the first of the messages.
func (p *progress) give(count int) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.given == p.acknowledged {
		p.waitingSince = time.Now()
	}
	p.given += int64(count)
	return p.given - int64(count)
}

// finish returns how many messages are finished in all, and whether that is all of them.
func (p *progress) finish(count int) (int64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished += int64(count)
	return p.finished, p.finished == p.given
}

func (p *progress) acknowledge(total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acknowledged = total
	nodes.Wake(p.moved)
}

func (p *progress) unacknowledged() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.given - p.acknowledged
}

// settled tells whether the broker knows of all that is finished.
func (p *progress) settled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.finished == p.acknowledged
}

// room waits until messages may be read, and returns how many, up to most.
//
// In lock step a commit needs a moment when the engine has finished all it was
// given. Stopping at a window's worth makes sure that such a moment comes.
func (p *progress) room(ctx context.Context, life *nodes.Life, most int, lockStep bool) (int, error) {
	for {
		p.mu.Lock()
		open := p.given - p.acknowledged
		room := min(int64(most), p.window-open)
		if p.acknowledged < p.barrier {
			room = min(room, p.barrier-p.given)
		}
		var impatient <-chan time.Time
		if wait := patience - time.Since(p.waitingSince); lockStep && open > 0 && wait > 0 {
			room, impatient = 0, time.After(wait)
		}
		p.mu.Unlock()
		if room > 0 {
			return int(room), nil
		}
		select {
		case <-p.moved:
		case <-impatient:
		case <-life.Done():
			return 0, life.Cause()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
