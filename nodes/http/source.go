package http

import (
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

// lastWords is how long Close waits for answers to be written, since the process may end next.
const lastWords = 1500 * time.Millisecond

// A source has no queue: each request waits in its own handler, so one that gives
// up before the engine takes it leaves nothing behind.
type source struct {
	*site
	link    nodes.Link
	on      *port
	tickets chan *ticket
	// replaced is closed after closed, once requests have somewhere else to go, or nowhere.
	closed, replaced chan struct{}
	// answering is read-locked by each handler that may owe an answer.
	answering sync.RWMutex
	// requests and bytes count what the handlers hold.
	requests, bytes atomic.Int64
}

// A ticket is the receipt of a request.
type ticket struct {
	message   *message.Message
	reply     atomic.Pointer[answer]
	outcome   chan *answer
	abandoned chan struct{}
}

func (s *site) open(_ context.Context, link nodes.Link) (nodes.Source, error) {
	opened := &source{site: s, link: link, tickets: make(chan *ticket), closed: make(chan struct{}), replaced: make(chan struct{})}
	if err := attach(opened); err != nil {
		return nil, nodes.Outage(err)
	}
	if !s.knowsClients() && !nodes.IsLoopback(s.host) {
		link.Log.Warn("anyone who can reach this port may send messages; set a token to prevent that", "port", s.port)
	}
	return opened, nil
}

func (s *source) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	var t *ticket
	select {
	case t = <-s.tickets:
	case <-s.closed:
		return batch, os.ErrClosed
	case <-ctx.Done():
		return batch, ctx.Err()
	}
	for {
		if batch = append(batch, nodes.Received{Message: t.message, Receipt: t, Abandoned: t.abandoned}); len(batch) == cap(batch) {
			return batch, nil
		}
		select {
		case t = <-s.tickets:
		default:
			return batch, nil
		}
	}
}

var delivered = &answer{status: http.StatusOK}

func (s *source) Ack(_ context.Context, acks []nodes.Ack) error {
	for _, ack := range acks {
		t := ack.Receipt.(*ticket)
		switch reply := t.reply.Load(); {
		case ack.Failure != nil:
			t.outcome <- failed(ack.Failure)
		case reply != nil:
			t.outcome <- reply
		default:
			t.outcome <- delivered
		}
	}
	return nil
}

func (s *source) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *source) Close() error {
	close(s.closed)
	s.on.detach(s)
	answered := make(chan struct{})
	go func() {
		s.answering.Lock()
		defer s.answering.Unlock()
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(lastWords):
	}
	return nil
}
