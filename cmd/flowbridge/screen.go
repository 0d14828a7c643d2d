package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// harmless writes out the characters that would give orders to a terminal, but for
// line feeds and tabs. JSON means the same after it.
func harmless(text string) string {
	return escaped(text, func(c rune) bool { return c != '\n' && c != '\t' && isOrder(c) })
}

func isOrder(c rune) bool {
	return c < ' ' || c > '~' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c))
}

func escaped(text string, needed func(rune) bool) string {
	if text = strings.ToValidUTF8(text, "\ufffd"); !strings.ContainsFunc(text, needed) {
		return text
	}
	var out strings.Builder
	for _, c := range text {
		if needed(c) {
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// oneLine keeps text from passing for a line or a column of its own.
func oneLine(text string) string { return escaped(text, isOrder) }

func clipped(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// A screen is standard output, on which whatever a message holds stays text. Its
// first error comes from Flush.
type screen struct{ *bufio.Writer }

// line prints one line, whatever its arguments hold.
func (s screen) line(format string, args ...any) { _, _ = fmt.Fprintln(s, sprintLine(format, args)) }

func sprintLine(format string, args []any) string { return oneLine(fmt.Sprintf(format, args...)) }

// note is line for standard error.
func (s screen) note(format string, args ...any) {
	_ = s.Flush()
	fmt.Fprintln(os.Stderr, sprintLine(format, args))
}

// json prints a reply, unless its call failed.
func (s screen) json(value any, err error) error {
	var text strings.Builder
	if err == nil {
		err = printJSON(&text, value)
	}
	_, _ = s.WriteString(harmless(text.String()))
	return err
}

// jsonLine is for the events of a stream, which came as JSON and so encode.
func (s screen) jsonLine(value any) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	_, _ = s.WriteString(harmless(text.String()))
}

func (s screen) more(next int64) {
	if next != 0 {
		s.note("there are more; add --after %d", next)
	}
}

type table struct {
	screen
	columns *tabwriter.Writer
	heading []any
	rows    int
}

func (s screen) table(heading ...any) *table {
	return &table{screen: s, columns: tabwriter.NewWriter(s, 0, 0, 2, ' ', 0), heading: heading}
}

func (t *table) row(values ...any) {
	if t.rows++; t.rows == 1 && t.heading != nil {
		t.row(t.heading...)
	}
	cells := make([]string, len(values))
	for i, value := range values {
		if at, ok := value.(time.Time); ok {
			value = at.Local().Format(time.RFC3339)
		}
		cells[i] = oneLine(fmt.Sprint(value))
	}
	_, _ = fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

// end prints the table or, if it has no rows, the text.
func (t *table) end(ifEmpty string) {
	if _ = t.columns.Flush(); t.rows == 0 && ifEmpty != "" {
		t.line("%s", ifEmpty)
	}
}
