package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set when a release is linked.
var version string

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "flowbridge",
		Short: "Move messages between brokers, and reshape them on the way",
		Long: "flowbridge runs flow files: graphs of sources, steps and sinks, in YAML or JSON.\n" +
			"Every message arrives, whole and in order, whichever side is down.",
		Example: `  flowbridge init my-bridge
  flowbridge test my-bridge
  flowbridge run my-bridge`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "run", "Run flows:", runCommand())
	addGroup(root, "write", "Write flows:", validateCommand(), schemaCommand(), initCommand(), testCommand(), evalCommand(), graphCommand())
	addGroup(root, "operate", "Operate a bridge:", operatorCommands()...)
	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
