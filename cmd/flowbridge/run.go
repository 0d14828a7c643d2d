package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"flowbridge/engine"
	"flowbridge/internal/admin"
	"flowbridge/internal/store"
	"flowbridge/internal/traces"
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
	crashed, unmark := markRunning(flags.data)
	defer unmark()
	tracer, stopTraces := traces.Start(ctx, b.log)
	defer stopTraces()
	b.engine = engine.New(engine.Options{
		Store: b.store, Shared: shared, Instance: instance, Crashed: crashed,
		Log: b.log, Stall: flags.stall, Drain: flags.drain, Trace: tracer,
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
