package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// formulaStarts has the full-width signs too, which some spreadsheets take as the plain ones.
const formulaStarts = "=+-@＝＋－＠"

var errNoFields = errors.New("the body is not an object with fields, so it makes no row; give it some with a `map`")

// HeaderOf reads how a file that is to be appended to lays out its rows.
func (l Layout) HeaderOf(file io.ReaderAt) (Header, error) {
	if l.Format != CSV {
		return Header{}, nil
	}
	s := l.scan(io.NewSectionReader(file, 0, maxRow), maxRow)
	lines := Layout{}.sample(s)
	h, err := Layout{}.findHeader(lines)
	if len(h.names) < 2 && l.separator != 0 { // the file shows no separator of its own
		h, err = Layout{separator: l.separator}.findHeader(lines)
	}
	start, readErr := io.ReadAll(io.NewSectionReader(file, 0, keptOfTooLong))
	if len(start) > 0 && start[0] >= 0xfe {
		err = errors.New("it is UTF-16, and rows are written in UTF-8")
	}
	first, _, _ := bytes.Cut(start, []byte{'\n'})
	h.crlf = bytes.HasSuffix(first, []byte{'\r'})
	return h, cmp.Or(s.failure(), readErr, err)
}

// Ending gives what keeps the next message apart from a file's torn last line.
func (l Layout) Ending(file io.Reader, h Header) string {
	unclosed := false
	if l.Format == CSV {
		for s, r := l.scan(file, maxRow), new(row); h.next(s, r); {
			unclosed = errors.Is(r.err, errUnclosed)
		}
	}
	if unclosed {
		return "\"\n"
	}
	return "\n"
}

// appendRow leaves the last line feed to its caller.
func (l Layout) appendRow(dst []byte, h *Header, m *message.Message) ([]byte, error) {
	names, cells, err := l.fieldsOf(m, len(h.names))
	if err != nil {
		return dst, err
	}
	if slices.Equal(names, h.names) {
		return h.appendCells(dst, cells), nil
	}
	if name, found := repeated(names); found {
		return dst, fmt.Errorf("the body has two fields named %.60q", name)
	}
	if h.names == nil {
		*h = Header{dialect: dialect{separator: cmp.Or(l.separator, ',')}, names: names}
		return h.appendCells(append(h.appendCells(dst, names), '\n'), cells), nil
	}
	cells, left := arranged(h.names, names, cells)
	for _, name := range names {
		if left[name] != "" {
			return dst, fmt.Errorf("the header has no column %.60q; remove that field with a `map`, or list those to write in `columns`", name)
		}
	}
	return h.appendCells(dst, cells), nil
}

// arranged gives a cell for each column, and the cells that have none by name.
func arranged(columns, names, cells []string) (row []string, left map[string]string) {
	row, left = make([]string, len(columns)), make(map[string]string, len(names))
	for i, name := range names {
		left[name] = cells[i]
	}
	for i, name := range columns {
		row[i] = left[name]
		delete(left, name)
	}
	return row, left
}

// fieldsOf gives the names and cells of a body, as they are written and read back.
func (l Layout) fieldsOf(m *message.Message, expected int) (names, cells []string, err error) {
	text, err := new(body.Reader).JSON(m)
	if err != nil {
		return nil, nil, err
	}
	names, cells = make([]string, 0, expected), make([]string, 0, expected)
	if object := gjson.ParseBytes(bytes.TrimPrefix(text, byteOrderMark)); object.IsObject() {
		for name, value := range object.ForEach {
			names, cells = append(names, name.Str), append(cells, cellOf(value))
		}
	}
	if len(names) == 0 {
		return nil, nil, errNoFields
	}
	if l.columns != nil {
		cells, _ = arranged(l.columns, names, cells)
		names = slices.Clone(l.columns)
	}
	for i, name := range names {
		if names[i] = inert(strings.TrimSpace(name)); names[i] == "" {
			names[i] = fmt.Sprint("column_", i+1)
		}
	}
	return names, cells, nil
}

func cellOf(value gjson.Result) string {
	switch value.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return inert(value.Str)
	case gjson.JSON:
		return value.Get("@ugly").Raw
	}
	return value.Raw
}

// inert puts an apostrophe before text that a spreadsheet would run as a formula.
func inert(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) }))
	if strings.ContainsRune(formulaStarts, first) && !number.MatchString(text) {
		return "'" + text
	}
	return text
}

func (h *Header) appendCells(dst []byte, cells []string) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, h.separator)
		}
		// Quoting the other separators too leaves a reader in no doubt of the true one.
		if strings.ContainsAny(cell, separators+"\"\r\n") || strings.IndexByte(cell, h.separator) >= 0 || cell == "" && len(cells) == 1 {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		dst = append(dst, cell...)
	}
	if h.crlf {
		return append(dst, '\r')
	}
	return dst
}
