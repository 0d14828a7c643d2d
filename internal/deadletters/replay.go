package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/expression"
	"flowbridge/internal/job"
	"flowbridge/internal/message"
	"flowbridge/internal/queues"
	"flowbridge/internal/store"
)

// Options say how to replay. With neither Through nor To, each letter goes through its own flow.
type Options struct {
	Edit Edit
	// Through names another flow.
	Through string
	// To takes the letters as they are, past any flow.
	To *queues.Destination
	// Rate is the most letters a second, or 0 for no limit.
	Rate float64
	// Named says that the letters were chosen by id or cause, and so may be those that a replay left in doubt.
	Named bool
}

// A Replay is checked and ready to run, once.
type Replay struct {
	Options
	desk    *Desk
	editor  *editor
	direct  *flows.Flow
	tracker *job.Tracker
}

// Prepare checks the options, and changes nothing.
func (d *Desk) Prepare(options Options, tracker *job.Tracker) (r *Replay, err error) {
	r = &Replay{Options: options, desk: d, tracker: tracker}
	switch {
	case r.Rate < 0:
		err = job.Invalid("the rate must be above zero")
	case r.To != nil && r.Through != "":
		err = job.Invalid("a replay goes either through a flow or to a destination, not both")
	case r.To != nil:
		r.direct, err = r.To.Flow()
	}
	if err == nil {
		r.editor, err = r.Edit.compile(d.Kinds)
	}
	return r, err
}

// edited gives the letter as it is to be sent, or counts a failure and gives nil.
func (r *Replay) edited(letter *store.DeadLetter) *store.DeadLetter {
	edited := *letter
	var err error
	if edited.Message, err = r.editor.apply(letter.Message); err != nil {
		r.tracker.Fail(letter.ID, "the edit failed: "+err.Error())
		return nil
	}
	if r.To != nil {
		edited.Delivered = nil
	}
	return &edited
}

func (r *Replay) plan(letter *store.DeadLetter) (*flows.Flow, error) {
	if r.direct != nil {
		return r.direct, nil
	}
	plan, err := r.desk.Engine.Plan(cmp.Or(r.Through, letter.Flow))
	if err != nil {
		return nil, fmt.Errorf("the flow %s is not running; replay through another flow, or to a queue", letter.Flow)
	}
	if plan.Delivery == flows.AtMostOnce && strings.HasPrefix(letter.Cause, inDoubt) && !r.Named {
		return nil, errors.New("an earlier replay may have delivered it; to send it all the same, choose it by its id or cause")
	}
	return plan, nil
}

// Preview shows what Run would do with each letter, and does none of it.
func (r *Replay) Preview(letters Letters, show func(id int64, visits []engine.Visit)) error {
	previews := map[*flows.Flow]*engine.Preview{}
	for letter, err := range letters {
		if err != nil {
			return err
		}
		plan, err := r.plan(letter)
		if err != nil {
			r.tracker.Fail(letter.ID, err.Error())
			continue
		}
		if letter = r.edited(letter); letter == nil {
			continue
		}
		if previews[plan] == nil {
			previews[plan] = engine.NewPreview(plan, expression.Run{})
		}
		letter.Message.Hops = 0 // as a replay does
		visits := previews[plan].Walk(&letter.Held)
		if slices.ContainsFunc(visits, staysDead) {
			r.tracker.Failed++
		} else {
			r.tracker.Succeeded++
		}
		show(letter.ID, visits)
	}
	return nil
}

func staysDead(v engine.Visit) bool { return v.Then == flows.DeadLetter || v.Then == flows.Pause }

// Run replays the letters. One that gets through is deleted, and one that fails stays.
func (r *Replay) Run(ctx context.Context, letters Letters) error {
	send := r.throughFlows
	if r.To != nil {
		courier, err := queues.OpenCourier(ctx, *r.To, r.tracker)
		if err != nil {
			return err
		}
		defer courier.Close()
		send = func(ctx context.Context, p *page) error { return r.byCourier(ctx, courier, p) }
	}
	count, limiter := job.PageCount, rate.NewLimiter(rate.Inf, 0)
	if r.Rate > 0 {
		count = int(min(max(r.Rate/20, 1), job.PageCount))
		limiter = rate.NewLimiter(rate.Limit(r.Rate), count)
	}
	return inPages(letters, count, func(ids []int64) error {
		if err := limiter.WaitN(ctx, len(ids)); err != nil {
			return err
		}
		c, err := r.desk.claim(ctx, ids, r.tracker)
		if err != nil {
			return err
		}
		p, err := r.readPage(ctx, c)
		if err != nil {
			c.release()
			return err
		}
		return send(ctx, p)
	})
}

// A page is claimed letters, edited. Whoever sends it releases it.
type page struct {
	*claim
	letters []*store.DeadLetter
	// originals are the letters as they were stored.
	originals map[int64]*store.DeadLetter
}

// readPage reads the letters again, since another request may have replayed
// them since they were found.
func (r *Replay) readPage(ctx context.Context, c *claim) (*page, error) {
	stored, err := r.desk.Store.DeadLetters(ctx, c.ids)
	p := &page{claim: c, originals: make(map[int64]*store.DeadLetter, len(stored))}
	for _, letter := range stored {
		if _, err := r.plan(letter); err != nil {
			r.tracker.Fail(letter.ID, err.Error())
		} else if edited := r.edited(withFailure(letter)); edited != nil {
			p.letters, p.originals[letter.ID] = append(p.letters, edited), letter
		}
	}
	return p, err
}

func (r *Replay) byCourier(ctx context.Context, courier *queues.Courier, p *page) error {
	ctx, cancel := p.hold.Guard(ctx)
	defer cancel()
	messages := make([]*message.Message, len(p.letters))
	for i, letter := range p.letters {
		messages[i] = letter.Message
	}
	failures, err := courier.Send(ctx, messages)
	var sent []int64
	for i, letter := range p.letters {
		if failures[i] != nil {
			r.tracker.Fail(letter.ID, failures[i].Message)
		} else {
			sent = append(sent, letter.ID)
		}
	}
	r.tracker.Succeeded += len(sent)
	return errors.Join(err, r.desk.deleteSent(ctx, p.claim, sent))
}
