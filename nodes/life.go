package nodes

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"
)

// A Life is the span of one connection. As a context it ends, with the cause, when
// the connection is lost or closed.
type Life struct {
	context.Context
	end    context.CancelCauseFunc
	lost   func(error)
	ending sync.Once
}

// NewLife takes the Link.Lost that is to hear of a loss.
func NewLife(lost func(error)) *Life {
	l := &Life{lost: lost}
	l.Context, l.end = context.WithCancelCause(context.Background())
	return l
}

// Lose ends the life and reports why, unless it has ended already.
func (l *Life) Lose(cause error) {
	l.ending.Do(func() {
		l.end(cause)
		l.lost(cause)
	})
}

// End ends the life on purpose, which is not reported.
func (l *Life) End() { l.ending.Do(func() { l.end(net.ErrClosed) }) }

// Cause is nil for as long as the life lasts.
func (l *Life) Cause() error { return context.Cause(l) }

// Explain replaces an error that only echoes the life's end with the cause.
func (l *Life) Explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(l.Cause(), err)
}

// Bound gives a context that also ends with the life.
func (l *Life) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(l.Context, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// Every calls do after each period, and returns when the life ends.
func (l *Life) Every(period time.Duration, do func()) {
	for beats := time.Tick(period); ; {
		select {
		case <-beats:
			do()
		case <-l.Done():
			return
		}
	}
}

// During gives a channel's next value, unless the context or the life ends first.
// A value that is there already comes before either.
func During[T any](ctx context.Context, l *Life, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	default:
	}
	select {
	case value = <-from:
		return value, nil
	case <-l.Done():
		return value, l.Cause()
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
