package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
	"flowbridge/internal/envelope"
	"flowbridge/internal/format"
	"flowbridge/internal/job"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

type sendFlags struct {
	body, format string
	labels       labelFlags
	topic        bool
}

func queueSendCommand(o *operator) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send CONNECTION QUEUE",
		Short: "Send messages to a queue or topic",
		Long:  "Sends --body, or else a message for each line of standard input. None is sent unless all can be read.",
		Example: `  flowbridge queue send local orders --body '{"qty": 3}' --header type=order --property region=emea
  flowbridge queue send rabbit prices --topic < prices.jsonl
  flowbridge dead export 17 | flowbridge queue send legacy ORDERS --format envelope`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return errors.New("send takes a connection and a queue; a message goes after --body, in quotes")
			}
			return needs("a connection", "a queue")(cmd, args)
		},
	}
	cmd.RunE = o.run(o.toEngine, func(ctx context.Context, args []string) (err error) {
		request := admin.SendRequest{Destination: admin.Destination{Connection: args[0], Queue: args[1]}}
		if f.topic {
			request.Queue, request.Topic = "", args[1]
		}
		if request.Messages, err = f.envelopes(cmd.Flags().Changed("body")); err != nil {
			return err
		}
		m := o.out.meter()
		return m.summarize("sent", "failed", admin.SendToQueue.Do(ctx, o.client, request, m.show))
	})
	cmd.Flags().StringVar(&f.body, "body", "", "send one message with this `text`")
	cmd.Flags().StringVar(&f.format, "format", "lines", "how the input is laid out: lines (a body on each), envelope, whole or csv")
	f.labels.addTo(cmd)
	cmd.Flags().BoolVar(&f.topic, "topic", false, "the name is a topic's")
	cmd.MarkFlagsMutuallyExclusive("body", "format")
	return cmd
}

func (f *sendFlags) envelopes(hasBody bool) (envelopes []json.RawMessage, err error) {
	messages := []*message.Message{{Body: []byte(f.body)}}
	if hasBody {
		messages[0].BodyType = message.GuessBodyType(&message.Headers{}, messages[0].Body)
	} else if messages, err = f.read(); err != nil {
		return nil, err
	}
	for _, m := range messages {
		if err := f.labels.apply(m); err != nil {
			return nil, err
		}
		content, err := envelope.Append(nil, m)
		if err != nil {
			return nil, err
		}
		envelopes = append(envelopes, content)
	}
	return envelopes, nil
}

func (f *sendFlags) read() (messages []*message.Message, err error) {
	known := slices.Index(format.Names, f.format)
	if known < 0 {
		return nil, job.Invalid("--format must be lines, envelope, whole or csv, not %q", f.format)
	}
	size := 0
	err = format.Layout{Format: format.Format(known)}.Read(format.Input{Reader: os.Stdin}, func(batch []nodes.Received) error {
		for _, r := range batch {
			if size += r.Message.Size(); r.Err != nil && format.Format(known) == format.CSV {
				return fmt.Errorf("standard input: %w (settings for CSV need a flow that reads stdin)", r.Err)
			} else if r.Err != nil {
				return fmt.Errorf("standard input: %w", r.Err)
			} else if size > message.MaxSize {
				return fmt.Errorf("one send takes up to %d MiB; run a flow from stdin for more", message.MaxSize>>20)
			}
			messages = append(messages, r.Message)
		}
		return nil
	})
	return messages, err
}
