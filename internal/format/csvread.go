package format

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"flowbridge/internal/message"
)

// rows makes a JSON object of each row, with its cells as text.
func (r *reading) rows() error {
	s := r.scanner()
	sample := r.sample(s)
	if err := s.failure(); err != nil {
		return err
	}
	header, err := r.findHeader(sample)
	if i := slices.IndexFunc(header.names, number.MatchString); err == nil && i >= 0 && r.headerLine == 0 && r.columns == nil {
		err = fmt.Errorf("line %d looks like data, since it holds %.60q; name the `columns`, or set `header_line` if it is the header", header.last, header.names[i])
	}
	if s.at.Line > 0 && s.at.Line < r.headerLine {
		err = fmt.Errorf("`header_line` is %d, and the last line is %d", r.headerLine, s.at.Line)
	}
	if err != nil {
		return r.refuse(sample, err)
	}
	keys := make([][]byte, len(header.names))
	for i, name := range header.names {
		keys[i], _ = message.AppendJSONString(nil, name) // the name is UTF-8
	}
	unitsLine := header.unitsLine(sample)
	s.skipTo(max(header.last, r.in.From.Line))
	var object []byte
	for current := new(row); header.next(s, current); {
		if current.isEmpty() || header.isRepeatedBy(current) {
			continue
		}
		doubt := current.doubt(unitsLine)
		if doubt != nil && r.totalsAndUnits == "skip" {
			continue
		} else if r.totalsAndUnits == "" && doubt != nil {
			current.err = doubt
		}
		if object, err = appendObject(object[:0], keys, current); err != nil {
			r.add(r.newMessage(current.text), current.end, current.blame(err))
			continue
		}
		m := r.newMessage(bytes.Clone(object))
		m.Headers.ContentType = "application/json"
		r.add(m, current.end, nil)
	}
	return s.failure()
}

// refuse makes one bad message of an input whose columns are unknown. It has no
// position, so that all is read once the file or the flow is mended.
func (r *reading) refuse(sample []line, cause error) error {
	var start []byte
	for _, l := range sample {
		start = append(append(start, l.text...), '\n')
	}
	r.add(r.newMessage(start[:min(len(start), keptOfTooLong)]), Position{}, fmt.Errorf("no row was read: %w", cause))
	_, err := io.Copy(io.Discard, r)
	return err
}

// isRepeatedBy finds the header again where files were joined. In a lone column, it may be a value.
func (h *Header) isRepeatedBy(r *row) bool {
	return len(h.cells) > 1 && r.err == nil && slices.EqualFunc(h.cells, r.cells[:r.width()], bytes.Equal)
}

func appendObject(dst []byte, keys [][]byte, r *row) (_ []byte, err error) {
	switch {
	case r.err != nil:
		return dst, r.err
	case len(r.cells) < len(keys):
		return dst, fmt.Errorf("the row has %s, and the header has %d", cellCount(len(r.cells)), len(keys))
	case r.width() > len(keys):
		return dst, fmt.Errorf("the row has %s, and the header has %d; a cell that holds the separator needs quotes", cellCount(r.width()), len(keys))
	}
	before := byte('{')
	for i, key := range keys {
		dst, before = append(append(append(dst, before), key...), ':'), ','
		if dst, err = message.AppendJSONString(dst, string(r.cells[i])); err != nil {
			return dst, errNotUTF8
		}
	}
	return append(dst, '}'), nil
}
