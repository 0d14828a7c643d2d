package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/admin"
	"flowbridge/internal/store"
	"flowbridge/nodes"
)

// A bridge is what `run` runs.
type bridge struct {
	log      *slog.Logger
	jsonLogs bool
	store    *store.Store
	kinds    nodes.Kinds
	engine   *engine.Engine
	service  *admin.Service
	// server is nil under --admin off.
	server *admin.Server
	// loaded is the last result of loading the flow files.
	loaded *flows.Result
}

var errSourcesEnded = errors.New("every source has ended")

func (b *bridge) serve(ctx context.Context, paths []string, flags *runFlags) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	loader := flows.NewLoader(flows.Options{Kinds: b.kinds})
	apply := func(result *flows.Result) {
		if err := b.apply(ctx, result); err != nil {
			end(err)
		}
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if flags.noWatch {
			apply(loader.Load(paths...))
		} else if err := loader.Watch(ctx, paths, apply); ctx.Err() == nil {
			end(fmt.Errorf("cannot watch the flow files; --no-watch runs them without: %w", err))
		}
	})
	if b.engine.Wait(ctx) == nil {
		end(errSourcesEnded)
	}
	watcher.Wait()
	cause := context.Cause(ctx)
	if errors.Is(cause, context.Canceled) {
		b.log.Info("stopping")
		cause = nil
	}
	if b.server != nil {
		b.server.Close()
	}
	b.engine.Stop()
	if !errors.Is(cause, errSourcesEnded) {
		return cause
	}
	if failed := b.engine.DeadLettered(); failed > 0 {
		return fmt.Errorf("%s failed; see `flowbridge dead list`", counted(failed, "message"))
	}
	return nil
}

// apply runs what was loaded. Only the first load must be free of problems; after
// it, a file with problems keeps the flows that it had.
func (b *bridge) apply(ctx context.Context, result *flows.Result) error {
	previous := b.loaded
	b.loaded = result
	switch {
	case previous == nil && len(result.Problems) > 0:
		b.report(result.Problems)
		return errReported
	case previous == nil && len(result.Flows) == 0:
		return errors.New("there is no flow to run; a flow is a file with `nodes` or `flows`")
	case previous == nil:
		b.log.Info("running " + counted(len(result.Flows), "flow"))
		b.warnOfStrandedMessages(ctx, result.Flows)
	case slices.EqualFunc(result.Problems, previous.Problems, func(a, b flows.Problem) bool { return a.String() == b.String() }):
	case len(result.Problems) > 0:
		b.log.Error("the save was not applied; the flows that it would change run as before", "problems", len(result.Problems))
		b.report(result.Problems)
	default:
		b.log.Info("the flow files are valid again")
	}
	b.engine.Apply(result.Flows)
	b.service.Loaded(result)
	if previous == nil && b.server != nil {
		return b.serveAdmin()
	}
	return nil
}

// serveAdmin comes after the first load, so that no reply shows an engine without its flows.
func (b *bridge) serveAdmin() error {
	if err := b.server.Serve(); err != nil {
		return fmt.Errorf("cannot note the admin server's address: %w", err)
	}
	b.log.Info("console and admin server at " + b.server.URL)
	if b.server.Exposed && strings.HasPrefix(b.server.URL, "http:") {
		b.log.Warn("other machines can reach the admin server, and its token travels unencrypted; give --admin-cert and --admin-key, or put a TLS proxy before it")
	}
	return nil
}

func (b *bridge) report(problems []flows.Problem) {
	if !b.jsonLogs {
		printProblems(os.Stderr, problems)
		return
	}
	for _, p := range problems {
		b.log.Error(p.Message, "file", p.File, "line", p.Line, "column", p.Column, "hint", p.Hint)
	}
}

func (b *bridge) warnOfStrandedMessages(ctx context.Context, running []*flows.Flow) {
	parked, err := b.store.ParkedFlows(ctx)
	if err != nil {
		return // each flow reports a failing store
	}
	for _, flow := range running {
		delete(parked, flow.Name)
	}
	for name, count := range parked {
		b.log.Warn("messages are parked for a flow that is not running; they go on when a flow of that name runs", "flow", name, "count", count)
	}
}
