package body

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"

	"flowbridge/internal/message"
)

// An xmlEditor writes an edited copy of a document. What the edit does not touch
// is copied byte for byte, with its comments, prefixes and CDATA sections.
type xmlEditor struct {
	text   []byte
	values []any
	out    []byte
	// prefixed says that a name with a prefix may have been added.
	prefixed bool
}

func (d *xmlDocument) edit(m *message.Message, edit *Edit, values []any) error {
	w := xmlEditor{text: d.text, values: slices.Clone(values), out: make([]byte, 0, len(d.text))}
	w.copy(0, d.root.start)
	if err := w.element(d.root, edit.Remove, edit.Set); err != nil {
		return err
	}
	w.copy(d.root.end, len(d.text))
	m.Body, m.Headers.ContentType = w.out, inUTF8(m.Headers.ContentType)
	if w.prefixed {
		return checkPrefixes(w.out, d.root)
	}
	return nil
}

func (w *xmlEditor) copy(from, to int) { w.out = append(w.out, w.text[from:to]...) }

func (w *xmlEditor) element(e *element, remove removals, set []Field) error {
	if len(remove) == 0 && len(set) == 0 {
		w.copy(e.start, e.end)
		return nil
	}
	tagEnd, err := w.attributes(e, remove, set)
	if err != nil {
		return err
	}
	w.out = append(w.out, bytes.Replace(tagEnd, []byte("/"), nil, 1)...)
	content := len(w.out)
	if err := w.content(e, remove, set); err != nil {
		return err
	}
	switch selfClosing := e.inner == e.end; {
	case !selfClosing:
		w.copy(e.innerEnd, e.end)
	case len(w.out) == content:
		w.out = append(w.out[:content-1], "/>"...)
	default:
		w.out = appendEndTag(w.out, qualified(e.name))
	}
	return nil
}

// attributes writes a start tag up to its last attribute, and returns the rest.
func (w *xmlEditor) attributes(e *element, remove removals, set []Field) (tagEnd []byte, err error) {
	tag := w.text[e.start:e.inner]
	nameEnd := len("<") + len(qualified(e.name))
	w.out, tag = append(w.out, tag[:nameEnd]...), tag[nameEnd:]
	written, fields := map[*Field]bool{}, newFinder(set, len(e.attributes))
	uses := e.attributeUses()
	for _, a := range e.attributes {
		opening := bytes.IndexAny(tag, `"'`)
		source := tag[:opening+bytes.IndexByte(tag[opening+1:], tag[opening])+len(`""`)]
		tag = tag[len(source):]
		key := uses.key(a)
		_, gone := remove.inField(key, nil)
		field := fields.find(attributeMark + qualified(a.Name))
		if declaresNamespace(a) {
			gone = false
		} else if field == nil {
			field = fields.find(key)
		}
		if field != nil {
			written[field] = true
			if err := w.write(field, qualified(a.Name), (*xmlWriter).appendAttribute); err != nil {
				return nil, err
			}
		} else if !gone {
			w.out = append(w.out, source...)
		}
	}
	for i := range set {
		if name, ok := strings.CutPrefix(set[i].Name, attributeMark); ok && !written[&set[i]] {
			if err := w.write(&set[i], name, (*xmlWriter).appendAttribute); err != nil {
				return nil, err
			}
		}
	}
	return tag, nil
}

// unset stands for an element in which nothing is set.
var unset = Field{Nested: true}

func (w *xmlEditor) content(e *element, remove removals, set []Field) error {
	_, textGone := remove.inField(textKey, nil)
	fields := newFinder(set, len(e.children))
	text := fields.find(textKey)
	between := func(from, to int) {
		if !textGone && text == nil {
			w.copy(from, to)
		}
	}
	counts, seen, written := map[string]int{}, map[string]int{}, map[*Field]bool{}
	for _, child := range e.children {
		counts[child.name.Local]++
	}
	from, indent := e.inner, []byte(nil)
	for _, child := range e.children {
		name := child.name.Local
		below, gone := remove.inElement(name, seen[name], counts[name])
		seen[name]++
		indent = trailingSpace(w.text[from:child.start])
		field := fields.find(name)
		if field == nil {
			field = fields.find(qualified(child.name))
		}
		switch {
		case gone, written[field] && !field.Nested:
			between(from, child.start-len(indent))
		case written[field]:
			return field.Fields[0].misplaced("an element that is repeated")
		default:
			between(from, child.start)
			if field == nil {
				field = &unset
			} else {
				written[field] = true
			}
			if err := w.child(child, below, field); err != nil {
				return err
			}
		}
		from = child.end
	}
	closing := e.innerEnd
	if len(e.children) > 0 {
		closing -= len(trailingSpace(w.text[from:closing]))
	}
	between(from, closing)
	if err := w.additions(e, set, written, indent); err != nil {
		return err
	}
	between(closing, e.innerEnd)
	return nil
}

// additions writes the fields that had no element. New elements join the
// namespace of their parent.
func (w *xmlEditor) additions(e *element, set []Field, written map[*Field]bool, indent []byte) (err error) {
	for i := 0; i < len(set) && err == nil; i++ {
		switch field := &set[i]; {
		case written[field] || strings.HasPrefix(field.Name, attributeMark):
		case field.Name == textKey:
			err = w.write(field, "", func(d *xmlWriter, out []byte, _ string, n int) ([]byte, error) {
				return d.appendCharacters(out, n)
			})
		default:
			name := xml.Name{Local: field.Name}
			if !strings.Contains(field.Name, ":") && (len(e.children) == 0 || e.children[len(e.children)-1].name.Space != "") {
				name.Space = e.name.Space
			}
			w.out = append(w.out, indent...)
			err = w.write(field, qualified(name), (*xmlWriter).appendElements)
		}
	}
	return err
}

func (w *xmlEditor) child(e *element, remove removals, field *Field) error {
	if field.Nested {
		return w.element(e, remove, field.Fields)
	}
	if len(e.children) == 0 && isScalar(w.values[field.Value]) {
		// Only the text changes, so that an amount keeps its currency attribute.
		return w.element(e, remove, []Field{{Name: textKey, Target: field.Target, Value: field.Value}})
	}
	// The element's own namespace declarations may be what its prefix rests on.
	return w.write(field, qualified(e.name), func(d *xmlWriter, out []byte, name string, n int) (_ []byte, err error) {
		first, end := n, n+1
		if d.opener(n) == '[' {
			first, end = d.children(n)
		}
		for i := first; i < end; i++ {
			nameEnd := len(out) + len("<") + len(name)
			if out, err = d.appendElement(out, name, i); err != nil {
				return nil, err
			}
			for _, a := range e.attributes {
				if declaresNamespace(a) && (d.opener(i) != '{' || d.field(i, attributeMark+qualified(a.Name)) == absent) {
					declaration, _ := appendAttribute(nil, qualified(a.Name), a.Value)
					out = slices.Insert(out, nameEnd, declaration...)
				}
			}
		}
		return out, nil
	})
}

// write hands a field's value, in its JSON form, to one of the XML writers.
func (w *xmlEditor) write(field *Field, name string, writer func(*xmlWriter, []byte, string, int) ([]byte, error)) error {
	text, err := appendValue(nil, field, w.values)
	if err != nil {
		return err
	}
	var d xmlWriter
	if err = d.load(text); err == nil {
		w.out, err = writer(&d, w.out, name, root)
	}
	w.prefixed = w.prefixed || d.prefixed || strings.Contains(field.Name, ":")
	if err != nil {
		return field.failed(err)
	}
	return nil
}

// inElement is inField for occurrence i of an element. An index picks among the
// occurrences even if there is only one.
func (rs removals) inElement(name string, i, count int) (below removals, gone bool) {
	named, gone := rs.inField(name, nil)
	for _, path := range named {
		switch step := &path[0]; {
		case !step.Item && (count == 1 || !step.selects(i, count)):
			below = append(below, path)
		case !step.selects(i, count):
		case len(path) == 1:
			return nil, true
		default:
			below = append(below, path[1:])
		}
	}
	return below, gone
}

func isScalar(value any) bool {
	switch v := value.(type) {
	case map[string]any, message.Ordered, []any:
		return false
	case json.RawMessage:
		return v[0] != '{' && v[0] != '['
	}
	return true
}

func trailingSpace(text []byte) []byte { return text[len(bytes.TrimRight(text, " \t\r\n")):] }
