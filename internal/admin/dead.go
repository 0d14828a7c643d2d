package admin

import (
	"context"
	"encoding/json"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/deadletters"
	"flowbridge/internal/job"
	"flowbridge/internal/store"
)

// previewBytes is how much of a body a list shows.
const previewBytes = 200

// A Letter is a dead letter. A list gives its Preview, and the other routes its Message.
type Letter struct {
	ID        int64             `json:"id"`
	Time      time.Time         `json:"time"`
	Flow      string            `json:"flow"`
	Source    string            `json:"source"`
	Node      string            `json:"node"`
	Cause     string            `json:"cause"`
	Attempts  int               `json:"attempts"`
	Delivered []store.Delivered `json:"delivered,omitempty"`
	MessageID string            `json:"message_id,omitempty"`
	Preview   string            `json:"preview,omitempty"`
	Message   json.RawMessage   `json:"message,omitempty"`
}

func newLetter(l *store.DeadLetter) Letter {
	return Letter{
		ID: l.ID, Time: l.Time, Flow: l.Flow, Source: l.Source, Node: l.Node, Cause: l.Cause,
		Attempts: l.Attempts, Delivered: l.Delivered, MessageID: l.Message.Headers.MessageID,
	}
}

func wholeLetter(l *store.DeadLetter) Letter {
	letter := newLetter(l)
	letter.Message = envelopeOf(l.Message)
	return letter
}

// A Group is the dead letters of one node whose causes differ only in numbers, ids or quoted values.
type Group struct {
	Flow  string `json:"flow"`
	Node  string `json:"node"`
	Cause string `json:"cause"`
	Count int    `json:"count"`
	// Example and Latest are the cause and time of the newest one.
	Example string    `json:"example"`
	Latest  time.Time `json:"latest"`
}

// DeadListRequest picks the dead letters that meet all that it sets.
type DeadListRequest struct {
	Flow  string `json:"flow,omitempty"`
	Node  string `json:"node,omitempty"`
	Cause string `json:"cause,omitempty"`
	Where string `json:"where,omitempty"`
	PageRequest
}

// DeadPage has a Next unless it is the last.
type DeadPage struct {
	Letters []Letter `json:"letters"`
	Next    int64    `json:"next,omitempty"`
	// Groups and Total take no account of Where.
	Groups []Group `json:"groups"`
	Total  int     `json:"total"`
	// Search is set if there was a Where.
	Search *job.Counts `json:"search,omitempty"`
}

func (s *Service) listDead(ctx context.Context, request DeadListRequest) (DeadPage, error) {
	reply := DeadPage{Letters: []Letter{}, Groups: []Group{}}
	page, err := request.page()
	if err != nil {
		return reply, err
	}
	choice := deadletters.Choice{Flow: request.Flow, Node: request.Node, Cause: request.Cause, Where: request.Where}
	tracker := job.NewTracker(func(job.Progress) {})
	letters, err := deadletters.Find(ctx, s.reader, choice, page, tracker)
	if err != nil {
		return reply, err
	}
	for found, err := range letters {
		if err != nil {
			return reply, err
		}
		if len(reply.Letters) == page.Limit {
			reply.Next = reply.Letters[page.Limit-1].ID
			break
		}
		letter := newLetter(found)
		body, _ := found.Message.Payload() // a body with no JSON form has no preview
		letter.Preview = string(body[:min(len(body), previewBytes)])
		reply.Letters = append(reply.Letters, letter)
	}
	if request.Where != "" {
		tracker.Succeeded = len(reply.Letters)
		reply.Search = &tracker.Counts
	}
	groups, err := s.reader.DeadGroups(ctx, choice.Filter())
	for _, group := range groups {
		reply.Groups, reply.Total = append(reply.Groups, Group(group)), reply.Total+group.Count
	}
	return reply, err
}

// LetterRequest names a dead letter.
type LetterRequest struct {
	ID int64 `json:"id"`
}

func (s *Service) showDead(ctx context.Context, request LetterRequest) (Letter, error) {
	letter, err := deadletters.One(ctx, s.reader, request.ID)
	if err != nil {
		return Letter{}, err
	}
	return wholeLetter(letter), nil
}

// A Found is an event of a search: an Item, or else its Progress. The last is progress.
type Found[T any] struct {
	Item     *T            `json:"item,omitempty"`
	Progress *job.Progress `json:"progress,omitempty"`
}

func trackSearch[T any](emit func(Found[T])) *job.Tracker {
	return job.NewTracker(func(p job.Progress) { emit(Found[T]{Progress: &p}) })
}

func (s *Service) findDead(ctx context.Context, choice deadletters.Choice, tracker *job.Tracker) (deadletters.Letters, error) {
	if err := choice.Check(); err != nil {
		return nil, err
	}
	return deadletters.Find(ctx, s.reader, choice, store.Page{}, tracker)
}

func (s *Service) exportDead(ctx context.Context, choice deadletters.Choice, emit func(Found[Letter])) error {
	tracker := trackSearch(emit)
	letters, err := s.findDead(ctx, choice, tracker)
	if err != nil {
		return err
	}
	for letter, err := range letters {
		if err != nil {
			return err
		}
		tracker.Succeeded++
		emit(Found[Letter]{Item: new(wholeLetter(letter))})
	}
	tracker.Report()
	return nil
}

func (s *Service) deleteDead(ctx context.Context, choice deadletters.Choice, emit func(job.Progress)) error {
	tracker := job.NewTracker(emit)
	letters, err := s.findDead(ctx, choice, tracker)
	if err != nil {
		return err
	}
	return s.audited(ctx, "delete", choice.Flow, detailOf(choice), tracker, func() error { return s.desk.Delete(ctx, letters, tracker) })
}

// ReplayRequest sends each letter through its own flow, unless it sets Through or To.
type ReplayRequest struct {
	deadletters.Choice
	Edit    deadletters.Edit `json:"edit,omitzero"`
	Through string           `json:"through,omitempty"`
	To      Destination      `json:"to,omitzero"`
	// Rate is the most letters a second.
	Rate float64 `json:"rate,omitempty"`
}

func (s *Service) prepareReplay(ctx context.Context, request ReplayRequest, tracker *job.Tracker) (*deadletters.Replay, deadletters.Letters, error) {
	if len(request.Edit.Message) > 0 && len(request.IDs) != 1 {
		return nil, nil, job.Invalid("a new message can replace only one dead letter, given by its id")
	}
	options := deadletters.Options{Edit: request.Edit, Through: request.Through, Rate: request.Rate, Named: len(request.IDs) > 0 || request.Cause != ""}
	if request.Through != "" {
		if _, err := s.plan(request.Through); err != nil {
			return nil, nil, err
		}
	}
	if request.To != (Destination{}) {
		to, err := s.destination(request.To)
		if err != nil {
			return nil, nil, err
		}
		options.To = &to
	}
	replay, err := s.desk.Prepare(options, tracker)
	if err != nil {
		return nil, nil, err
	}
	letters, err := s.findDead(ctx, request.Choice, tracker)
	return replay, letters, err
}

func (s *Service) replayDead(ctx context.Context, request ReplayRequest, emit func(job.Progress)) error {
	tracker := job.NewTracker(emit)
	replay, letters, err := s.prepareReplay(ctx, request, tracker)
	if err != nil {
		return err
	}
	if edit := request.Edit.String(); edit != "" {
		if err := s.audit(ctx, "edit", request.Flow, edit+"; for "+detailOf(request.Choice)); err != nil {
			return err
		}
	}
	request.Edit = deadletters.Edit{} // no message goes into the audit trail
	return s.audited(ctx, "replay", request.Flow, detailOf(request), tracker, func() error { return replay.Run(ctx, letters) })
}

// PreviewRequest is the replay to show.
type PreviewRequest struct {
	ReplayRequest
	// Brief leaves out every message but those that a sink would get.
	Brief bool `json:"brief,omitempty"`
}

// A Preview is what a replay would do with one dead letter.
type Preview struct {
	ID     int64   `json:"id"`
	Visits []Visit `json:"visits"`
}

func (s *Service) previewDead(ctx context.Context, request PreviewRequest, emit func(Found[Preview])) error {
	tracker := trackSearch(emit)
	replay, letters, err := s.prepareReplay(ctx, request.ReplayRequest, tracker)
	if err != nil {
		return err
	}
	defer tracker.Report()
	return replay.Preview(letters, func(id int64, visits []engine.Visit) {
		preview := Preview{ID: id}
		for _, visit := range visits {
			if request.Brief && visit.Result != engine.Delivered {
				visit.Before, visit.After = nil, nil
			}
			preview.Visits = append(preview.Visits, newVisit(visit))
		}
		emit(Found[Preview]{Item: &preview})
	})
}
