// Package body reads and edits message bodies as data: JSON, XML, map and stream.
// JSON is never decoded further than was asked for, and is edited by splicing.
// XML is read through its JSON form, so both follow the same rules.
package body

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"flowbridge/internal/message"
)

// A Reader remembers the last body that it checked, so that all the steps and
// expressions that meet one body share that work. It belongs to one goroutine,
// and its zero value is ready for use.
type Reader struct {
	// A body never changes, so the same slice means the same content.
	body        []byte
	contentType string

	err  error
	json document
	// xml is nil unless the body is XML. Its JSON form is made on first use.
	xml *xmlDocument
}

var errOpaque = errors.New("the body is a serialised object, which is never opened")

func bodyIs(err error) error { return fmt.Errorf("the body is %w", err) }

// IsData tells whether the body is held as values, and not as bytes.
func IsData(m *message.Message) bool {
	return m.BodyType == message.Map || m.BodyType == message.Stream
}

// IsXML goes by the content type or, lacking one, by the first character.
func IsXML(m *message.Message) bool {
	if m.BodyType != message.Text && m.BodyType != message.Bytes {
		return false
	}
	if saysNothing(m.Headers.ContentType) {
		return looksLikeXML(m.Body)
	}
	return names(m.Headers.ContentType, "xml")
}

// saysNothing also holds for the types that clients send when they were given none.
func saysNothing(contentType string) bool {
	return contentType == "" || names(contentType, "plain") || names(contentType, "octet-stream")
}

// names tells whether a content type such as application/soap+xml is of the format.
func names(contentType, format string) bool {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(media[strings.LastIndexAny(media, "/+")+1:]), format)
}

func looksLikeXML(text []byte) bool {
	if isUTF16(text) {
		return at(text, 2)|at(text, 3) == '<'
	}
	text = bytes.TrimPrefix(text, byteOrderMark)
	return at(text, skipSpace(text, 0)) == '<'
}

// open checks a body that is held as bytes.
func (r *Reader) open(m *message.Message) error {
	if m.BodyType == message.Object {
		return errOpaque
	}
	if len(m.Body) > 0 && len(m.Body) == len(r.body) && &m.Body[0] == &r.body[0] && m.Headers.ContentType == r.contentType {
		return r.err
	}
	r.body, r.contentType, r.xml, r.json.text = m.Body, m.Headers.ContentType, nil, nil
	if IsXML(m) {
		r.xml, r.err = parseXML(m)
	} else {
		r.err = r.json.load(m.Body)
	}
	if r.err != nil {
		r.err = bodyIs(r.err)
	}
	return r.err
}

// openJSON is open, and makes the JSON form of an XML body.
func (r *Reader) openJSON(m *message.Message) error {
	if err := r.open(m); err != nil || r.json.text != nil {
		return err
	}
	if err := r.json.load(r.xml.root.appendJSON(make([]byte, 0, len(r.xml.text)))); err != nil {
		r.err = bodyIs(err)
	}
	return r.err
}

// Descend decodes the value at the path and nothing else. It stops at a step
// that does not fit what it meets, and says how many it took; the caller goes on
// from there. A field that is not there is nil.
func (r *Reader) Descend(m *message.Message, path Path) (value any, taken int, err error) {
	return r.descend(m, path, false)
}

// DescendOrdered is Descend with each object of a JSON or XML body as a message.Ordered.
func (r *Reader) DescendOrdered(m *message.Message, path Path) (value any, taken int, err error) {
	return r.descend(m, path, true)
}

func (r *Reader) descend(m *message.Message, path Path, ordered bool) (value any, taken int, err error) {
	if IsData(m) || m.BodyType == message.None {
		return m.Data, 0, nil
	}
	if err := r.openJSON(m); err != nil {
		return nil, 0, err
	}
	n, taken := r.json.descend(path, r.xml != nil)
	if n != absent {
		value, err = decode(r.json.raw(n), ordered)
	}
	return value, taken, err
}

// find gives absent unless the body is held as bytes, is sound, and has the path.
func (r *Reader) find(m *message.Message, path Path) int {
	if IsData(m) || m.BodyType == message.None || r.openJSON(m) != nil {
		return absent
	}
	if n, taken := r.json.descend(path, r.xml != nil); taken == len(path) {
		return n
	}
	return absent
}

// Raw gives the JSON at the path as it was written, or nil if there is none.
func (r *Reader) Raw(m *message.Message, path Path) json.RawMessage {
	if n := r.find(m, path); n != absent {
		return r.json.raw(n)
	}
	return nil
}

// Length counts the list at the path without decoding it, if there is one.
func (r *Reader) Length(m *message.Message, path Path) (length int, isList bool) {
	n := r.find(m, path)
	if n == absent || r.json.opener(n) != '[' {
		return 0, false
	}
	first, end := r.json.children(n)
	return end - first, true
}

// Items gives the elements of the list at the path as they were written: JSON,
// or XML elements. They are nil if the body has no such list.
func (r *Reader) Items(m *message.Message, path Path) ([][]byte, error) {
	n := r.find(m, path)
	switch {
	case n == absent:
		return nil, nil
	case r.xml != nil:
		return r.xml.fragments(path)
	case r.json.opener(n) != '[':
		return nil, nil
	}
	first, end := r.json.children(n)
	items := make([][]byte, end-first)
	for i := range items {
		items[i] = r.json.raw(first + i)
	}
	return items, nil
}

// JSON gives any body in its JSON form, checked.
func (r *Reader) JSON(m *message.Message) ([]byte, error) {
	switch {
	case IsData(m):
		return m.Payload()
	case m.BodyType == message.None:
		return []byte("null"), nil
	}
	err := r.openJSON(m)
	return r.json.text, err
}

// Edit gives m, which must be the caller's own copy, an edited body of the same
// kind. A message with no body gets a JSON object.
func (r *Reader) Edit(m *message.Message, edit *Edit, values []any) (err error) {
	switch {
	case IsData(m):
		m.Data, err = editData(m.Data, edit.Remove, edit.Set, values)
		return err
	case m.BodyType == message.None && len(edit.Set) == 0:
		return nil
	case m.BodyType == message.None:
		text, err := appendObject(nil, edit.Set, values)
		setText(m, text, jsonType)
		return err
	}
	if err := r.open(m); err != nil {
		return err
	}
	if r.xml != nil {
		return r.xml.edit(m, edit, values)
	}
	d, start, end := &r.json, r.json.members[root].start, r.json.members[root].end
	const roomPerValue = 32
	out := append(make([]byte, 0, len(d.text)+roomPerValue*len(values)), d.text[:start]...)
	if out, err = d.splice(out, root, edit.Remove, edit.Set, values); err != nil {
		return err
	}
	m.Body = append(out, d.text[end:]...)
	return nil
}
