package body

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"flowbridge/internal/message"
)

// An xmlDocument is well-formed XML in UTF-8, with the place of every element.
type xmlDocument struct {
	text []byte
	root *element
	// tree is made for the first XPath query.
	tree *node
}

// An element's names hold prefixes, not namespace URIs.
type element struct {
	name       xml.Name
	attributes []xml.Attr
	parent     *element
	children   []*element
	text       string
	// The element is text[start:end], and its content text[inner:innerEnd].
	start, inner, innerEnd, end int
}

// maxElements bounds memory, since an element of four bytes takes two hundred.
const maxElements = 2_000_000

func parseXML(m *message.Message) (*xmlDocument, error) {
	text, err := toUTF8(m)
	if err != nil {
		return nil, err
	}
	p := xmlParser{xmlScanner: scanXML(text)}
	top := p.elements.take()
	if err := p.content(top, 0); err != nil {
		return nil, err
	}
	if len(top.children) != 1 || strings.TrimSpace(top.text) != "" {
		return nil, fmt.Errorf("%w: it must be one element", errNotXML)
	}
	return &xmlDocument{text: text, root: top.children[0]}, nil
}

type xmlParser struct {
	xmlScanner
	elements slab[element]
	// children and pieces of text are those of all open elements, so that each gets its own at their size.
	children []*element
	pieces   []string
}

// content reads on to the element's end tag or, at depth 0, to the end.
func (p *xmlParser) content(e *element, depth int) (err error) {
	children, pieces := len(p.children), len(p.pieces)
	for err = p.next(); err == nil; err = p.next() {
		switch {
		case p.kind == characters:
			p.pieces = append(p.pieces, p.text)
		case p.kind == startTag:
			if err := p.child(e, depth+1); err != nil {
				return err
			}
		case p.kind == endTag && p.name != e.name:
			return fmt.Errorf("%w: an end tag does not match its start tag", errNotXML)
		case p.kind == endOfXML && depth > 0:
			return xmlFault(io.EOF)
		case p.kind == endTag || p.kind == endOfXML:
			e.innerEnd, e.end = p.start, p.end
			e.children, p.children = append(e.children, p.children[children:]...), p.children[:children]
			e.text, p.pieces = strings.Join(p.pieces[pieces:], ""), p.pieces[:pieces]
			return nil
		}
	}
	return err
}

func (p *xmlParser) child(parent *element, depth int) error {
	if depth > message.MaxDepth {
		return ErrTooDeep
	}
	if p.elements.taken > maxElements {
		return fmt.Errorf("XML of more than %d elements", maxElements)
	}
	e := p.elements.take()
	e.name, e.attributes, e.parent, e.start, e.inner = p.name, p.attributes, parent, p.start, p.end
	p.children = append(p.children, e)
	return p.content(e, depth)
}

// A slab makes values many at a time, and more as they prove to be needed.
type slab[T any] struct {
	spare []T
	taken int
}

func (s *slab[T]) take() (value *T) {
	if len(s.spare) == 0 {
		s.spare = make([]T, min(s.taken/2+4, 128))
	}
	value, s.spare, s.taken = &s.spare[0], s.spare[1:], s.taken+1
	return value
}

func declaresNamespace(a xml.Attr) bool {
	return a.Name.Space == "xmlns" || a.Name == xml.Name{Local: "xmlns"}
}

func qualified(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}
