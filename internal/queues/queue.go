// Package queues lets an operator send to, browse, move, copy and delete the
// messages of any connection's queues.
package queues

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/nodes"
)

// A Choice picks the messages of a queue that meet all that it sets.
type Choice struct {
	// IDs are message ids.
	IDs []string `json:"ids,omitempty"`
	// Selector is run by the broker.
	Selector string `json:"selector,omitempty"`
	Where    string `json:"where,omitempty"`
	All      bool   `json:"all,omitempty"`
}

// passesOver tells whether some of what the broker delivers may not be chosen.
func (c Choice) passesOver() bool { return len(c.IDs) > 0 || c.Where != "" }

// Check refuses a choice that would change a whole queue without saying so.
func (c Choice) Check() error {
	if c.All == (c.passesOver() || c.Selector != "") {
		return job.Invalid("choose the messages either by id, selector or where, or say all")
	}
	return nil
}

// A Queue is the chosen messages of one queue, for one goroutine.
type Queue struct {
	connection *nodes.Connection
	name       string
	choice     Choice
	ids        map[string]bool
	where      *job.Condition
	source     *nodes.SourcePlan
}

// Choose checks a choice, and touches no network.
func Choose(connection *nodes.Connection, name string, choice Choice) (q *Queue, err error) {
	q = &Queue{connection: connection, name: name, choice: choice, ids: map[string]bool{}}
	for _, id := range choice.IDs {
		q.ids[id] = true
	}
	if q.ids[""] {
		return nil, job.Invalid("an id is empty, and would choose every message that has none")
	}
	if q.where, err = job.Where(choice.Where); err != nil {
		return nil, err
	}
	if q.source, err = q.plan(false); err != nil {
		return nil, job.Invalid("%w", err)
	}
	return q, nil
}

func (q *Queue) String() string { return q.source.Name }

// plan never declares, so that a misspelt name is not taken for an empty queue.
func (q *Queue) plan(browse bool) (*nodes.SourcePlan, error) {
	return flows.PlanSource(nodes.Endpoint{Connection: q.connection, Queue: setting(q.name), Selector: q.choice.Selector, Browse: browse})
}

func (q *Queue) chooses(r nodes.Received, tracker *job.Tracker) bool {
	if len(q.ids) > 0 && !q.ids[r.Message.Headers.MessageID] {
		tracker.Examine(nil, r.Message)
		return false
	}
	return tracker.Examine(q.where, r.Message)
}

func link(window, bytes int) nodes.Link {
	return nodes.Link{
		Window: window, WindowBytes: bytes, Log: slog.New(slog.DiscardHandler),
		Lost: func(error) {}, Blocked: func(string) {}, Notice: func(string) {},
	}
}

var errCannotBrowse = errors.New("cannot browse")

// look shows every message, chosen or not, until see returns false.
func (q *Queue) look(ctx context.Context, see func(nodes.Received) bool) error {
	plan, err := q.plan(true)
	var browser nodes.Source
	if err == nil {
		browser, err = plan.Open(ctx, link(flows.DefaultWindow, flows.DefaultWindowBytes))
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", errCannotBrowse, q, err)
	}
	defer browser.Close()
	batch := make([]nodes.Received, 0, 100)
	for {
		if batch, err = browser.Receive(ctx, batch[:0]); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken socket
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", q, err)
		}
		for _, r := range batch {
			if !see(r) {
				return nil
			}
		}
	}
}

// pageIn browses the whole queue ahead of a selector, which ActiveMQ applies only
// to the messages that it has in memory: at first, a few hundred.
func (q *Queue) pageIn(ctx context.Context) error {
	if q.choice.Selector == "" {
		return nil
	}
	whole := *q
	whole.choice.Selector = ""
	return whole.look(ctx, func(nodes.Received) bool { return true })
}

// Browse shows the chosen messages until show returns false, and consumes nothing.
func (q *Queue) Browse(ctx context.Context, tracker *job.Tracker, show func(nodes.Received) bool) error {
	if err := q.pageIn(ctx); err != nil {
		return err
	}
	return q.look(ctx, func(r nodes.Received) bool {
		if !q.chooses(r, tracker) {
			return true
		}
		tracker.Succeeded++
		return show(r)
	})
}
