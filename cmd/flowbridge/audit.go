package main

import (
	"context"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
)

func auditCommand(o *operator) *cobra.Command {
	var page admin.PageRequest
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List what operators have done, newest first",
		Long:  "Every pause, resume, replay, edit, delete and change to a queue is recorded.\nThis works while the engine is stopped too.",
		Example: `  flowbridge audit
  flowbridge audit --limit 500 --json`,
		Args: cobra.NoArgs,
		RunE: o.run(o.toReader, func(ctx context.Context, _ []string) error {
			trail, err := admin.ListAudit.Do(ctx, o.client, page)
			if err != nil || asJSON {
				return o.out.json(trail, err)
			}
			t := o.out.table("ID", "TIME", "WHO", "ACTION", "FLOW", "DETAIL")
			for _, r := range trail.Records {
				t.row(r.ID, r.Time, r.Actor, r.Action, r.Flow, r.Detail)
			}
			t.end("nothing has been recorded")
			o.out.more(trail.Next)
			return nil
		}),
	}
	pageFlags(cmd, &page)
	jsonFlag(cmd, &asJSON)
	return cmd
}
