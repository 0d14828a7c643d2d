package body

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

var errNotXML = errors.New("not well-formed XML")

// An xmlScanner gives the tokens that encoding/xml would. It reads plain tags and text
// itself, several times faster, and leaves all that is unusual or wrong to that library.
// So it knows the five entities of XML, and never expands or fetches one that a DOCTYPE declares.
type xmlScanner struct {
	source string
	// The token is source[start:end].
	start, end int
	kind       tokenKind
	name       xml.Name
	attributes []xml.Attr
	// text is that of a text, a comment or an instruction.
	text string

	// selfClosing says that the next token is an end tag that takes no room.
	selfClosing bool
	// foreignNames are those beyond ASCII that the library has accepted.
	foreignNames map[string]bool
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

// next reads a token, whose attributes are valid until the next.
func (s *xmlScanner) next() error {
	s.start, s.attributes = s.end, s.attributes[:0]
	var rest string
	var plain bool
	switch ahead := s.source[s.start:]; {
	case s.selfClosing:
		s.kind, s.selfClosing = endTag, false
		return nil
	case ahead == "":
		s.kind = endOfXML
		return nil
	case ahead[0] != '<':
		s.kind = characters
		s.text, rest, plain = plainText(ahead, '<')
	case strings.HasPrefix(ahead, "</"):
		s.kind = endTag
		if s.name, rest, plain = s.plainName(ahead[2:]); plain {
			rest, plain = strings.CutPrefix(rest, ">")
		}
	default:
		s.kind = startTag
		rest, plain = s.plainStartTag(ahead[1:])
	}
	if !plain {
		return s.askLibrary()
	}
	s.end = len(s.source) - len(rest)
	return nil
}

func (s *xmlScanner) askLibrary() error {
	decoder := xml.NewDecoder(strings.NewReader(s.source[s.start:]))
	token, err := decoder.RawToken()
	s.end = s.start + int(decoder.InputOffset())
	switch token := token.(type) {
	case xml.StartElement:
		s.kind, s.name, s.attributes, s.selfClosing = startTag, token.Name, token.Attr, s.source[s.end-2] == '/'
		s.accept(token.Name)
		for _, a := range token.Attr {
			s.accept(a.Name)
		}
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
		return xmlFault(err)
	}
	return nil
}

func (s *xmlScanner) accept(name xml.Name) {
	if s.foreignNames == nil {
		s.foreignNames = map[string]bool{}
	}
	s.foreignNames[qualified(name)] = true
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

func (s *xmlScanner) plainStartTag(text string) (rest string, plain bool) {
	for s.name, rest, plain = s.plainName(text); plain; {
		for rest != "" && (rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\r' || rest[0] == '\t') {
			rest = rest[1:]
		}
		if rest, s.selfClosing = strings.CutPrefix(rest, "/>"); s.selfClosing {
			return rest, true
		}
		if rest, plain = strings.CutPrefix(rest, ">"); plain {
			return rest, true
		}
		var a xml.Attr
		if a.Name, rest, plain = s.plainName(rest); !plain || !strings.HasPrefix(rest, `="`) && !strings.HasPrefix(rest, "='") {
			break
		}
		if a.Value, rest, plain = plainText(rest[2:], rest[1]); plain {
			s.attributes, rest = append(s.attributes, a), rest[1:]
		}
	}
	return "", false
}

// inName tells the bytes that any name may hold, and inText those that stand for themselves anywhere.
var inName, inText = func() (name, text [256]bool) {
	for c := range byte(utf8.RuneSelf) {
		name[c] = startsName(c) || c-'0' <= 9 || c == '.' || c == '-'
		text[c] = (c >= ' ' || c == '\n' || c == '\t') && !strings.ContainsRune(`<>&"'`, rune(c))
	}
	return name, text
}()

func startsName(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' }

func (s *xmlScanner) plainName(text string) (name xml.Name, rest string, plain bool) {
	end, colon, foreign := 0, 0, false
	for ; end < len(text); end++ {
		if c := text[end]; inName[c] {
			continue
		} else if c >= utf8.RuneSelf {
			foreign = true
		} else if c == ':' && colon == 0 {
			colon = end
		} else {
			break
		}
	}
	if end == 0 || end == len(text) || text[end] == ':' || text[end-1] == ':' || text[0] == ':' {
		return name, "", false
	}
	if name.Local = text[:end]; colon > 0 {
		name.Space, name.Local = text[:colon], text[colon+1:end]
	}
	if foreign {
		return name, text[end:], s.foreignNames[text[:end]]
	}
	return name, text[end:], startsName(text[0])
}

var (
	entities  = []string{"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"}
	unescaper = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", `"`, "&apos;", "'", "\r\n", "\n", "\r", "\n")
)

// plainText reads up to the stop, with which the rest starts.
func plainText(text string, stop byte) (value, rest string, plain bool) {
	escaped := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inText[c]:
		case c == stop && escaped:
			return unescaper.Replace(text[:i]), text[i:], true
		case c == stop:
			return text[:i], text[i:], true
		case c == '"', c == '\'', c == '>' && !strings.HasSuffix(text[:i], "]]"):
		case c == '\r', c == '&' && startsWithEntity(text[i:]):
			escaped = true
		default:
			character, size := utf8.DecodeRuneInString(text[i:])
			if size == 1 || outsideXML(character) {
				return "", "", false
			}
			i += size - 1
		}
	}
	return "", "", false
}

func startsWithEntity(text string) bool {
	return slices.ContainsFunc(entities, func(entity string) bool { return strings.HasPrefix(text, entity) })
}
