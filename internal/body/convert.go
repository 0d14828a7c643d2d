package body

import (
	"encoding/json"
	"errors"
	"unicode/utf8"

	"flowbridge/internal/message"
)

// The functions here change m, which must be the caller's own copy, and keep its
// content type true.

const (
	jsonType = "application/json"
	xmlType  = "application/xml"
)

// Replace makes a value the whole body. Text and bytes are taken as they are,
// and nil leaves no body. Anything else becomes JSON, except that a map or stream
// message stays one if the value is an object or a list.
func Replace(m *message.Message, value any) error {
	if raw, isRaw := value.(json.RawMessage); isRaw && (raw[0] == '"' || raw[0] == 'n') {
		value, _ = decode(raw, false) // only numbers can fail
	}
	m.Headers.ContentEncoding = ""
	switch v := value.(type) {
	case nil:
		m.BodyType, m.Body, m.Data, m.Headers.ContentType = message.None, nil, nil, ""
	case string:
		setText(m, []byte(v), keptType(m, []byte(v)))
		if !utf8.ValidString(v) {
			m.BodyType = message.Bytes
		}
	case []byte:
		m.BodyType, m.Body, m.Data, m.Headers.ContentType = message.Bytes, v, nil, keptType(m, v)
	default:
		if IsData(m) && SetData(m, value) == nil {
			return nil
		}
		text, err := message.AppendJSON(nil, value)
		if err != nil {
			return err
		}
		setJSON(m, text)
	}
	if len(m.Body) > message.MaxSize {
		return bodyIs(ErrTooLarge)
	}
	return nil
}

// keptType drops a content type that a new body plainly does not have.
func keptType(m *message.Message, text []byte) string {
	old := m.Headers.ContentType
	if m.BodyType == message.Object || names(old, "xml") && !looksLikeXML(text) || names(old, "json") && !json.Valid(text) {
		return ""
	}
	return old
}

func setText(m *message.Message, text []byte, contentType string) {
	m.BodyType, m.Body, m.Data, m.Headers.ContentType = message.Text, text, nil, contentType
}

func setJSON(m *message.Message, text []byte) {
	if names(m.Headers.ContentType, "json") {
		setText(m, text, m.Headers.ContentType)
	} else {
		setText(m, text, jsonType)
	}
}

// SetItem makes one of the Items of m's body the whole body.
func SetItem(m *message.Message, item []byte) error {
	if !IsXML(m) {
		if item[0] != '{' && item[0] != '[' {
			return Replace(m, json.RawMessage(item))
		}
	} else {
		m.Headers.ContentType = inUTF8(m.Headers.ContentType)
	}
	m.Body = item
	return nil
}

// SetData makes an object a map body, and a list a stream body.
func SetData(m *message.Message, value any) error {
	switch value.(type) {
	case map[string]any:
		m.BodyType = message.Map
	case []any:
		m.BodyType = message.Stream
	default:
		return errors.New("the body is neither an object nor a list")
	}
	m.Body, m.Data, m.Headers.ContentType = nil, value, ""
	return nil
}

// ToJSON converts the body to JSON text.
func (r *Reader) ToJSON(m *message.Message) error {
	text, err := r.JSON(m)
	setJSON(m, text)
	return err
}

// ToMap converts the body to a map message or, if it is a list, a stream message.
func (r *Reader) ToMap(m *message.Message) error {
	if m.BodyType == message.None {
		return SetData(m, map[string]any{})
	}
	value, _, err := r.Descend(m, nil)
	if err != nil {
		return err
	}
	return SetData(m, value)
}

// ToXML converts the body to XML under a root element. XML stays as it is.
func (r *Reader) ToXML(m *message.Message, rootName string) error {
	if IsXML(m) {
		if err := r.open(m); err != nil {
			return err
		}
		contentType := xmlType
		if names(m.Headers.ContentType, "xml") {
			contentType = inUTF8(m.Headers.ContentType)
		}
		setText(m, r.xml.text, contentType)
		return nil
	}
	text, err := r.JSON(m)
	if err != nil {
		return err
	}
	text, err = xmlFromJSON(rootName, text)
	setText(m, text, xmlType)
	return err
}

// ToBytes makes a bytes message. A map or stream body becomes JSON.
func (r *Reader) ToBytes(m *message.Message) (err error) {
	if IsData(m) {
		err = r.ToJSON(m)
	}
	m.BodyType = message.Bytes
	return err
}

// ToText is ToBytes for a text message, which must be UTF-8.
func (r *Reader) ToText(m *message.Message) error {
	if err := r.ToBytes(m); err != nil {
		return err
	}
	if m.BodyType = message.Text; !utf8.Valid(m.Body) {
		return errors.New("the body is not UTF-8, so it cannot be text")
	}
	return nil
}
