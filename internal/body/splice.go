package body

import (
	"strconv"

	"flowbridge/internal/message"
)

// The methods here append an edited copy of a member to out, in one pass. What
// the edit does not touch is copied byte for byte.

func (d *document) splice(out []byte, n int, remove removals, set []Field, values []any) ([]byte, error) {
	switch opener := d.opener(n); {
	case len(remove) == 0 && len(set) == 0:
	case opener == '{':
		return d.spliceObject(out, n, remove, set, values)
	case opener == '[':
		return d.spliceList(out, n, remove, set, values)
	case len(set) == 0:
	case opener == 'n':
		return appendObject(out, set, values)
	default:
		return nil, set[0].misplaced(notAnObject)
	}
	return append(out, d.raw(n)...), nil
}

func (d *document) spliceObject(out []byte, n int, remove removals, set []Field, values []any) (_ []byte, err error) {
	first, end := d.children(n)
	out = append(out, '{')
	empty := len(out)
	touched, fields := marks(remove, set), newFinder(set, end-first)
	var scratch [4]Path
	replaced := false
	for i := first; i < end; i++ {
		untouched := i
		for i < end && touched&d.mark(i) == 0 {
			i++
		}
		if i > untouched {
			out = append(separate(out, empty), d.text[d.members[untouched].from:d.members[i-1].end]...)
			out = append(out, d.gapAfter(i-1, end)...)
		}
		if i == end {
			break
		}
		name := string(d.name(i))
		below, gone := remove.inField(name, scratch[:0])
		field := fields.find(name)
		// Of a repeated key that is set, only the occurrence that readers see stays.
		if gone || field != nil && d.field(n, name) != i {
			continue
		}
		replaced = replaced || field != nil
		if out, err = d.spliceMember(separate(out, empty), i, end, below, field, values); err != nil {
			return nil, err
		}
	}
	var indent []byte
	if end > first {
		indent = d.text[d.members[end-1].from:d.members[end-1].key]
	}
	for i := range set {
		if replaced && d.field(n, set[i].Name) != absent {
			if _, gone := remove.inField(set[i].Name, scratch[:0]); !gone {
				continue
			}
		}
		if out, err = appendField(append(separate(out, empty), indent...), &set[i], values); err != nil {
			return nil, err
		}
	}
	return append(out, d.closing(n)...), nil
}

func (d *document) spliceList(out []byte, n int, remove removals, set []Field, values []any) (_ []byte, err error) {
	first, end := d.children(n)
	out = append(out, '[')
	empty, kept, fields := len(out), 0, newFinder(set, end-first)
	var scratch [4]Path
	for i := first; i < end; i++ {
		below, gone := remove.inItem(i-first, end-first, scratch[:0])
		if gone {
			continue
		}
		var field *Field
		if len(set) > 0 {
			field = fields.find(strconv.Itoa(kept))
		}
		if out, err = d.spliceMember(separate(out, empty), i, end, below, field, values); err != nil {
			return nil, err
		}
		kept++
	}
	return append(out, d.closing(n)...), checkPositions(set, kept)
}

func (d *document) spliceMember(out []byte, n, end int, remove removals, field *Field, values []any) (_ []byte, err error) {
	out = append(out, d.text[d.members[n].from:d.members[n].start]...)
	switch {
	case field == nil:
		out, err = d.splice(out, n, remove, nil, nil)
	case field.Nested:
		out, err = d.splice(out, n, remove, field.Fields, values)
	default:
		out, err = appendValue(out, field, values)
	}
	return append(out, d.gapAfter(n, end)...), err
}

// gapAfter gives the white space between a member and its comma.
func (d *document) gapAfter(n, end int) []byte {
	if n+1 == end {
		return nil
	}
	return d.text[d.members[n].end : d.members[n+1].from-1]
}

// closing gives a container's last bracket, with the white space before it.
func (d *document) closing(n int) []byte {
	m := &d.members[n]
	if m.count == 0 {
		return d.text[m.start+1 : m.end]
	}
	return d.text[d.members[m.first+m.count-1].end:m.end]
}

// marks has the mark of each name that the edit may touch, which rules most keys
// out without a comparison.
func marks(remove removals, set []Field) (all uint64) {
	for _, path := range remove {
		if path[0].Wild {
			return everyMark
		}
		all |= mark(path[0].Name)
	}
	for i := range set {
		all |= mark(set[i].Name)
	}
	return all
}

const everyMark = ^uint64(0)

// A mark is one of 64 bits, chosen by a name's length and last byte.
func mark[T string | []byte](name T) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((11*len(name) + int(name[len(name)-1])) & 63)
}

func (d *document) mark(n int) uint64 {
	if m := &d.members[n]; !m.escaped {
		return mark(d.text[m.key+1 : m.keyEnd-1])
	}
	return everyMark
}

func separate(out []byte, empty int) []byte {
	if len(out) > empty {
		return append(out, ',')
	}
	return out
}

func appendObject(out []byte, set []Field, values []any) (_ []byte, err error) {
	out = append(out, '{')
	empty := len(out)
	for i := range set {
		if out, err = appendField(separate(out, empty), &set[i], values); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendField(out []byte, field *Field, values []any) (_ []byte, err error) {
	if out, err = message.AppendJSONString(out, field.Name); err != nil {
		return nil, field.failed(err)
	}
	return appendValue(append(out, ':'), field, values)
}

func appendValue(out []byte, field *Field, values []any) (_ []byte, err error) {
	if field.Nested {
		return appendObject(out, field.Fields, values)
	}
	if out, err = message.AppendJSON(out, values[field.Value]); err != nil {
		return nil, field.failed(err)
	}
	if len(out) > message.MaxSize {
		return nil, field.failed(bodyIs(ErrTooLarge))
	}
	return out, nil
}
