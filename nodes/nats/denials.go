package nats

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/nodes"
)

// denials collects the messages that a sink was not allowed to publish. The server
// drops each, and says so apart from it, naming only the subject.
type denials struct {
	// mayAsk ends when a question to JetStream is denied.
	mayAsk     context.Context
	stopAsking context.CancelFunc
	added      chan struct{}

	mu        sync.Mutex
	bySubject map[string][]error
	last      error
}

func newDenials() *denials {
	d := &denials{added: make(chan struct{}, 1), bySubject: map[string][]error{}}
	d.mayAsk, d.stopAsking = context.WithCancel(context.Background())
	return d
}

func (d *denials) add(c *client, denial error) {
	_, quoted, isPublish := strings.Cut(denial.Error(), "for Publish to ")
	subject, err := strconv.Unquote(quoted)
	d.mu.Lock()
	d.bySubject[subject], d.last = append(d.bySubject[subject], denial), denial
	d.mu.Unlock()
	if isPublish && err != nil {
		giveUp(c, denial) // it may be about any message
	} else if !isPublish || strings.HasPrefix(subject, jetstream.DefaultAPIPrefix) {
		d.stopAsking()
	}
	nodes.Wake(d.added)
}

// catchUp waits for the library to pass on the denials that it has read.
func (d *denials) catchUp(ctx context.Context, conn *nats.Conn) error {
	for {
		read := conn.LastError()
		d.mu.Lock()
		passedOn := errors.Is(d.last, read)
		d.mu.Unlock()
		if passedOn || !errors.Is(read, nats.ErrPermissionViolation) {
			return nil
		}
		select {
		case <-d.added:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take uses up a denial, so that a subject which is allowed later is not held to it.
func (d *denials) take(subject string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	denied := d.bySubject[subject]
	if len(denied) == 0 {
		return nil
	}
	if d.bySubject[subject] = denied[1:]; len(denied) == 1 {
		delete(d.bySubject, subject)
	}
	return denied[0]
}
