package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/admin"
	"flowbridge/internal/store"
	"flowbridge/internal/traces"
	"flowbridge/nodes"
)

const adminOff = "off"

type runFlags struct {
	data, storeLimit string
	shared           sharedStore
	admin            string
	server           admin.ServerOptions
	noWatch          bool
	stall, drain     time.Duration
	logs             logFlags
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run PATH...",
		Short: "Run flows, and reload them on save",
		Long: "Runs the flows in the given files and folders. It ends when every source has ended,\n" +
			"or drains on SIGTERM or Ctrl-C.",
		Example: `  flowbridge run flows/
  flowbridge run orders.yaml --data /var/lib/flowbridge --log-format json
  flowbridge run clean.yaml < in.jsonl > out.jsonl`,
		Args:              needPaths,
		ValidArgsFunction: completePaths,
		RunE:              func(cmd *cobra.Command, paths []string) error { return flags.run(cmd.Context(), paths) },
	}
	dataFlag(cmd, &flags.data)
	flags.shared.addTo(cmd)
	cmd.Flags().StringVar(&flags.admin, "admin", "", "the admin server's `address`, or off (default "+admin.DefaultAddress+", or a free port if that is taken)")
	cmd.Flags().StringSliceVar(&flags.server.Hosts, "admin-host", nil, "a host `name` by which browsers reach the console, besides localhost and IP addresses")
	cmd.Flags().StringVar(&flags.server.Cert, "admin-cert", "", "a PEM `file` with the admin server's certificate, which turns TLS on")
	cmd.Flags().StringVar(&flags.server.Key, "admin-key", "", "a PEM `file` with that certificate's key")
	cmd.Flags().BoolVar(&flags.noWatch, "no-watch", false, "do not reload on save")
	cmd.Flags().StringVar(&flags.storeLimit, "store-limit", humanize.IBytes(store.DefaultMaxBytes), "the `size` of store at which flows pause")
	cmd.Flags().DurationVar(&flags.stall, "stall", time.Minute, "how long a message may stay unacknowledged before it is parked in the store")
	cmd.Flags().DurationVar(&flags.drain, "drain", 5*time.Second, "how long a reload or a stop waits for a sink's confirmations")
	flags.logs.addTo(cmd)
	return cmd
}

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

func (flags *runFlags) run(ctx context.Context, paths []string) (err error) {
	b := &bridge{jsonLogs: flags.logs.format == "json"}
	if b.log, err = flags.logs.logger(); err != nil {
		return err
	}
	limit, err := humanize.ParseBytes(flags.storeLimit)
	if err != nil || limit == 0 {
		return usageError{fmt.Errorf("--store-limit must be a size such as 500MB, not %q", flags.storeLimit)}
	}
	if _, _, err := net.SplitHostPort(flags.admin); err != nil && flags.admin != "" && flags.admin != adminOff {
		return usageError{fmt.Errorf("--admin must be an address such as %s, or off, not %q", admin.DefaultAddress, flags.admin)}
	}
	if (flags.server.Cert == "") != (flags.server.Key == "") {
		return usageError{errors.New("--admin-cert and --admin-key go together")}
	}
	paceCollector()
	shared, err := b.openStore(flags, int64(limit))
	if err != nil {
		return err
	}
	instance, err := instanceName(flags.data)
	if err != nil {
		return errors.Join(err, b.store.Close())
	}
	tracer, stopTraces := traces.Start(ctx, b.log)
	defer stopTraces()
	b.engine = engine.New(engine.Options{
		Store: b.store, Shared: shared, Instance: instance, Log: b.log, Stall: flags.stall, Drain: flags.drain, Trace: tracer,
	})
	b.kinds = kinds(b.store)
	b.service = admin.NewService(b.engine, b.store, b.kinds)
	if flags.admin == adminOff {
		admin.ForgetAddress(flags.data)
	} else {
		options := flags.server
		options.Data, options.Address, options.Log = flags.data, flags.admin, b.log
		options.Token, options.ReadToken = os.Getenv(admin.TokenVariable), os.Getenv(admin.ReadTokenVariable)
		b.server, err = admin.Listen(b.service, options)
	}
	if err == nil {
		err = b.serve(ctx, paths, flags)
	}
	return errors.Join(err, b.store.Close())
}

// openStore gives nil unless the store is shared.
func (b *bridge) openStore(flags *runFlags, limit int64) (engine.SharedStore, error) {
	location, err := flags.shared.location(flags.data)
	if err != nil {
		return nil, err
	}
	if b.store, err = store.Open(location, store.Options{MaxBytes: limit, Folder: flags.data, Patient: true}); err != nil || !b.store.Shared() {
		return nil, err
	}
	b.log.Info("sharing the store at " + store.Describe(location))
	if store.InFolder(flags.data) {
		b.log.Warn("the data folder's own store is not used; `flowbridge store copy` brings it over, and then its store.db can go", "folder", flags.data)
	}
	return b.store, nil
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
