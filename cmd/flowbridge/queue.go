package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
)

func queueCommand(o *operator) *cobra.Command {
	return parent(&cobra.Command{
		Use:   "queue",
		Short: "Send, browse, move, copy and delete a broker's messages",
		Long:  "Works through the running engine, on `local` or any connection that its flow files declare.",
		Example: `  flowbridge queue browse legacy ORDERS.ERRORS
  flowbridge queue move legacy ORDERS.ERRORS --all --to '{{ properties.original_queue }}'`,
	}, queueSendCommand(o), queueBrowseCommand(o), queueMoveCommand(o), queueCopyCommand(o), queueDeleteCommand(o))
}

// choosesMessages has a command fill in a request from its arguments and flags.
// One that changes something must be told which messages it means.
func choosesMessages(cmd *cobra.Command, request *admin.QueueRequest, changes bool) *cobra.Command {
	cmd.Flags().StringArrayVar(&request.IDs, "id", nil, "only the message with this `message_id`; may be repeated")
	cmd.Flags().StringVar(&request.Selector, "selector", "", "only those that the broker picks with this JMS `selector`")
	cmd.Flags().StringVar(&request.Where, "where", "", "only those that meet this `expression`")
	if changes {
		cmd.Flags().BoolVar(&request.All, "all", false, "every message that is in the queue now")
	}
	cmd.Args = cobra.MatchAll(needs("a connection", "a queue"), func(cmd *cobra.Command, args []string) error {
		request.Connection, request.Queue = args[0], args[1]
		err := notBlank(cmd, "id", "selector", "where")
		if err == nil && changes && request.Check() != nil {
			err = errors.New("give either --all, or some of --id, --selector and --where")
		}
		return err
	})
	return cmd
}

func queueBrowseCommand(o *operator) *cobra.Command {
	var request admin.BrowseRequest
	cmd := &cobra.Command{
		Use:   "browse CONNECTION QUEUE",
		Short: "Print a queue's messages as envelopes, and consume nothing",
		Long:  "Refuses where the broker cannot show a message without delivering it, as on RabbitMQ.",
		Example: `  flowbridge queue browse local orders --limit 5
  flowbridge queue browse legacy ActiveMQ.DLQ --where 'body.customer == "acme"'`,
		RunE: o.run(o.toEngine, func(ctx context.Context, _ []string) error {
			m := o.out.meter()
			err := m.end(admin.BrowseQueue.Do(ctx, o.client, request, found(m, func(q admin.Queued) {
				if o.out.line("%s", q.Message); q.Error != "" {
					o.out.note("that message could not all be read: %s", q.Error)
				}
			})))
			if err == nil && m.Examined == 0 && request.Selector == "" {
				o.out.note("the queue `%s` is empty, or does not exist", request.Queue)
			}
			return err
		}),
	}
	cmd.Flags().IntVar(&request.Limit, "limit", 0, "end after `N` messages")
	return choosesMessages(cmd, &request.QueueRequest, false)
}

func queueMoveCommand(o *operator) *cobra.Command {
	return transferCommand(o, admin.MoveFromQueue, "moved", &cobra.Command{
		Use:   "move CONNECTION QUEUE",
		Short: "Move messages to another queue or topic",
		Long: "Each message is removed once its destination has confirmed it. Those that are not chosen,\n" +
			"cannot be sent, or arrive meanwhile stay in the queue.",
		Example: `  flowbridge queue move rabbit orders.errors --all --to orders
  flowbridge queue move legacy ERRORS --selector "region = 'emea'" --to '{{ properties.original_queue }}'
  flowbridge queue move rabbit orders.errors --id 4711 --to-connection local --to held`,
	})
}

func queueCopyCommand(o *operator) *cobra.Command {
	return transferCommand(o, admin.CopyFromQueue, "copied", &cobra.Command{
		Use:     "copy CONNECTION QUEUE",
		Short:   "Copy messages to another queue or topic",
		Long:    "Where the broker cannot browse, the messages are taken and handed back, and so marked as redelivered.",
		Example: `  flowbridge queue copy rabbit orders.errors --all --to-connection local --to look`,
	})
}

func transferCommand(o *operator, route admin.Job[admin.MoveRequest], done string, cmd *cobra.Command) *cobra.Command {
	var request admin.MoveRequest
	cmd.RunE = o.run(o.toEngine, func(ctx context.Context, _ []string) error {
		m := o.out.meter()
		return m.summarize(done, "failed and stayed", route.Do(ctx, o.client, request, m.show))
	})
	destinationFlags(cmd, &request.To, ", if it is another")
	cmd.MarkFlagsOneRequired("to", "to-topic")
	return choosesMessages(cmd, &request.QueueRequest, true)
}

func queueDeleteCommand(o *operator) *cobra.Command {
	var request admin.QueueRequest
	return choosesMessages(&cobra.Command{
		Use:   "delete CONNECTION QUEUE",
		Short: "Delete messages from a queue for good",
		Example: `  flowbridge queue delete legacy ORDERS --id ID:mq-1-4711
  flowbridge queue delete local look --all`,
		RunE: o.run(o.toEngine, func(ctx context.Context, _ []string) error {
			m := o.out.meter()
			return m.summarize("deleted", "kept", admin.DeleteFromQueue.Do(ctx, o.client, request, m.show))
		}),
	}, &request, true)
}
