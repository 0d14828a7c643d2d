package flows

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"flowbridge/internal/disk"
)

const (
	// settleTime lets the few events of one save arrive before it is read.
	settleTime = 15 * time.Millisecond
	// pollTime is for what sends no events, such as network file systems.
	pollTime = time.Second
	// pollTimePerFile keeps the cost of polling the same, however many files there are.
	pollTimePerFile = 2 * time.Millisecond
	// deletedAfter outlasts an editor or a deployment that deletes and then creates.
	deletedAfter = 2 * time.Second

	// How long a file that may be half-written is left alone, by the sign of it.
	whileOpen    = 10 * time.Second
	cutInLine    = 2 * time.Second
	cutAtLineEnd = 180 * time.Millisecond
)

// Watch calls apply with what the paths hold, and again after each change, until
// the context ends. The result has all the flows that should run: a file with
// problems keeps its last good ones, and a flow that is unchanged keeps its *Flow.
func (l *Loader) Watch(ctx context.Context, paths []string, apply func(*Result)) error {
	changes, err := newChanges()
	if err != nil {
		return err
	}
	defer changes.close()
	w := &watcher{loader: l, paths: paths, apply: apply, changes: changes}
	for patience := w.reload(); changes.wait(ctx, patience); {
		if unsettled := patience < pollTime; unsettled || changes.any() {
			patience = w.reload()
		}
	}
	return nil
}

type watcher struct {
	loader  *Loader
	paths   []string
	apply   func(*Result)
	changes *changes

	files   map[string]*file
	running []running
	last    *Result
	// heldSince is when a file first looked half-written, if one does.
	heldSince time.Time
}

// running is the last good flows of one file.
type running struct {
	key          string
	flows        []*Flow
	missingSince time.Time
}

// reload applies what has changed, and says how soon to look again if no event comes.
func (w *watcher) reload() time.Duration {
	p := w.loader.newPass(w.paths)
	p.previous, p.touched = w.files, w.changes.touched
	files := p.load()
	p.previous = nil
	watchedAll := w.changes.follow(p)
	if w.last != nil && w.hold(p) {
		return 2 * settleTime
	}
	edited := false
	for key, f := range p.files {
		edited = edited || w.files[key] == nil || w.files[key].text != f.text
	}
	w.files, w.heldSince = p.files, time.Time{}
	clear(w.changes.touched)

	result := w.decide(p, files)
	if w.last == nil || edited || !slices.Equal(result.Flows, w.last.Flows) || !reflect.DeepEqual(result.Problems, w.last.Problems) {
		w.last = &Result{Flows: slices.Clone(result.Flows), Problems: slices.Clone(result.Problems)}
		w.apply(result)
	}
	switch {
	case !watchedAll:
		return settleTime // something may have changed before its folder was watched
	case slices.ContainsFunc(w.running, func(r running) bool { return !r.missingSince.IsZero() }):
		return pollTime / 10
	}
	return max(pollTime, time.Duration(len(w.changes.inputs))*pollTimePerFile)
}

// hold tells whether to drop a pass because it may have read half of a save,
// which can be a valid flow that does the wrong thing.
func (w *watcher) hold(p *pass) bool {
	var patience time.Duration
	for path, in := range p.fresh {
		if in.changed() || in.info != nil && disk.OpenForWriting(path) {
			patience = whileOpen
		}
		if f, old := p.files[path], w.files[path]; f != nil && old != nil && in.info != nil {
			patience = max(patience, suspicion(old.text, f.text))
		}
	}
	if w.heldSince.IsZero() {
		w.heldSince = time.Now()
	}
	return time.Since(w.heldSince) < patience
}

func suspicion(old, text string) time.Duration {
	rest, cut := strings.CutPrefix(old, text)
	switch {
	case cut && strings.TrimSpace(rest) == "":
		return 0
	case cut && text != "" && !strings.HasSuffix(text, "\n") && !strings.HasPrefix(rest, "\n"):
		return cutInLine
	case cut || strings.HasSuffix(old, "\n") && !strings.HasSuffix(text, "\n"):
		return cutAtLineEnd
	}
	return 0
}

// decide gives each file its new flows if it is good, and else those that it had.
func (w *watcher) decide(p *pass, files []*file) *Result {
	owners, before, had := map[string]string{}, map[string]*Flow{}, map[string]bool{}
	for _, r := range w.running {
		for _, flow := range r.flows {
			owners[flow.Name], before[flow.Name], had[r.key] = r.key, flow, true
		}
	}
	good := p.flowsOf(files, owners)
	var next []running
	replaced, present, taken := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, f := range files {
		present[f.key] = f.inputs[f.key].info != nil
		flows, ok := good[f]
		if ok && len(flows) == 0 && had[f.key] && !f.stopsItsFlows() {
			p.clashes.problem(f.root.At, "the file no longer holds a flow, so its last one keeps running", "to stop it, delete the file or write `flows: {}`")
		} else if ok {
			for i, flow := range flows {
				if old := before[flow.Name]; old != nil && old.Fingerprint == flow.Fingerprint && old.File == flow.File && old.Description == flow.Description {
					flows[i] = old
				}
				taken[flow.Name] = true
			}
			replaced[f.key], next = true, append(next, running{key: f.key, flows: flows})
		}
	}
	for _, r := range w.running {
		if present[r.key] {
			r.missingSince = time.Time{}
		} else if r.missingSince.IsZero() {
			r.missingSince = time.Now()
		}
		if !replaced[r.key] && (present[r.key] || time.Since(r.missingSince) < deletedAfter) {
			r.flows = slices.DeleteFunc(slices.Clone(r.flows), func(flow *Flow) bool { return taken[flow.Name] })
			next = append(next, r)
		}
	}
	slices.SortFunc(next, func(a, b running) int { return strings.Compare(a.key, b.key) })
	result := p.result(files, good)
	w.running, result.Flows = next, nil
	for _, r := range next {
		result.Flows = append(result.Flows, r.flows...)
	}
	return result
}

// stopsItsFlows tells `flows: {}` from a file that was cut off before its flows.
func (f *file) stopsItsFlows() bool {
	flows := f.root.Get("flows")
	return flows != nil && !flows.Blank()
}
