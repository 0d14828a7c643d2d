package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// inDoubt starts the cause of a letter while it goes through an at-most-once flow, and so after a crash.
const inDoubt = "a replay may have delivered it; it had failed with: "

// throughFlows keeps its claim for as long as a flow has the letters, which may be
// long after the request has gone.
func (r *Replay) throughFlows(ctx context.Context, p *page) error {
	byFlow := map[string][]*store.DeadLetter{}
	for _, letter := range p.letters {
		name := cmp.Or(r.Through, letter.Flow)
		byFlow[name] = append(byFlow[name], letter)
	}
	names := slices.Sorted(maps.Keys(byFlow))
	outcomes, done := map[int64]*message.Failure{}, make(chan struct{})
	var err error
	go func() {
		defer close(done)
		defer p.release()
		for i := 0; i < len(names) && err == nil && ctx.Err() == nil; i++ {
			err = r.throughFlow(context.WithoutCancel(ctx), names[i], byFlow[names[i]], p, outcomes)
		}
	}()
	if err := r.tracker.Await(ctx, done, func() string { return r.holdUp(names) }); err != nil {
		return fmt.Errorf("%w; up to %d letters are still on their way through their flow", err, len(p.letters))
	}
	for _, letter := range p.letters {
		if failure, ended := outcomes[letter.ID]; failure != nil {
			r.tracker.Fail(letter.ID, failure.Node+": "+failure.Message)
		} else if ended {
			r.tracker.Succeeded++
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (r *Replay) throughFlow(ctx context.Context, name string, letters []*store.DeadLetter, p *page, outcomes map[int64]*message.Failure) error {
	if p.hold.Lapsed() {
		return store.ErrLapsed
	}
	if err := r.guardAgainstCrash(ctx, name, letters, p); err != nil {
		return err
	}
	failures, err := r.desk.Engine.Replay(ctx, name, letters)
	if errors.Is(err, engine.ErrNoFlow) {
		return errors.Join(err, r.restore(ctx, letters, p))
	} else if err != nil {
		return err
	}
	var failed []*store.DeadLetter
	for i, letter := range letters {
		if outcomes[letter.ID] = failures[i]; failures[i] != nil {
			failed = append(failed, letter)
		}
	}
	return r.restore(ctx, failed, p)
}

// guardAgainstCrash sees that no crash between a delivery and its letter's deletion leads to
// a repeat that the flow forbids. A target knows a repeat only for a while, and the next
// replay may be days away, so under exactly-once the flow's next start must finish the work.
func (r *Replay) guardAgainstCrash(ctx context.Context, name string, letters []*store.DeadLetter, p *page) error {
	switch plan, err := r.desk.Engine.Plan(name); {
	case err != nil:
		return err
	case plan.Delivery == flows.ExactlyOnce:
		parked := make([]*store.Held, len(letters))
		for i, letter := range letters {
			held, m := letter.Held, *letter.Message
			m.Failure, m.Hops = nil, 0
			held.Flow, held.UniqueID, held.Message = name, letter.Identity(), &m
			parked[i], letter.Parked = &held, true
		}
		return r.desk.Store.ParkDead(ctx, p.hold, parked)
	case plan.Delivery == flows.AtMostOnce:
		var marked store.Changes
		for _, letter := range letters {
			doubted := p.asStored(letter.ID)
			doubted.Cause = inDoubt + strings.TrimPrefix(doubted.Cause, inDoubt)
			marked.Dead = append(marked.Dead, doubted)
		}
		return r.desk.Store.Commit(ctx, marked)
	}
	return nil
}

func (p *page) asStored(id int64) *store.DeadLetter {
	letter, m := *p.originals[id], *p.originals[id].Message
	letter.Message, m.Failure = &m, nil
	return &letter
}

// restore makes letters that the flow never took what they were before the guard. Those that
// failed again get their own message back, or a second try would apply the edit on top of the first.
func (r *Replay) restore(ctx context.Context, letters []*store.DeadLetter, p *page) error {
	ids, updated := make([]int64, len(letters)), map[int64]*store.DeadLetter{}
	for i, letter := range letters {
		ids[i] = letter.ID
	}
	stored, err := r.desk.Store.DeadLetters(ctx, ids)
	if err != nil {
		return err
	}
	for _, letter := range stored {
		updated[letter.ID] = letter
	}
	var undo store.Changes
	for _, id := range ids {
		switch now, original := updated[id], p.asStored(id); {
		case now == nil || strings.HasPrefix(now.Cause, inDoubt):
			undo.Dead, undo.Unpark = append(undo.Dead, original), append(undo.Unpark, id)
		case r.editor != nil:
			now.Message = original.Message
			undo.Dead = append(undo.Dead, now)
		}
	}
	if undo.Dead == nil {
		return nil
	}
	return r.desk.Store.Commit(ctx, undo)
}

func (r *Replay) holdUp(names []string) string {
	for _, name := range names {
		status, _ := r.desk.Engine.FlowStatus(name)
		for _, node := range status.Nodes {
			if node.State == engine.Waiting && node.Kind != "source" {
				return node.Endpoint + ": " + node.Reason
			}
		}
	}
	return ""
}
