package flowtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"flowbridge/flows"
	"flowbridge/internal/store"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// Options say which tests to run, and how.
type Options struct {
	Paths []string
	// Kinds is given a store that lasts for the run.
	Kinds func(*store.Store) nodes.Kinds
	// Only, if set, is a part of the name of each case that is to run.
	Only string
	// Update rewrites the expectations that are not met.
	Update bool
}

// A Report is the result of a run.
type Report struct {
	// Problems are mistakes in test files and flow files, which keep cases from running.
	Problems []flows.Problem
	Cases    []Case
	Gaps     []Gap
	inputs   []string
}

// A Case has passed if it has no failures.
type Case struct {
	File, Name string
	Took       time.Duration
	Updated    bool
	Failures   []Failure
}

// A Failure is one way in which a case went wrong.
type Failure struct {
	At      schema.Position
	Summary string
	Details []string
}

// Lines gives the failure for people.
func (f Failure) Lines() []string {
	lines := []string{f.At.String() + ": " + f.Summary}
	for _, detail := range f.Details {
		lines = append(lines, "  "+detail)
	}
	return lines
}

// Failed counts the cases that did not pass.
func (r *Report) Failed() (failed int) {
	for _, c := range r.Cases {
		failed += min(len(c.Failures), 1)
	}
	return failed
}

// Passed is false for a run with no case.
func (r *Report) Passed() bool { return len(r.Cases) > 0 && len(r.Problems)+r.Failed() == 0 }

type session struct {
	Options
	*Report
	kinds     nodes.Kinds
	flowFiles namesakes
	loaded    map[string]*flows.Result
	covered   map[string]*coverage
	told      map[string]bool
	plays     int
}

// Run runs the tests. Its error means that they could not be run.
func Run(ctx context.Context, options Options) (_ *Report, err error) {
	files, err := find(options.Paths)
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "flowbridge-test-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }() // a leftover is no reason to withhold the results
	data, err := store.Open(folder, store.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, data.Close()) }()

	s := &session{
		Options: options, Report: &Report{}, kinds: options.Kinds(data), flowFiles: newNamesakes(flows.FilesIn),
		loaded: map[string]*flows.Result{}, covered: map[string]*coverage{}, told: map[string]bool{},
	}
	for _, path := range files {
		if err := s.runFile(ctx, path); err != nil {
			return nil, err
		}
	}
	if s.Only == "" && len(s.Problems) == 0 && len(s.Cases) > 0 {
		s.findGaps()
	}
	return s.Report, ctx.Err()
}

func (s *session) note(result *flows.Result) {
	s.inputs = append(s.inputs, result.Inputs...)
	for _, problem := range result.Problems {
		if !s.told[problem.String()] {
			s.told[problem.String()], s.Problems = true, append(s.Problems, problem)
		}
	}
}

func (s *session) runFile(ctx context.Context, path string) error {
	content, err := schema.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	f := parse(path, content)
	trials := s.try(ctx, f)
	s.note(&flows.Result{Problems: f.problems()})
	if s.Update && len(f.mistakes) == 0 {
		s.update(f, trials)
	}
	for _, t := range trials {
		for _, m := range t.matches {
			if m.failure != nil && !t.Updated {
				t.Failures = append(t.Failures, *m.failure)
			}
		}
		s.Cases = append(s.Cases, t.Case)
	}
	return nil
}

// A trial is a case that has run. Its Failures do not yet include those of its matches.
type trial struct {
	Case
	// index is the case's place in its file.
	index    int
	outcomes []outcome
	matches  []match
}

func (s *session) try(ctx context.Context, f *testFile) (trials []*trial) {
	if len(f.mistakes) > 0 {
		return nil
	}
	for i, c := range f.cases {
		if !strings.Contains(c.name, s.Only) || ctx.Err() != nil {
			continue
		}
		flow, mistakes := s.subject(f, c), len(f.mistakes)
		if flow == nil {
			continue
		}
		if f.checkNames(c, flow); len(f.mistakes) > mistakes {
			continue
		}
		kind := "flow"
		if c.subject.Get("template") != nil {
			kind = "template"
		}
		s.plays++
		t, started := &trial{Case: Case{File: f.path, Name: c.name}, index: i}, time.Now()
		var err error
		if t.outcomes, err = (&play{testCase: c, flow: flow, serial: s.plays, coverage: s.coverageOf(flow, kind)}).run(ctx); err == nil {
			t.matches, err = judge(c, t.outcomes)
		}
		if err != nil {
			t.Failures = []Failure{{At: c.written.At, Summary: err.Error()}}
		}
		t.Took, trials = time.Since(started), append(trials, t)
	}
	return trials
}

// findGaps also counts the flows in the paths that have no test at all.
func (s *session) findGaps() {
	results := slices.Collect(maps.Values(s.loaded))
	for _, path := range s.Paths {
		if !testName.MatchString(path) {
			results = append(results, s.loader(nil).Load(path))
		}
	}
	for _, result := range results {
		for _, flow := range result.Flows {
			s.coverageOf(flow, "flow")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.covered)) {
		if gap, found := s.covered[key].gap(); found {
			s.Gaps = append(s.Gaps, gap)
		}
	}
}
