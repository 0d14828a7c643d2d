package body

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

var errNotXML = errors.New("not well-formed XML")

// An xmlScanner gives the tokens of encoding/xml with their places. That library knows
// the five entities of XML, and never expands or fetches one that a DOCTYPE declares.
type xmlScanner struct {
	decoder *xml.Decoder
	// The token lies between start and end.
	start, end int
	kind       tokenKind
	name       xml.Name
	attributes []xml.Attr
	// text is that of a text, a comment or an instruction.
	text string
}

type tokenKind uint8

const (
	endOfXML tokenKind = iota
	startTag
	endTag
	characters
	comment
	instruction
	doctype
)

func scanXML(text []byte) xmlScanner {
	return xmlScanner{decoder: xml.NewDecoder(bytes.NewReader(text))}
}

func (s *xmlScanner) next() error {
	token, err := s.decoder.RawToken()
	s.start, s.end = s.end, int(s.decoder.InputOffset())
	switch token := token.(type) {
	case xml.StartElement:
		s.kind, s.name, s.attributes = startTag, token.Name, token.Attr
	case xml.EndElement:
		s.kind, s.name = endTag, token.Name
	case xml.CharData:
		s.kind, s.text = characters, string(token)
	case xml.Comment:
		s.kind, s.text = comment, string(token)
	case xml.ProcInst:
		s.kind, s.name, s.text = instruction, xml.Name{Local: token.Target}, string(token.Inst)
	case xml.Directive:
		s.kind = doctype
	default:
		if s.kind = endOfXML; !errors.Is(err, io.EOF) {
			return xmlFault(err)
		}
	}
	return nil
}

// xmlFault leaves out the line and the names, which differ from body to body.
func xmlFault(err error) error {
	switch cause := err.Error(); {
	case strings.HasSuffix(cause, io.EOF.Error()):
		return fmt.Errorf("%w: it ends too soon", errNotXML)
	case strings.Contains(cause, "character entity"):
		return fmt.Errorf("%w: it holds a bare & or an entity other than XML's own five", errNotXML)
	case strings.Contains(cause, "invalid UTF-8"):
		return fmt.Errorf("%w: it is not UTF-8, and declares no other encoding", errNotXML)
	}
	return errNotXML
}
