package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
)

func unsubscribeCommand(o *operator) *cobra.Command {
	var request admin.UnsubscribeRequest
	cmd := &cobra.Command{
		Use:   "unsubscribe FLOW[/NODE]",
		Short: "Remove a durable subscription, and the messages that wait in it",
		Long: "Name the source of a paused flow, which subscribes afresh when it is resumed. For a\n" +
			"subscription that is no longer in any flow, give the flow's name and what its source said.",
		Example: `  flowbridge unsubscribe prices/source
  flowbridge unsubscribe prices --connection legacy --topic PRICES --durable feed`,
		Args: cobra.MatchAll(needs("FLOW/NODE, or a flow"), func(cmd *cobra.Command, args []string) error {
			request.Flow, request.Node, _ = strings.Cut(args[0], "/")
			if (request.Node == "") != cmd.Flags().Changed("durable") {
				return errors.New("give either FLOW/NODE, or a flow with --connection, --topic and --durable")
			}
			return nil
		}),
		RunE: o.run(o.toEngine, func(ctx context.Context, _ []string) error {
			_, err := admin.Unsubscribe.Do(ctx, o.client, request)
			if err == nil {
				o.out.line("unsubscribed")
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&request.Connection, "connection", "", "the source's `connection`")
	cmd.Flags().StringVar(&request.Topic, "topic", "", "the source's `topic`")
	cmd.Flags().StringVar(&request.Durable, "durable", "", "the source's durable `name`")
	cmd.Flags().BoolVar(&request.Shared, "shared", false, "the source was shared")
	cmd.Flags().StringVar(&request.ClientID, "client-id", "", "the source's client `id`, if it set one")
	cmd.MarkFlagsRequiredTogether("connection", "topic", "durable")
	return cmd
}
