package main

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
)

type logFlags struct {
	format string
	level  slog.Level
}

func (l *logFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.format, "log-format", "text", "text or json")
	cmd.Flags().TextVar(&l.level, "log-level", slog.LevelInfo, "debug, info, warn or error, as the least `level` to log")
}

func (l *logFlags) logger() (*slog.Logger, error) {
	switch l.format {
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: l.level})), nil
	case "text":
		options := &tint.Options{Level: l.level, NoColor: !wantsColour(os.Stderr), TimeFormat: "2006-01-02T15:04:05.000Z07:00"}
		if isTerminal(os.Stderr) {
			options.TimeFormat = time.TimeOnly
		}
		return slog.New(tint.NewTextHandler(os.Stderr, options)), nil
	}
	return nil, usageError{fmt.Errorf("--log-format must be text or json, not %q", l.format)}
}
