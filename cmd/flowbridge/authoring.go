package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"flowbridge/flows"
	"flowbridge/schema"
)

//go:generate go test -run ^TestGeneratedFiles$ . -regenerate

// onScreen gives a command standard output, and flushes it.
func onScreen(run func(screen, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		out := screen{bufio.NewWriter(os.Stdout)}
		return cmp.Or(run(out, cmd, args), out.Flush())
	}
}

// loadFlows gives the flows in paths, or only the named one. Secrets need not be set.
func loadFlows(name string, paths ...string) ([]*flows.Flow, error) {
	result := flows.NewLoader(flows.Options{Kinds: kinds(nil), AllowUnset: true}).Load(paths...)
	names := flowNames(result.Flows)
	switch i := slices.Index(names, name); {
	case len(result.Problems) > 0:
		printProblems(os.Stderr, result.Problems)
		return nil, errReported
	case names == nil:
		return nil, fmt.Errorf("%s holds no flow; a flow is a file with `nodes` or `flows`", paths[0])
	case name == "":
		return result.Flows, nil
	case i >= 0:
		return result.Flows[i : i+1], nil
	}
	return nil, noSuch("flow", name, names)
}

func flowNames(all []*flows.Flow) (names []string) {
	for _, flow := range all {
		names = append(names, flow.Name)
	}
	return names
}

func noSuch(what, name string, names []string) error {
	return withHint(fmt.Sprintf("there is no %s named `%s`", what, name), schema.Suggest(name, names))
}

func withHint(message, hint string) error {
	if hint != "" {
		message += "; " + hint
	}
	return usageError{fmt.Errorf("%s", oneLine(message))}
}
