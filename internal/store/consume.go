package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
)

// ErrConsumerClosed is the error of a Consumer's calls after its Close.
var ErrConsumerClosed = errors.New("the consumer is closed")

// Queued is a message in a queue.
type Queued struct {
	ID       int64
	Envelope []byte
	// Returns counts the consumers that have handed it back. Only a shared store keeps it across restarts.
	Returns int
}

// Browse reads a queue's messages with ids above after, oldest first: at most
// count, and none beyond the one that reaches size bytes.
func (r *Reader) Browse(ctx context.Context, queue string, after int64, count, size int) (found []Queued, err error) {
	size = min(size, maxPageBytes)
	err = r.each(ctx, func(rows *sql.Rows) error {
		var q Queued
		if err := rows.Scan(&q.ID, &q.Envelope); err != nil {
			return err
		}
		found = append(found, q)
		if size -= len(q.Envelope); size <= 0 {
			return errEnough
		}
		return nil
	}, "SELECT id, message FROM queued WHERE queue = ? AND id > ? ORDER BY id LIMIT ? + 0", queue, after, count) // SQLite plans a bare limit anew each time
	return found, err
}

// A queue shares out messages among its consumers. Unless the store is shared, who holds what
// is kept only in memory: after a crash everything is on offer again, and taking costs no write.
type queue struct {
	name string
	// consumers is guarded by the store's queuesMu.
	consumers map[*Consumer]bool

	mu sync.Mutex
	// Every message up to cursor is held by a consumer.
	cursor  int64
	held    map[int64]bool
	returns map[int64]int
}

// A Consumer takes messages from a queue, in competition with any others.
type Consumer struct {
	store             *Store
	queue             *queue
	hold              *Hold
	maxCount, maxSize int
	woken             chan struct{}

	// The queue's lock guards the rest.
	sizes  map[int64]int
	size   int
	closed bool
}

// Consume starts a consumer that holds at most count messages unacknowledged, and
// takes no more once they add up to size bytes.
func (s *Store) Consume(name string, count, size int) *Consumer {
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	q := s.queues[KeyOf(name)]
	if q == nil {
		q = &queue{name: name, consumers: map[*Consumer]bool{}, held: map[int64]bool{}, returns: map[int64]int{}}
		s.queues[KeyOf(name)] = q
	}
	c := &Consumer{store: s, queue: q, hold: s.NewHold(), maxCount: count, maxSize: size, woken: make(chan struct{}, 1), sizes: map[int64]int{}}
	q.consumers[c] = true
	return c
}

func (s *Store) wake(queue Key) {
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	if q := s.queues[queue]; q != nil {
		q.wake()
	}
}

func (s *Store) wakeAll() {
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	for _, q := range s.queues {
		q.wake()
	}
}

func (q *queue) wake() {
	for c := range q.consumers {
		c.wake()
	}
}

func (c *Consumer) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// Take waits for messages, and gives at most count of them.
func (c *Consumer) Take(ctx context.Context, count int) ([]Queued, error) {
	for {
		if taken, err := c.takeReady(ctx, count); len(taken) > 0 || err != nil {
			return taken, err
		}
		select {
		case <-c.woken:
		case <-c.store.writer.stopping:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Consumer) takeReady(ctx context.Context, count int) (taken []Queued, err error) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	count = min(count, c.maxCount-len(c.sizes))
	switch size := c.maxSize - c.size; {
	case c.closed:
		return nil, ErrConsumerClosed
	case c.hold.Lost():
		return nil, ErrLapsed
	case count <= 0 || size <= 0:
	case c.hold == nil:
		taken, err = q.take(ctx, c.store.Reader, count, size)
	default:
		q.mu.Unlock() // the network must not hold up a Close
		taken, err = c.hold.take(ctx, q.name, count, size)
		q.mu.Lock()
	}
	for _, m := range taken {
		c.sizes[m.ID] = len(m.Envelope)
		c.size += len(m.Envelope)
	}
	return taken, err
}

func (q *queue) take(ctx context.Context, r *Reader, count, size int) (taken []Queued, err error) {
	for len(taken) == 0 {
		found, err := r.Browse(ctx, q.name, q.cursor, count, size)
		if len(found) == 0 || err != nil {
			return nil, err
		}
		for _, m := range found {
			if q.cursor = m.ID; !q.held[m.ID] {
				q.held[m.ID], m.Returns = true, q.returns[m.ID]
				taken = append(taken, m)
			}
		}
	}
	return taken, nil
}

// Waiting counts the queue's messages that no consumer holds.
func (c *Consumer) Waiting(ctx context.Context) (count int, err error) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	err = c.store.each(ctx, into(&count), "SELECT count(*) FROM queued WHERE queue = ? AND "+unheld, q.name)
	return max(count-len(q.held), 0), err
}

// Ack deletes messages that were taken.
func (c *Consumer) Ack(ctx context.Context, ids []int64) error {
	err := c.store.writer.write(ctx, func(tx *transaction) error {
		for in, args := range among(ids) {
			tx.exec("DELETE FROM queued WHERE id "+in, args...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range ids {
		c.size -= c.sizes[id]
		delete(c.sizes, id)
		delete(q.held, id)
		delete(q.returns, id)
	}
	c.wake()
	return nil
}

// Close hands back what was not acknowledged, which keeps its place in the queue.
func (c *Consumer) Close() {
	c.hold.Release()
	s, q := c.store, c.queue
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.closed {
		return
	}
	if c.closed = true; c.hold == nil && len(c.sizes) > 0 {
		for id := range c.sizes {
			delete(q.held, id)
			q.returns[id]++
		}
		q.cursor = min(q.cursor, slices.Min(slices.Collect(maps.Keys(c.sizes)))-1)
	}
	q.wake()
	delete(q.consumers, c)
	if len(q.consumers) == 0 && len(q.returns) == 0 {
		delete(s.queues, KeyOf(q.name))
	}
}
