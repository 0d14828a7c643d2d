// Package format lays messages out in files and streams.
package format

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"flowbridge/nodes"
)

// A Format says what makes one message.
type Format uint8

// The formats.
const (
	// Lines hold bodies.
	Lines Format = iota
	// Envelope lines hold whole messages.
	Envelope
	// Whole is one body, from start to end.
	Whole
	// CSV rows hold the fields of bodies.
	CSV
)

// Names are indexed by Format.
var Names = []string{"lines", "envelope", "whole", "csv"}

// Reading holds the settings that every source with a format has.
type Reading struct {
	Encoding   string   `json:"encoding" example:"windows-1252" doc:"The character set of text that has no byte-order mark. It defaults to UTF-8."`
	Separator  string   `json:"separator" example:"';'" doc:"For csv: the character between cells. By default, whichever of comma, semicolon, tab and | the input uses."`
	HeaderLine int      `json:"header_line" min:"1" doc:"For csv: the line that names the columns. By default, the first that is not empty or a title."`
	Columns    []string `json:"columns" example:"[id, qty]" doc:"For csv that has no header: the names of its columns. With header_line, they replace those on that line."`

	TotalsAndUnits string `json:"totals_and_units" enum:"skip,keep" doc:"For csv: what to do with a row that looks like totals, or like units below the header. By default, it is a bad message."`
}

// Writing holds the settings that every sink with a format has.
type Writing struct {
	Separator string   `json:"separator" example:"';'" doc:"For csv: the character between cells. It defaults to a comma, and a file that has a header keeps its own."`
	Columns   []string `json:"columns" example:"[id, qty]" doc:"For csv: the fields to write, in order; others are left out. By default, those of the first message."`
}

// A Layout is a format with its settings.
type Layout struct {
	Format Format

	encoding   encoding.Encoding
	separator  byte
	headerLine int
	columns    []string

	totalsAndUnits string
}

// ForSink checks the settings, which sit under the connector's name.
func ForSink(load nodes.Load, connector string, e nodes.Endpoint, s Writing) Layout {
	return ForSource(load, connector, e, Reading{Separator: s.Separator, Columns: s.Columns})
}

// ForSource checks the settings, which sit under the connector's name.
func ForSource(load nodes.Load, connector string, e nodes.Endpoint, s Reading) Layout {
	problem := func(setting, message, hint string) { load.Problem(connector+"."+setting, message, hint) }
	l := Layout{Format: Format(max(slices.Index(Names, e.Format), 0)), headerLine: s.HeaderLine, columns: s.Columns, totalsAndUnits: s.TotalsAndUnits}
	for setting, given := range map[string]bool{
		"separator": s.Separator != "", "header_line": s.HeaderLine > 0, "columns": len(s.Columns) > 0, "totals_and_units": s.TotalsAndUnits != "",
	} {
		if given && l.Format != CSV {
			problem(setting, fmt.Sprintf("`%s` is only for CSV", setting), fmt.Sprintf("add `format: csv` beside `%s`", connector))
		}
	}
	if separator := strings.Replace(s.Separator, `\t`, "\t", 1); len(separator) == 1 && !strings.ContainsAny(separator, "\"\r\n") {
		l.separator = separator[0]
	} else if separator != "" {
		problem("separator", "a separator is one ASCII character, and not a quote or a line break", `write ";" or "\t"`)
	}
	if name, found := repeated(s.Columns); found {
		problem("columns", fmt.Sprintf("the column %q is named twice", name), "")
	}
	if s.Encoding != "" {
		var err error
		if l.encoding, err = htmlindex.Get(s.Encoding); err != nil {
			problem("encoding", fmt.Sprintf("`%s` is not a known character set", s.Encoding), "try windows-1252, iso-8859-2, shift_jis or utf-16le")
		} else if name, _ := htmlindex.Name(l.encoding); name == "utf-8" {
			l.encoding = nil // decoding it would replace bad bytes in silence
		}
	}
	return l
}

func repeated(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
