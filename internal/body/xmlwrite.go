package body

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"flowbridge/internal/message"
)

var (
	textEscaper  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")
	valueEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", `"`, "&quot;", "\r", "&#13;", "\n", "&#10;", "\t", "&#9;")
)

// CheckXMLName refuses what cannot name an element or an attribute.
func CheckXMLName(name string) error {
	prefix, local, prefixed := strings.Cut(name, ":")
	if !isNamePart(prefix) || prefixed && !isNamePart(local) {
		return fmt.Errorf("%.40q cannot be a name in XML", name)
	}
	return nil
}

func isNamePart(part string) bool {
	for i, c := range part {
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || c != '.' && c != '-' && !unicode.IsDigit(c) && !unicode.IsMark(c)) {
			return false
		}
	}
	return part != ""
}

// listItem names the elements of a list that has no name of its own.
const listItem = "item"

// An xmlWriter writes the values of a JSON document as XML.
type xmlWriter struct {
	document
	// prefixed says that a key had a prefix. Only then need prefixes be checked.
	prefixed bool
}

func xmlFromJSON(rootName string, text []byte) ([]byte, error) {
	var d xmlWriter
	if err := d.load(text); err != nil {
		return nil, bodyIs(err)
	}
	out, err := d.appendElement(make([]byte, 0, len(text)+len(text)/2), rootName, root)
	if err == nil && (d.prefixed || strings.Contains(rootName, ":")) {
		err = checkPrefixes(out, nil)
	}
	return out, err
}

// appendElements writes one element, or one for each item of a list.
func (d *xmlWriter) appendElements(out []byte, name string, n int) (_ []byte, err error) {
	if d.opener(n) != '[' {
		return d.appendElement(out, name, n)
	}
	for i, end := d.children(n); i < end && err == nil; i++ {
		out, err = d.appendElement(out, name, i)
	}
	return out, err
}

func (d *xmlWriter) appendElement(out []byte, name string, n int) (_ []byte, err error) {
	if err := CheckXMLName(name); err != nil {
		return nil, err
	}
	if len(out) > message.MaxSize {
		return nil, bodyIs(ErrTooLarge)
	}
	out = append(append(out, '<'), name...)
	switch d.opener(n) {
	case 'n':
		return append(out, "/>"...), nil
	case '{':
		out, err = d.appendFields(out, n)
	case '[':
		out, err = d.appendElements(append(out, '>'), listItem, n)
	default:
		out, err = d.appendCharacters(append(out, '>'), n)
	}
	return appendEndTag(out, name), err
}

// appendFields finishes a start tag, and writes the content.
func (d *xmlWriter) appendFields(out []byte, n int) (_ []byte, err error) {
	first, end := d.children(n)
	for i := first; i < end && err == nil; i++ {
		key := d.name(i)
		d.prefixed = d.prefixed || bytes.IndexByte(key, ':') >= 0
		if name, ok := bytes.CutPrefix(key, []byte(attributeMark)); ok && d.field(n, string(key)) == i {
			out, err = d.appendAttribute(out, string(name), i)
		}
	}
	out = append(out, '>')
	for i := first; i < end && err == nil; i++ {
		switch name := string(d.name(i)); {
		case strings.HasPrefix(name, attributeMark) || d.field(n, name) != i:
		case name == textKey:
			out, err = d.appendCharacters(out, i)
		default:
			out, err = d.appendElements(out, name, i)
		}
	}
	return out, err
}

// scalar gives a value's text. A number keeps its digits.
func (d *xmlWriter) scalar(n int) (string, error) {
	switch d.opener(n) {
	case '{', '[':
		return "", errors.New("an attribute or #text cannot hold an object or a list")
	case 'n':
		return "", nil
	case '"':
		text := unquote(d.raw(n))
		if strings.ContainsFunc(text, outsideXML) {
			return "", errors.New("XML cannot hold control characters")
		}
		return text, nil
	}
	return string(d.raw(n)), nil
}

func outsideXML(c rune) bool {
	return c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == 0xfffe || c == 0xffff
}

func (d *xmlWriter) appendCharacters(out []byte, n int) ([]byte, error) {
	text, err := d.scalar(n)
	return append(out, textEscaper.Replace(text)...), err
}

// appendAttribute writes nothing for null.
func (d *xmlWriter) appendAttribute(out []byte, name string, n int) ([]byte, error) {
	text, err := d.scalar(n)
	if err != nil || d.opener(n) == 'n' {
		return out, err
	}
	return appendAttribute(out, name, text)
}

func appendAttribute(out []byte, name, value string) ([]byte, error) {
	return fmt.Appendf(out, ` %s="%s"`, name, valueEscaper.Replace(value)), CheckXMLName(name)
}

func appendEndTag(out []byte, name string) []byte {
	return append(append(append(out, "</"...), name...), '>')
}
