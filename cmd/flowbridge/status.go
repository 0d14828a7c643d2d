package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flowbridge/flows"
	"flowbridge/internal/admin"
)

func statusCommand(o *operator) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [FLOW]",
		Short: "Show what each flow is doing, and why",
		Long: "Shows each flow's state and the reason for it, the counts of each node, and the\n" +
			"problems of a save that was rejected.",
		Example: `  flowbridge status
  flowbridge status orders --json
  FLOWBRIDGE_TOKEN=… flowbridge status --admin http://bridge-1:7464`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run(o.toEngine, func(ctx context.Context, args []string) error {
			if len(args) == 1 {
				detail, err := admin.ShowFlow.Do(ctx, o.client, admin.FlowRequest{Flow: args[0]})
				if err != nil || asJSON {
					return o.out.json(detail, err)
				}
				o.out.flow(detail.Flow)
				o.out.rejectedSave(detail.Problems)
				return nil
			}
			overview, err := admin.ListFlows.Do(ctx, o.client, admin.Nothing{})
			if err != nil || asJSON {
				return o.out.json(overview, err)
			}
			o.out.overview(overview)
			return nil
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (s screen) overview(o admin.Overview) {
	orphans := o.DeadLetters
	for i, flow := range o.Flows {
		if orphans -= flow.DeadLetters; i > 0 {
			s.line("")
		}
		s.flow(flow)
	}
	if len(o.Flows) == 0 {
		s.line("no flow is running")
	}
	for _, name := range slices.Sorted(maps.Keys(o.Stranded)) {
		s.line("")
		s.line("%s is not running, and has %s; they go on when a flow of that name runs", name, counted(o.Stranded[name], "parked message"))
	}
	if orphans > 0 {
		s.line("")
		s.line("flows that are not running have %s", counted(orphans, "dead letter"))
	}
	if o.StoreProblem != "" {
		s.line("")
		s.line("dead letters are not counted: %s", o.StoreProblem)
	}
	s.rejectedSave(o.Problems)
}

func (s screen) flow(f admin.Flow) {
	s.line("%s is %s", f.Name, withReason(string(f.State), f.Reason))
	s.line("  %s, %d in flight, %s", f.Delivery, f.InFlight, counted(f.DeadLetters, "dead letter"))
	t := s.table("  NODE", "IN", "OUT", "DROPPED", "FAILED", "RETRIED", "WAITING", "STATE", "ENDPOINT")
	for _, n := range f.Nodes {
		t.row("  "+n.ID, n.In, n.Out, n.Dropped, n.Failed, n.Retried, n.Waiting, n.State, n.Endpoint)
	}
	t.end("")
	for _, n := range f.Nodes {
		if n.Reason != "" && !strings.Contains(f.Reason, n.Reason) {
			s.line("  %s is %s: %s", n.ID, n.State, n.Reason)
		}
		if n.LastError != "" {
			s.line("  last error at %s: %s", n.ID, n.LastError)
		}
		for _, advice := range slices.Sorted(maps.Keys(n.Notices)) {
			s.line("  notice at %s, %s: %s", n.ID, counted(n.Notices[advice], "time"), advice)
		}
		if n.CannotRedeliver {
			s.line("  %s cannot redeliver, so a crash loses the messages in flight", n.Endpoint)
		}
	}
}

func withReason(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + ": " + reason
}

func (s screen) rejectedSave(problems []flows.Problem) {
	if len(problems) == 0 {
		return
	}
	s.line("")
	s.line("The last save was rejected; the flows that it would change run as before.")
	var text strings.Builder
	for _, problem := range problems {
		problem.Render(&text, false)
	}
	_, _ = s.WriteString(harmless(text.String()))
}
