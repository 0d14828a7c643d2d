package format

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
)

// Reports put rows among their data that are not data. Only the user can be sure of one, so none is dropped unasked.
var (
	errTotals = errors.New("it looks like a row of totals; set `totals_and_units` to skip, or to keep if it is data")
	errUnits  = errors.New("it looks like units, or a second row of the header; set `totals_and_units` to skip, or to keep if it is data")

	totalWords = bytes.Split([]byte("total,totals,grand total,subtotal,sum,summe,gesamt,totaal,totale"), []byte{','})
	// figure matches a number, an amount or a date, with any short unit.
	figure  = regexp.MustCompile(`^\PL*\d([eE][-+]?\d)?\PL*\pL{0,3}\s*$`)
	noValue = regexp.MustCompile(`(?i)^\s*(n/?a|nan|[-+]?inf|null|none|unknown|tbd|[-?])?\s*$`)
)

// doubt says why a row may not be data.
func (r *row) doubt(unitsLine int) error {
	switch {
	case r.err != nil:
	case r.first == unitsLine:
		return errUnits
	case r.isTotals():
		return errTotals
	}
	return nil
}

func (r *row) isTotals() bool {
	at := slices.IndexFunc(r.cells, func(cell []byte) bool { return !isBlank(cell) })
	label, rest := bytes.Trim(r.cells[at], " :"), r.cells[at+1:]
	return slices.ContainsFunc(totalWords, func(word []byte) bool { return bytes.EqualFold(label, word) }) &&
		slices.ContainsFunc(rest, figure.Match) &&
		!slices.ContainsFunc(rest, func(cell []byte) bool { return !isBlank(cell) && !figure.Match(cell) })
}

// unitsLine gives the line of a first row that has no figure, and words over columns of figures. It is 0 if there is none.
// Beside other text, one word over several such columns is no sign, since it may stand for a missing value.
// Nor is one with a digit, such as a postcode with letters.
func (h *Header) unitsLine(sample []line) int {
	rows := slices.DeleteFunc(h.filledRows(sample), func(r *row) bool { return r.first <= h.last || r.err != nil })
	if h.cells == nil || len(h.names) < 2 || len(rows) == 0 || slices.ContainsFunc(rows[0].cells, figure.Match) {
		return 0
	}
	units, figureColumns, otherText, digit := map[string]bool{}, 0, false, false
	for column, cell := range rows[0].cells {
		if !holdFigures(rows[1:], column) {
			otherText = otherText || !noValue.Match(cell)
		} else if figureColumns++; !noValue.Match(cell) {
			units[string(cell)], digit = true, bytes.ContainsAny(cell, "0123456789")
		}
	}
	if len(units) > 1 || len(units) == 1 && (!otherText || figureColumns == 1 && !digit) {
		return rows[0].first
	}
	return 0
}

func holdFigures(rows []*row, column int) bool {
	figures := 0
	for _, r := range rows {
		switch {
		case column >= len(r.cells) || noValue.Match(r.cells[column]):
		case figure.Match(r.cells[column]):
			figures++
		default:
			return false
		}
	}
	return figures > 1
}
