// Package deadletters finds dead letters, and replays or deletes them.
package deadletters

import (
	"context"
	"iter"
	"slices"

	"flowbridge/internal/job"
	"flowbridge/internal/message"
	"flowbridge/internal/store"
)

// A Choice picks the dead letters that meet all that it sets.
type Choice struct {
	IDs  []int64 `json:"ids,omitempty"`
	Flow string  `json:"flow,omitempty"`
	Node string  `json:"node,omitempty"`
	// Cause is the cause of a group, or of any letter in it.
	Cause string `json:"cause,omitempty"`
	// Where is an expression over the message and `error`.
	Where string `json:"where,omitempty"`
	All   bool   `json:"all,omitempty"`
	// UpTo, if set, spares the letters with a higher id, which came later.
	UpTo int64 `json:"up_to,omitempty"`
}

// Filter is the part of the choice that the store's index serves.
func (c Choice) Filter() store.Filter {
	return store.Filter{Flow: c.Flow, Node: c.Node, Cause: c.Cause}
}

// Check refuses a choice that would take every letter without saying so.
func (c Choice) Check() error {
	switch {
	case len(c.IDs) > 0 && (c.All || c.Filter() != store.Filter{}):
		return job.Invalid("ids do not go together with all, flow, node or cause")
	case len(c.IDs) == 0 && !c.All && c.Where == "" && c.Filter() == store.Filter{}:
		return job.Invalid("choose dead letters by id, flow, node, cause or where, or say all")
	}
	return nil
}

// Letters is a run of dead letters, which an error ends. Each message has its Failure set.
type Letters = iter.Seq2[*store.DeadLetter, error]

// Find gives the chosen letters that exist when the run begins, from the page's
// cursor on. It fails at once for a wrong condition, or an id that is not there.
func Find(ctx context.Context, r *store.Reader, choice Choice, from store.Page, tracker *job.Tracker) (Letters, error) {
	where, err := job.Where(choice.Where)
	if err != nil {
		return nil, err
	}
	candidates := r.ScanDeadLetters(ctx, choice.Filter(), from)
	if len(choice.IDs) > 0 {
		candidates = byID(ctx, r, choice.IDs)
		for _, err := range candidates {
			if err != nil {
				return nil, err
			}
		}
	}
	return func(yield func(*store.DeadLetter, error) bool) {
		for letter, err := range candidates {
			if err != nil {
				yield(nil, err)
				return
			}
			if choice.UpTo > 0 && letter.ID > choice.UpTo {
				continue
			}
			if tracker.Examine(where, withFailure(letter).Message) && !yield(letter, nil) {
				return
			}
		}
	}, nil
}

func byID(ctx context.Context, r *store.Reader, ids []int64) Letters {
	return func(yield func(*store.DeadLetter, error) bool) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if !yield(r.DeadLetter(ctx, id)) {
				return
			}
		}
	}
}

// One finds a letter by its id.
func One(ctx context.Context, r *store.Reader, id int64) (*store.DeadLetter, error) {
	letter, err := r.DeadLetter(ctx, id)
	if err != nil {
		return nil, err
	}
	return withFailure(letter), nil
}

func withFailure(l *store.DeadLetter) *store.DeadLetter {
	l.Message.Failure = &message.Failure{Node: l.Node, Message: l.Cause, Attempts: l.Attempts, Source: l.Source}
	return l
}

// inPages hands the ids of letters to do, at most count at a time.
func inPages(letters Letters, count int, do func(ids []int64) error) error {
	var ids []int64
	bytes := 0
	for letter, err := range letters {
		if err != nil {
			return err
		}
		ids, bytes = append(ids, letter.ID), bytes+letter.Message.Size()
		if len(ids) >= count || bytes >= job.PageBytes {
			if err := do(ids); err != nil {
				return err
			}
			ids, bytes = nil, 0
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return do(ids)
}
