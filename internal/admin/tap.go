package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/envelope"
	"flowbridge/internal/job"
	"flowbridge/internal/message"
)

const (
	// tapBuffer is how many visits may wait for a tap before the flow leaves some out.
	tapBuffer = 1024
	// DefaultTapRate is the most visits that a tap shows in a second, unless it asks for another.
	DefaultTapRate = 100
)

// TapRequest with no Node watches them all. Where sees a message as it reaches a node.
type TapRequest struct {
	Flow  string `json:"flow"`
	Node  string `json:"node,omitempty"`
	Where string `json:"where,omitempty"`
	Rate  int    `json:"rate,omitempty"`
}

// A TapEvent with no Visit comes first, when the tap is in place, and later
// whenever there is news of messages that the condition failed on.
type TapEvent struct {
	Time  time.Time `json:"time"`
	Visit *Visit    `json:"visit,omitempty"`
	// Skipped counts the visits since the last event that the rate left out.
	Skipped int `json:"skipped,omitempty"`
	// Untested is the first error that the condition gave.
	Untested string `json:"untested,omitempty"`
}

// A Visit is what became of one message at one node. Before and After are envelopes.
type Visit struct {
	Node   string          `json:"node"`
	Result engine.Result   `json:"result"`
	Before json.RawMessage `json:"before,omitempty"`
	// After is left out if the node did not change the message.
	After       json.RawMessage `json:"after,omitempty"`
	Route       int             `json:"route,omitempty"`
	Destination string          `json:"destination,omitempty"`
	Error       string          `json:"error,omitempty"`
	Then        flows.Action    `json:"then,omitempty"`
}

func newVisit(v engine.Visit) Visit {
	visit := Visit{Node: v.Node, Result: v.Result, Route: v.Route, Destination: v.Destination, Error: v.Error, Then: v.Then}
	if v.Before != nil {
		visit.Before = envelopeOf(v.Before)
	}
	if v.After != nil && v.After != v.Before {
		visit.After = envelopeOf(v.After)
	}
	return visit
}

// envelopeOf gives nil, which is JSON's null, for a value that no message should hold.
func envelopeOf(m *message.Message) json.RawMessage {
	content, _ := envelope.Append(nil, m)
	return content
}

func (s *Service) tap(ctx context.Context, request TapRequest, emit func(TapEvent)) error {
	where, err := job.Where(request.Where)
	if err != nil {
		return err
	}
	if request.Rate < 0 {
		return job.Invalid("the rate must be above zero")
	}
	plan, err := s.plan(request.Flow)
	if err == nil && request.Node != "" {
		_, err = nodeOf(plan, request.Node)
	}
	if err != nil {
		return err
	}
	visits, err := s.engine.Tap(ctx, request.Flow, request.Node, tapBuffer)
	if err != nil {
		return err
	}
	emit(TapEvent{Time: time.Now()})

	perSecond := cmp.Or(request.Rate, DefaultTapRate)
	limiter, tracker := rate.NewLimiter(rate.Limit(perSecond), perSecond), job.NewTracker(func(job.Progress) {})
	skipped, warned := 0, false
	for visit := range visits {
		switch met := tracker.Examine(where, visit.Before); {
		case tracker.Untested > 0 && !warned:
			warned = true
			emit(TapEvent{Time: time.Now(), Untested: tracker.Reason})
		case !met:
		case !limiter.Allow():
			// Taking none of a busy flow's visits for a while lets the buffer fill, and then they cost it nothing.
			if skipped++; skipped%tapBuffer == 0 {
				select {
				case <-time.After(time.Second):
				case <-ctx.Done():
				}
			}
		default:
			emit(TapEvent{Time: time.Now(), Visit: new(newVisit(visit)), Skipped: skipped})
			skipped = 0
		}
	}
	return cmp.Or(ctx.Err(), errors.New("the flow has stopped"))
}
