package body

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"flowbridge/internal/message"
)

// A document is checked JSON text. It learns where the members of an object or
// a list lie only when somebody looks inside that one.
type document struct {
	text []byte
	// members[root] is the whole value. The children of each lie side by side.
	members []member
	// ends gives the end for the start of each nested object or list that is longer
	// than large, so that a path does not scan it again at every level above it.
	ends  map[int]int
	large int
	// indexes holds the fields by name, for each wide object that is searched often.
	indexes map[int]map[string]int
	// open holds the brackets that a scan is within, by depth.
	open [message.MaxDepth + 1]bracket
}

const root = 0

// A member is a field of an object or an element of a list, as offsets in the text.
type member struct {
	from         int32 // just after the bracket or comma before it
	key, keyEnd  int32 // quotes included
	start, end   int32 // the value
	first, count int32 // its children; first is 0 until they are known
	escaped      bool  // the key holds a backslash
	searches     uint8 // for its fields, up to searchesBeforeIndex
}

var (
	byteOrderMark = []byte("\xef\xbb\xbf")

	// ErrTooDeep and ErrTooLarge refuse values beyond the limits of a message.
	ErrTooDeep  = fmt.Errorf("nested more than %d levels deep", message.MaxDepth)
	ErrTooLarge = fmt.Errorf("larger than %d MiB", message.MaxSize>>20)
)

// keptMembers bounds the index that a document holds on to between bodies.
const keptMembers = 1 << 14

// load checks all of the text. Its errors complete the sentence "the body is",
// and hold no offset, so that dead letters with the same fault share a cause.
func (d *document) load(text []byte) error {
	if len(text) > message.MaxSize {
		return ErrTooLarge
	}
	if cap(d.members) > keptMembers {
		d.members = nil
	}
	d.text = bytes.TrimPrefix(text, byteOrderMark)
	if d.ends == nil || len(d.ends) > 0 {
		d.ends = map[int]int{}
	}
	d.large, d.indexes = max(len(text)/16, 1<<10), nil
	start := skipSpace(d.text, 0)
	d.members = append(d.members[:0], member{start: int32(start), first: 1})
	end := d.scanValue(start)
	d.members[root].end, d.members[root].count = int32(end), int32(len(d.members)-1)
	switch {
	case end >= 0 && skipSpace(d.text, end) == len(d.text):
		return nil
	case start == len(d.text):
		return errors.New("not valid JSON: it is empty")
	case isUTF16(text):
		return errors.New("not valid JSON: it is UTF-16, and JSON must be UTF-8")
	case end >= 0:
		return errors.New("not valid JSON: something follows the first value")
	case end == tooDeep:
		return ErrTooDeep
	}
	return errors.New("not valid JSON: " + faults[end])
}

func isUTF16(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))
}

// opener is the first byte of a member's value, which tells its type.
func (d *document) opener(n int) byte { return d.text[d.members[n].start] }

func (d *document) raw(n int) []byte {
	m := &d.members[n]
	return d.text[m.start:m.end:m.end]
}

// children gives the range of members that an object or a list holds.
func (d *document) children(n int) (first, end int) {
	if d.members[n].first == 0 {
		first = len(d.members)
		d.scanValue(int(d.members[n].start))
		d.members[n].first, d.members[n].count = int32(first), int32(len(d.members)-first)
	}
	m := &d.members[n]
	return int(m.first), int(m.first + m.count)
}

// name gives a field's key, however it was spelt.
func (d *document) name(n int) []byte {
	m := &d.members[n]
	if m.escaped {
		return unescape(d.text[m.key+1 : m.keyEnd-1])
	}
	return d.text[m.key+1 : m.keyEnd-1]
}

// absent is the member for a field that an object does not have.
const absent = -1

// An index of an object's fields costs as much as some tens of searches.
const wideObject, searchesBeforeIndex = 32, 32

// field finds the last field with the name, as a plain decoder would.
func (d *document) field(n int, name string) int {
	first, end := d.children(n)
	if end-first > wideObject {
		if index := d.index(n); index != nil {
			return cmp.Or(index[name], absent)
		}
	}
	members := d.members[first:end]
	for i := len(members) - 1; i >= 0; i-- {
		if m := &members[i]; m.escaped {
			if string(d.name(first+i)) == name {
				return first + i
			}
		} else if int(m.keyEnd-m.key) == len(name)+2 && string(d.text[m.key+1:m.keyEnd-1]) == name {
			return first + i
		}
	}
	return absent
}

// index counts a search of a wide object, and is nil until there have been many.
func (d *document) index(n int) map[string]int {
	if d.members[n].searches < searchesBeforeIndex {
		d.members[n].searches++
		return nil
	}
	if d.indexes[n] == nil {
		first, end := d.children(n)
		index := make(map[string]int, end-first)
		for i := first; i < end; i++ {
			index[string(d.name(i))] = i
		}
		if d.indexes == nil {
			d.indexes = map[int]map[string]int{}
		}
		d.indexes[n] = index
	}
	return d.indexes[n]
}

// descend follows as many steps of the path as fit what they meet. With lone, a
// value that is no list counts as a list of one.
func (d *document) descend(path Path, lone bool) (n, taken int) {
	for ; taken < len(path) && n != absent; taken++ {
		switch step := &path[taken]; {
		case !step.Item && d.opener(n) == '{':
			n = d.field(n, step.Name)
		case step.Item && d.opener(n) == '[':
			first, end := d.children(n)
			i, ok := step.position(end - first)
			if !ok {
				return n, taken
			}
			n = first + i
		case step.Item && lone && step.selects(0, 1):
		default:
			return n, taken
		}
	}
	return n, taken
}
