package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"flowbridge/engine"
	"flowbridge/internal/admin"
	"flowbridge/internal/envelope"
	"flowbridge/internal/job"
	"flowbridge/schema"
)

type replayFlags struct {
	request        admin.ReplayRequest
	set            []string
	message        string
	dryRun, asJSON bool
}

func deadReplayCommand(o *operator) *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Send dead letters through today's flow",
		Long: "A letter that gets through is deleted, and deliveries that it had already made are not\n" +
			"repeated. One that fails again stays, unedited, with its new cause. A paused flow replays too.",
		Example: `  flowbridge dead replay --flow orders --dry-run
  flowbridge dead replay --flow orders --rate 50
  flowbridge dead replay 17 --set 'body.qty=int(body.qty)' --clear-expiry
  flowbridge dead replay 17 --message 17.jsonl
  flowbridge dead replay --all --to-connection rabbit --to '{{ headers.destination }}'`,
		RunE: o.run(o.toEngine, func(ctx context.Context, _ []string) error { return f.run(ctx, o) }),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would happen to each, and change nothing")
	flags.BoolVar(&f.asJSON, "json", false, "print a dry run as JSON, with the message before and after each node")
	flags.StringArrayVar(&f.set, "set", nil, "set a value first, as a map would: `PATH=EXPRESSION`; may be repeated")
	flags.StringArrayVar(&f.request.Edit.Remove, "remove", nil, "remove this `path` first; may be repeated")
	flags.StringVar(&f.message, "message", "", "replace the message with the envelope in this `file`")
	flags.BoolVar(&f.request.Edit.ClearExpiry, "clear-expiry", false, "send even messages that have expired, with no expiry")
	flags.StringVar(&f.request.Through, "through", "", "use this `flow` in place of each letter's own")
	flags.Float64Var(&f.request.Rate, "rate", 0, "replay at most `N` a second")
	destinationFlags(cmd, &f.request.To, "")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if to := f.request.To; (to.Connection == "") != (to.Queue+to.Topic == "") {
			return usageError{errors.New("--to-connection goes together with --to or --to-topic")}
		}
		return nil
	}
	return choosesLetters(cmd, &f.request.Choice)
}

func (f *replayFlags) run(ctx context.Context, o *operator) (err error) {
	if f.asJSON && !f.dryRun {
		return job.Invalid("--json goes with --dry-run")
	}
	if f.request.Edit.Set, err = assignments("set", f.set); err != nil {
		return err
	}
	if f.message != "" {
		if f.request.Edit.Message, err = readEnvelopeFile(f.message); err != nil {
			return err
		}
	}
	o.doubtFlow(ctx, f.request.Flow)
	m := o.out.meter()
	if !f.dryRun {
		return m.summarize("replayed", "failed and stayed", admin.ReplayDead.Do(ctx, o.client, f.request, m.show))
	}
	preview := admin.PreviewRequest{ReplayRequest: f.request, Brief: !f.asJSON}
	if f.asJSON {
		return m.end(admin.PreviewDead.Do(ctx, o.client, preview, found(m, func(p admin.Preview) { o.out.jsonLine(p) })))
	}
	return m.summarize("would get through", "would fail", admin.PreviewDead.Do(ctx, o.client, preview, found(m, o.out.preview)))
}

func readEnvelopeFile(path string) (json.RawMessage, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content = []byte(schema.PlainText(content))
	if _, err := envelope.Parse(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// preview shows where each copy of a letter would end, and what a sink would get.
func (s screen) preview(p admin.Preview) {
	for _, v := range p.Visits {
		if v.Result != engine.Passed {
			s.line("%d %s", p.ID, outcomeOf(v))
		}
		if v.Result == engine.Delivered {
			s.line("  %s", v.Before)
		}
	}
}
