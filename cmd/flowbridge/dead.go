package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
	"flowbridge/internal/deadletters"
	"flowbridge/schema"
)

const (
	// groupsShown is how many causes a list starts with.
	groupsShown = 10
	longestPage = 1000
)

func deadCommand(o *operator) *cobra.Command {
	return parent(&cobra.Command{
		Use:   "dead",
		Short: "Find, mend and replay the messages that failed",
		Long:  "A dead letter is a message as its source delivered it, with where and why it failed.\nAll but replay work while the engine is stopped too.",
		Example: `  flowbridge dead list
  flowbridge dead replay --flow orders --dry-run
  flowbridge dead replay --flow orders`,
	}, deadListCommand(o), deadShowCommand(o), deadExportCommand(o), deadReplayCommand(o), deadDeleteCommand(o))
}

func deadFilterFlags(cmd *cobra.Command, flow, node, cause, where *string) {
	cmd.Flags().StringVar(flow, "flow", "", "only those of this `flow`")
	cmd.Flags().StringVar(node, "node", "", "only those that failed at this `node`")
	cmd.Flags().StringVar(cause, "cause", "", "only the group with this `cause`")
	cmd.Flags().StringVar(where, "where", "", "only those that meet this `expression`, over the message and error.*")
}

// choosesLetters has a command fill in a choice from its arguments and flags.
func choosesLetters(cmd *cobra.Command, choice *deadletters.Choice) *cobra.Command {
	deadFilterFlags(cmd, &choice.Flow, &choice.Node, &choice.Cause, &choice.Where)
	cmd.Flags().BoolVar(&choice.All, "all", false, "every dead letter")
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if choice.IDs, err = letterIDs(args); err == nil {
			err = notBlank(cmd, "flow", "node", "cause", "where", "to", "to-topic", "through", "message")
		}
		if err == nil && choice.Check() != nil {
			err = errors.New("give either ids, or some of --flow, --node, --cause, --where and --all")
		}
		return err
	}
	return cmd
}

// doubtFlow says if a flow's name looks like a slip. That is no error, since a flow need not run to have dead letters.
func (o *operator) doubtFlow(ctx context.Context, name string) {
	if name == "" {
		return
	}
	page, _ := admin.ListDead.Do(ctx, o.client, admin.DeadListRequest{PageRequest: admin.PageRequest{Limit: 1}}) // the command itself will meet any failure
	var names []string
	for _, group := range page.Groups {
		names = append(names, group.Flow)
	}
	if closest := schema.Closest(name, names); closest != "" && !slices.Contains(names, name) {
		o.out.note("`%s` has no dead letters; did you mean `%s`?", name, closest)
	}
}

func letterIDs(args []string) (ids []int64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not the id of a dead letter; `flowbridge dead list` shows them", arg)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func deadListCommand(o *operator) *cobra.Command {
	var request admin.DeadListRequest
	var ids []int64
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "list [ID...]",
		Short: "List dead letters by cause, and the newest of them",
		Example: `  flowbridge dead list --flow orders
  flowbridge dead list --where 'body.customer == "acme" && error.node == "convert"'`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			ids, err = letterIDs(args)
			return err
		},
		RunE: o.run(o.toReader, func(ctx context.Context, _ []string) error {
			o.doubtFlow(ctx, request.Flow)
			page, err := o.listDead(ctx, request, ids, all)
			if err != nil || asJSON {
				return o.out.json(page, err)
			}
			if page.Search == nil && request.After == 0 && page.Total > 0 {
				o.out.groups(page)
			}
			t := o.out.table("ID", "FAILED", "FLOW", "NODE", "CAUSE", "BODY")
			for _, l := range page.Letters {
				t.row(l.ID, l.Time, l.Flow, l.Node, clipped(l.Cause, 60), clipped(l.Preview, 40))
			}
			if t.end("no dead letters"); page.Search != nil {
				o.out.untested(*page.Search)
			}
			o.out.more(page.Next)
			return nil
		}),
	}
	deadFilterFlags(cmd, &request.Flow, &request.Node, &request.Cause, &request.Where)
	pageFlags(cmd, &request.PageRequest)
	cmd.Flags().BoolVar(&all, "all", false, "every page, not just the first")
	cmd.MarkFlagsMutuallyExclusive("all", "limit")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// listDead gives the letters with the ids, or else one page or all of them.
func (o *operator) listDead(ctx context.Context, request admin.DeadListRequest, ids []int64, all bool) (list admin.DeadPage, err error) {
	for _, id := range ids {
		request.After, request.Limit = id+1, 1
		page, err := admin.ListDead.Do(ctx, o.client, request)
		if err == nil && (len(page.Letters) == 0 || page.Letters[0].ID != id) {
			err = fmt.Errorf("no such dead letter: %d", id)
		}
		if err != nil {
			return list, err
		}
		list.Letters = append(list.Letters, page.Letters[0])
	}
	if all {
		request.Limit = longestPage
	}
	for more := ids == nil; more && err == nil; more, request.After = all && list.Next != 0, list.Next {
		earlier := list.Letters
		if list, err = admin.ListDead.Do(ctx, o.client, request); earlier != nil {
			list.Letters = append(earlier, list.Letters...)
		}
	}
	return list, err
}

func (s screen) groups(page admin.DeadPage) {
	s.line("%s, with %s", counted(page.Total, "dead letter"), counted(len(page.Groups), "cause"))
	t := s.table("COUNT", "LATEST", "FLOW", "NODE", "CAUSE")
	for _, g := range page.Groups[:min(len(page.Groups), groupsShown)] {
		t.row(g.Count, g.Latest, g.Flow, g.Node, g.Cause)
	}
	if t.end(""); len(page.Groups) > groupsShown {
		s.line("… and %d rarer ones; narrow with --flow or --node, or use --json", len(page.Groups)-groupsShown)
	}
	s.line("")
}

func deadShowCommand(o *operator) *cobra.Command {
	var choice deadletters.Choice
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show [ID...]",
		Short: "Show dead letters in full",
		Example: `  flowbridge dead show 17
  flowbridge dead show --where 'body.id == 4711'`,
		RunE: o.run(o.toReader, func(ctx context.Context, _ []string) error {
			o.doubtFlow(ctx, choice.Flow)
			var unprinted error
			m := o.out.meter()
			err := m.end(admin.ExportDead.Do(ctx, o.client, choice, found(m, func(letter admin.Letter) {
				if asJSON {
					unprinted = errors.Join(unprinted, o.out.json(letter, nil))
				} else {
					unprinted = errors.Join(unprinted, o.out.letter(letter))
				}
			})))
			return errors.Join(err, unprinted)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return choosesLetters(cmd, &choice)
}

func (s screen) letter(l admin.Letter) error {
	t := s.table()
	t.row("dead letter", l.ID)
	t.row("failed", l.Time)
	t.row("flow", l.Flow)
	t.row("node", l.Node)
	t.row("cause", l.Cause)
	t.row("attempts", l.Attempts)
	for _, d := range l.Delivered {
		if d.Part != "" {
			d.Destination += ", part " + d.Part
		}
		t.row("delivered to", d.Destination)
	}
	t.end("")
	return s.json(l.Message, nil)
}

func deadExportCommand(o *operator) *cobra.Command {
	var choice deadletters.Choice
	var asJSON, asTest bool
	cmd := &cobra.Command{
		Use:   "export [ID...]",
		Short: "Print dead letters as envelopes, one a line",
		Long:  "Prints the oldest first. `queue send`, `dead replay --message` and a source with\n`format: envelope` read what it prints.",
		Example: `  flowbridge dead export 17 > 17.jsonl
  flowbridge dead export --flow orders --json > orders.jsonl
  flowbridge dead export 17 --as-test > failures.test.yaml`,
		RunE: o.run(o.toReader, func(ctx context.Context, _ []string) error {
			o.doubtFlow(ctx, choice.Flow)
			if asTest {
				return o.exportAsTest(ctx, choice)
			}
			m := o.out.meter()
			return m.end(admin.ExportDead.Do(ctx, o.client, choice, found(m, func(letter admin.Letter) {
				if asJSON {
					o.out.jsonLine(letter)
				} else {
					o.out.line("%s", letter.Message)
				}
			})))
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each letter's id, flow and deliveries around its envelope")
	cmd.Flags().BoolVar(&asTest, "as-test", false, "print a test file, with a case for each letter")
	cmd.MarkFlagsMutuallyExclusive("json", "as-test")
	return choosesLetters(cmd, &choice)
}

func deadDeleteCommand(o *operator) *cobra.Command {
	var choice deadletters.Choice
	return choosesLetters(&cobra.Command{
		Use:   "delete [ID...]",
		Short: "Delete dead letters for good",
		Example: `  flowbridge dead delete 17 18
  flowbridge dead delete --flow orders --where 'properties.test == true'`,
		RunE: o.run(o.toWriter, func(ctx context.Context, _ []string) error {
			o.doubtFlow(ctx, choice.Flow)
			m := o.out.meter()
			return m.summarize("deleted", "kept", admin.DeleteDead.Do(ctx, o.client, choice, m.show))
		}),
	}, &choice)
}
