package format

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"flowbridge/nodes"
)

// A Feed reads on a goroutine of its own, a little ahead of its source, since a read
// cannot be called off as a Receive can.
type Feed struct {
	start   func()
	stop    context.CancelFunc
	stopped chan struct{}
	batches chan []nodes.Received
	// rest holds what no Receive has taken of a batch, and is the turn to take it.
	rest chan []nodes.Received
	err  error
}

// NewFeed calls read at the first Receive. Its context ends at Stop.
func NewFeed(read func(context.Context, Emit) error) *Feed {
	ctx, stop := context.WithCancel(context.Background())
	f := &Feed{stop: stop, stopped: make(chan struct{}), batches: make(chan []nodes.Received, 1), rest: make(chan []nodes.Received, 1)}
	f.rest <- nil
	emit := func(batch []nodes.Received) error {
		select {
		case f.batches <- batch:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	f.start = sync.OnceFunc(func() {
		go func() {
			if f.err = ctx.Err(); f.err == nil {
				f.err = cmp.Or(read(ctx, emit), io.EOF)
			}
			close(f.batches)
			close(f.stopped)
		}()
	})
	return f
}

// Receive is that of a source, which the Closer ends. After the last batch it
// returns read's error, or io.EOF.
func (f *Feed) Receive(ctx context.Context, closer nodes.Closer, batch []nodes.Received) ([]nodes.Received, error) {
	f.start()
	rest, err := nodes.Await(ctx, closer, f.rest)
	if err != nil {
		return batch, err
	}
	if len(rest) == 0 {
		if rest, err = nodes.Await(ctx, closer, f.batches); err == io.EOF { //nolint:errorlint // Await never wraps it
			err = f.err
		}
	}
	for len(rest) > 0 && len(batch) < cap(batch) {
		count := min(len(rest), cap(batch)-len(batch))
		batch = append(batch, rest[:count]...)
		clear(rest[:count])
		if rest = rest[count:]; len(rest) == 0 && len(f.batches) > 0 {
			rest = <-f.batches
		}
	}
	f.rest <- rest
	return batch, err
}

// Stop ends the reading, and waits for that unless the disk hangs.
func (f *Feed) Stop() {
	f.stop()
	f.start()
	select {
	case <-f.stopped:
	case <-time.After(time.Second):
	}
}
