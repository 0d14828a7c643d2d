package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// The titles of the tables.
const (
	flowTable = "Flows: messages/s, CPU µs/message, peak memory"
	callTable = "Calls: ms (messages or flows that there were)"
)

// A report is tables with a column for each size of body. Tables and rows keep the order in which they came.
type report []*table

type table struct {
	title string
	rows  []string
	cells map[place]string
}

type place struct {
	row    string
	column int
}

func (r *report) set(title, row string, column int, cell string) {
	i := slices.IndexFunc(*r, func(t *table) bool { return t.title == title })
	if i < 0 {
		i, *r = len(*r), append(*r, &table{title: title, cells: map[place]string{}})
	}
	t := (*r)[i]
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.cells[place{row, column}] = cell
}

func (r report) print(out io.Writer, sizes []int) {
	for _, t := range r {
		fmt.Fprintf(out, "\n| %s |", t.title)
		for _, size := range sizes {
			fmt.Fprintf(out, " %s |", humanize.Bytes(uint64(size)))
		}
		fmt.Fprintf(out, "\n|---|%s\n", strings.Repeat("--:|", len(sizes)))
		for _, row := range t.rows {
			fmt.Fprintf(out, "| %s |", row)
			for column := range sizes {
				fmt.Fprintf(out, " %s |", t.cells[place{row, column}])
			}
			fmt.Fprintln(out)
		}
	}
}

// figure shows a decimal only where it says something.
func figure(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.1f", value)
	}
	return humanize.Comma(int64(value + 0.5))
}
