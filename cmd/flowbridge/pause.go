package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"flowbridge/engine"
	"flowbridge/internal/admin"
)

func pauseCommand(o *operator) *cobra.Command {
	var request admin.PauseRequest
	cmd := &cobra.Command{
		Use:   "pause FLOW",
		Short: "Stop a flow from taking messages",
		Long:  "Messages wait in their source until the flow is resumed. A pause survives a restart.",
		Example: `  flowbridge pause orders
  flowbridge pause orders --reason "the warehouse is being upgraded"`,
		Args: needs("a flow"),
		RunE: o.run(o.toEngine, func(ctx context.Context, args []string) error {
			request.Flow = args[0]
			return o.out.state(admin.PauseFlow.Do(ctx, o.client, request))
		}),
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "the `text` that status and the audit trail show")
	return cmd
}

func resumeCommand(o *operator) *cobra.Command {
	var request admin.ResumeRequest
	cmd := &cobra.Command{
		Use:   "resume FLOW",
		Short: "Let a paused flow go on",
		Example: `  flowbridge resume orders
  flowbridge resume orders --count 1    # try one message, and stay paused`,
		Args: cobra.MatchAll(needs("a flow"), func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("count") && request.Count < 1 {
				return errors.New("--count must be at least 1")
			}
			return nil
		}),
		RunE: o.run(o.toEngine, func(ctx context.Context, args []string) error {
			request.Flow = args[0]
			return o.out.state(admin.ResumeFlow.Do(ctx, o.client, request))
		}),
	}
	cmd.Flags().IntVar(&request.Count, "count", 0, "let just `N` messages through, and stay paused")
	return cmd
}

func (s screen) state(status engine.FlowStatus, err error) error {
	if err == nil {
		s.line("%s is %s", status.Name, withReason(string(status.State), status.Reason))
	}
	return err
}
