package body

import (
	"bytes"
	"fmt"
	"mime"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"flowbridge/internal/message"
)

var declaredEncoding = regexp.MustCompile(`^(\s*<\?xml\s[^>]*?encoding\s*=\s*["'])([^"']*)`)

// toUTF8 also makes the declaration say so.
func toUTF8(m *message.Message) ([]byte, error) {
	text := m.Body
	if label := encodingOf(m); label != "" && !strings.EqualFold(label, "utf-8") {
		encoding, _ := charset.Lookup(label)
		if encoding == nil {
			return nil, fmt.Errorf("XML in the unknown encoding %.40q", label)
		}
		var err error
		if text, err = encoding.NewDecoder().Bytes(text); err != nil {
			return nil, errNotXML
		}
	}
	text = bytes.TrimPrefix(text, byteOrderMark)
	if match := declaredEncoding.FindSubmatch(text); match != nil && !bytes.EqualFold(match[2], []byte("utf-8")) {
		text = declaredEncoding.ReplaceAll(text, []byte("${1}UTF-8"))
	}
	return text, nil
}

func encodingOf(m *message.Message) string {
	switch {
	case isUTF16(m.Body) && m.Body[0] == 0xff:
		return "utf-16le"
	case isUTF16(m.Body):
		return "utf-16be"
	case bytes.HasPrefix(m.Body, byteOrderMark), m.BodyType == message.Text && utf8.Valid(m.Body):
		// A text message was decoded on its way here, whatever it still declares.
		return ""
	}
	if _, parameters, _ := mime.ParseMediaType(m.Headers.ContentType); parameters["charset"] != "" {
		return parameters["charset"]
	}
	if match := declaredEncoding.FindSubmatch(m.Body); match != nil {
		return string(match[2])
	}
	return ""
}

// inUTF8 corrects a content type that names another charset.
func inUTF8(contentType string) string {
	media, parameters, _ := mime.ParseMediaType(contentType)
	if label := parameters["charset"]; label == "" || strings.EqualFold(label, "utf-8") {
		return contentType
	}
	parameters["charset"] = "utf-8"
	return mime.FormatMediaType(media, parameters)
}
