package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/admin"
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/internal/snapshot"
	"flowbridge/internal/store"
	"flowbridge/schema"
)

type evalFlags struct {
	sample             sampleFlags
	file, flow, source string
}

func evalCommand() *cobra.Command {
	var flags evalFlags
	cmd := &cobra.Command{
		Use:   "eval [EXPRESSION]",
		Short: "Try an expression, or a whole flow, on a sample message",
		Long: "Prints an expression's value as JSON. With --file and no expression, shows what each node\n" +
			"would do to the message. Nothing is connected to or sent.",
		Example: `  flowbridge eval 'body.qty * body.price' --body '{"qty": 4, "price": 2.5}'
  flowbridge eval 'vars.desks[properties.region]' --file orders.yaml --property region=emea
  flowbridge eval --file orders.yaml --body-file samples/order.json
  flowbridge dead export 17 | flowbridge eval --file orders.yaml --message -`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return errors.New("give one expression, in quotes")
			case flags.file == "" && (len(args) == 0 || flags.flow != "" || flags.source != ""):
				return errors.New("give an expression, or a flow's file with --file")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              onScreen(flags.run),
	}
	flags.sample.addTo(cmd)
	cmd.Flags().StringVar(&flags.file, "file", "", "the flow's `file`; an expression sees its vars and namespaces")
	cmd.Flags().StringVar(&flags.flow, "flow", "", "the flow's `name`, if the file has several")
	cmd.Flags().StringVar(&flags.source, "source", "", "the `id` of the source that delivers the message (default the first)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("file", completePaths))
	return cmd
}

func (flags *evalFlags) run(out screen, cmd *cobra.Command, args []string) error {
	m, err := flags.sample.message(cmd)
	if err != nil {
		return err
	}
	flow := &flows.Flow{}
	if flags.file != "" {
		loaded, err := loadFlows(flags.flow, flags.file)
		if err != nil {
			return err
		}
		if flow = loaded[0]; len(loaded) > 1 {
			return withHint(flags.file+" has several flows, so --flow must name one", schema.Suggest("", flowNames(loaded)))
		}
	}
	if len(args) == 1 {
		return out.evaluate(args[0], flow.Scope, m)
	}
	var sources []string
	for _, node := range flow.Nodes {
		if node.Source != nil {
			sources = append(sources, node.ID)
		}
	}
	if flags.source != "" && !slices.Contains(sources, flags.source) {
		return noSuch("source", flags.source, sources)
	}
	return out.trace(flow, engine.NewPreview(flow, expression.Run{}).Walk(&store.Held{Source: flags.source, Message: m}))
}

func (s screen) evaluate(source string, scope expression.Scope, m *message.Message) error {
	program, err := expression.Compile(source, scope)
	if wrong, ok := errors.AsType[*expression.CompileError](err); ok {
		before := strings.Split(source[:min(wrong.Offset, len(source))], "\n")
		at := schema.Position{File: "expression", Line: len(before), Column: len([]rune(before[len(before)-1])) + 1}
		if info, err := os.Stat(source); err == nil && !info.IsDir() {
			wrong.Hint = "to try the flow in that file, write --file " + source
		}
		printProblems(os.Stderr, flows.Explain(at.File, []byte(source), []schema.Mistake{{At: at, Message: wrong.Message, Hint: wrong.Hint}}))
		return errReported
	} else if err != nil {
		return err
	}
	value, err := new(expression.Run).EvalOrdered(program, m)
	if err != nil {
		return errors.New(oneLine(err.Error()))
	}
	text, err := message.AppendJSON(nil, value)
	if err == nil {
		s.line("%s", text)
	}
	return err
}

// trace shows what each node did. A failure anywhere is the command's too.
func (s screen) trace(flow *flows.Flow, visits []engine.Visit) (failure error) {
	for _, v := range visits {
		s.line("%s%s", outcomeOf(admin.Visit{Node: v.Node, Result: v.Result, Destination: v.Destination, Error: v.Error, Then: v.Then}), remark(flow.Node(v.Node), v))
		var err error
		switch v.Result {
		case engine.Failed:
			failure = errReported
		case engine.Passed:
			err = s.changes(v.Before, v.After)
		case engine.Delivered:
			err = s.sent(flow.Node(v.Node), v.Before)
		}
		if err != nil {
			return err
		}
	}
	return failure
}

func remark(node *flows.Node, v engine.Visit) string {
	switch {
	case v.Result != engine.Passed:
	case node.Answered != nil:
		return " without asking, so with no answer"
	case len(node.To) > 1:
		return fmt.Sprintf(" by route %d", v.Route+1)
	}
	return ""
}

func (s screen) changes(before, after *message.Message) error {
	changes, err := snapshot.Changes(before, after)
	for _, change := range changes {
		if change.Old != nil {
			s.line("  - %s: %s", change.Path, snapshot.Inline(change.Old))
		}
		if change.New != nil {
			s.line("  + %s: %s", change.Path, snapshot.Inline(change.New))
		}
	}
	return err
}

func (s screen) sent(sink *flows.Node, m *message.Message) error {
	if sink.Replies {
		m = flows.AsReply(m)
	}
	envelope, err := snapshot.Of(m)
	if err != nil {
		return err
	}
	for _, line := range snapshot.Block(snapshot.Readable(envelope)) {
		s.line("  %s", line)
	}
	return nil
}
