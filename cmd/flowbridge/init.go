package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"flowbridge/internal/starter"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a folder with a flow, a template, a test and editor help",
		Long:  "Writes a small bridge that runs with no broker. It overwrites nothing.",
		Example: `  flowbridge init my-bridge
  flowbridge test my-bridge`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: onScreen(func(out screen, _ *cobra.Command, args []string) error {
			folder := cmp.Or(append(args, ".")...)
			paths, err := starter.Write(folder, kinds(nil))
			if err != nil {
				return err
			}
			for _, path := range paths {
				out.line("wrote %s", path)
			}
			out.line("")
			out.line("Next, in that folder:")
			out.line("  flowbridge test .")
			out.line("  flowbridge run .")
			return nil
		}),
	}
}
