package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flowbridge/internal/admin"
	"flowbridge/internal/job"
)

// parent makes a command that only holds others.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = cobra.ArbitraryArgs // so that a wrong name gets the list too
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return usageError{fmt.Errorf("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))}
	}
	return cmd
}

// needs is the Args of a command that takes just the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) || slices.Contains(args, "") {
			return fmt.Errorf("%s takes %s", cmd.Name(), strings.Join(names, " and "))
		}
		return nil
	}
}

// notBlank refuses a flag that was given as "", as by an unset shell variable,
// since leaving it out would choose more messages than were meant.
func notBlank(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && slices.Contains([]string{"", "[]"}, flag.Value.String()) {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// assignments reads the values of a flag that takes NAME=VALUE.
func assignments(flag string, given []string) (map[string]string, error) {
	values := map[string]string{}
	for _, text := range given {
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, job.Invalid("--%s takes NAME=VALUE, not %q", flag, text)
		}
		values[name] = value
	}
	return values, nil
}

func destinationFlags(cmd *cobra.Command, to *admin.Destination, defaultConnection string) {
	cmd.Flags().StringVar(&to.Queue, "to", "", "the `queue` to send to, which may hold {{ expression }}")
	cmd.Flags().StringVar(&to.Topic, "to-topic", "", "the `topic` to send to, in place of a queue")
	cmd.Flags().StringVar(&to.Connection, "to-connection", "", "the `connection` of that queue or topic"+defaultConnection)
	cmd.MarkFlagsMutuallyExclusive("to", "to-topic")
}

func pageFlags(cmd *cobra.Command, page *admin.PageRequest) {
	cmd.Flags().IntVar(&page.Limit, "limit", 20, "how many to show, up to 1000")
	cmd.Flags().Int64Var(&page.After, "after", 0, "go on from this `id`, where the page before ended")
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// dataFlag adds --data to a command and those under it.
func dataFlag(cmd *cobra.Command, dir *string) {
	cmd.PersistentFlags().StringVar(dir, "data", ".flowbridge", "the `folder` that holds the store and says where the engine is")
	cobra.CheckErr(cmd.MarkPersistentFlagDirname("data"))
}

// needPaths is the Args of a command that takes flow files.
func needPaths(_ *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name at least one flow file or folder")
	}
	return nil
}

func completePaths(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}
