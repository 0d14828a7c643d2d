package body

import (
	"encoding/xml"
	"iter"
	"slices"
	"strings"

	"flowbridge/internal/message"
)

// The keys of an element's JSON form that are not its children's names.
const (
	attributeMark = "@"
	textKey       = "#text"
)

// appendJSON writes the element as flows see it: its text if that is all it
// has, else an object in which a repeated child is a list.
func (e *element) appendJSON(out []byte) []byte {
	start := len(out)
	out = append(out, '{')
	key := func(name string) { out = append(appendText(separate(out, start+1), name), ':') }
	uses := e.attributeUses()
	for _, a := range e.attributes {
		if !declaresNamespace(a) {
			key(uses.key(a))
			out = appendText(out, a.Value)
		}
	}
	if len(out) == start+1 && len(e.children) == 0 {
		return appendText(out[:start], e.text)
	}
	for group := range groups(e.children) {
		if key(group[0].name.Local); len(group) == 1 {
			out = group[0].appendJSON(out)
			continue
		}
		out = append(out, '[')
		empty := len(out)
		for _, child := range group {
			out = child.appendJSON(separate(out, empty))
		}
		out = append(out, ']')
	}
	if strings.TrimSpace(e.text) != "" {
		key(textKey)
		out = appendText(out, e.text)
	}
	return append(out, '}')
}

func appendText(out []byte, text string) []byte {
	out, _ = message.AppendJSONString(out, text) // the parser has checked that it is UTF-8
	return out
}

// attributeUses counts an element's attributes by their local names. It is nil if none has a prefix.
type attributeUses map[string]int

func (e *element) attributeUses() attributeUses {
	if !slices.ContainsFunc(e.attributes, func(a xml.Attr) bool { return a.Name.Space != "" }) {
		return nil
	}
	uses := attributeUses{}
	for _, a := range e.attributes {
		if !declaresNamespace(a) {
			uses[a.Name.Local]++
		}
	}
	return uses
}

// key names an attribute, with its prefix only if another has the same local name.
func (uses attributeUses) key(a xml.Attr) string {
	if uses[a.Name.Local] > 1 {
		return attributeMark + qualified(a.Name)
	}
	return attributeMark + a.Name.Local
}

// groups gives the elements of each local name, in order of first appearance.
func groups(elements []*element) iter.Seq[[]*element] {
	return func(yield func([]*element) bool) {
		for rest := gathered(elements); len(rest) > 0; {
			size := 1
			for size < len(rest) && rest[size].name.Local == rest[0].name.Local {
				size++
			}
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// gathered puts elements of one name side by side. They usually are, and few names are quick to check.
func gathered(elements []*element) []*element {
	names := make([]string, 0, wideObject)
	for i, e := range elements {
		if i > 0 && e.name.Local == elements[i-1].name.Local {
			continue
		}
		if len(names) == cap(names) || slices.Contains(names, e.name.Local) {
			return regrouped(elements)
		}
		names = append(names, e.name.Local)
	}
	return elements
}

func regrouped(elements []*element) []*element {
	var lists [][]*element
	places := map[string]int{}
	for _, e := range elements {
		place, known := places[e.name.Local]
		if !known {
			place, places[e.name.Local], lists = len(lists), len(lists), append(lists, nil)
		}
		lists[place] = append(lists[place], e)
	}
	return slices.Concat(lists...)
}
