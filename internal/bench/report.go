package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A section is the outcome of a workload.
type section struct {
	title, method string
	columns       []string
	rows          [][]string
	targets       []target
	bars          []bar
}

// String is Markdown, or nothing if no contender ran.
func (s section) String() string {
	if len(s.rows) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n%s\n\n| %s |\n%s|\n", s.title, s.method, strings.Join(s.columns, " | "), strings.Repeat("|---", len(s.columns)))
	for _, row := range s.rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

// A target is a figure that flowbridge is meant to reach.
type target struct {
	what     string
	measured float64 // NaN if a contender that it needs did not run
	goal     string
	met      bool
}

func fasterThan(peer contender, times, goal float64) target {
	return target{"Rate ÷ that of " + peer.name, times, fmt.Sprintf("%.3g or more", goal), times >= goal}
}

func atMost(what string, measured, goal float64) target {
	return target{what, measured, fmt.Sprintf("%.3g or less", goal), measured <= goal}
}

func targetsOf(sections []section) section {
	result := section{title: "Targets", method: "Each figure is flowbridge's.", columns: []string{"Workload", "Figure", "Measured", "Target", "Met"}}
	for _, s := range sections {
		for _, t := range s.targets {
			met := "No"
			if t.met {
				met = "Yes"
			}
			if !math.IsNaN(t.measured) {
				result.rows = append(result.rows, []string{s.title, t.what, figure(t.measured), t.goal, met})
			}
		}
	}
	return result
}

// figure keeps no more digits than mean something.
func figure(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	}
	unit := math.Pow10(int(math.Log10(value)) - 2)
	return whole(int(math.Round(value/unit) * unit))
}

func whole(n int) string { return humanize.Comma(int64(n)) }

func percent(value float64) string {
	switch {
	case value == 0:
		return "None"
	case value < 1:
		return fmt.Sprintf("%.1g%%", value)
	}
	return fmt.Sprintf("%.0f%%", value)
}

func sorted[Run any](runs []Run, of func(Run) float64) []float64 {
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = of(r)
	}
	slices.Sort(values)
	return values
}

// median is NaN if there are no runs.
func median[Run any](runs []Run, of func(Run) float64) float64 {
	if len(runs) == 0 {
		return math.NaN()
	}
	values := sorted(runs, of)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
