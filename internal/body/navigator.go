package body

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/antchfx/xpath"
)

// A node is part of a document as XPath sees it. Text and CDATA that adjoin are one
// node, a namespace declaration is none, and an instruction passes for a comment.
type node struct {
	kind            xpath.NodeType
	name            xml.Name
	namespace, text string

	parent, child, previous, next *node
	// attribute is an element's first, or an attribute's next.
	attribute *node
}

type treeBuilder struct {
	xmlScanner
	nodes slab[node]
	// namespaces holds the declarations of each prefix that are in scope, the nearest last.
	namespaces map[string][]string
	pieces     []string
}

// buildTree takes XML that has been checked.
func buildTree(text []byte) (*node, error) {
	b := treeBuilder{xmlScanner: scanXML(text), namespaces: map[string][]string{}}
	root := &node{kind: xpath.RootNode}
	return root, b.content(root)
}

func (b *treeBuilder) content(parent *node) error {
	var last *node
	add := func(kind xpath.NodeType, text string) *node {
		n := b.nodes.take()
		if n.kind, n.text, n.parent, n.previous = kind, text, parent, last; last == nil {
			parent.child = n
		} else {
			last.next = n
		}
		last = n
		return n
	}
	for {
		if err := b.next(); err != nil {
			return err
		}
		if b.kind == characters {
			b.pieces = append(b.pieces, b.text)
			continue
		}
		if text := strings.Join(b.pieces, ""); text != "" && parent.kind != xpath.RootNode {
			add(xpath.TextNode, text)
		}
		switch b.pieces = b.pieces[:0]; {
		case b.kind == endTag || b.kind == endOfXML:
			return nil
		case b.kind == startTag:
			if err := b.element(add(xpath.ElementNode, "")); err != nil {
				return err
			}
		case b.kind == comment || b.kind == instruction && b.name.Local != "xml":
			add(xpath.CommentNode, b.text)
		}
	}
}

func (b *treeBuilder) element(e *node) error {
	var declared []string
	for _, a := range b.attributes {
		if declaresNamespace(a) {
			prefix := strings.TrimPrefix(strings.TrimPrefix(qualified(a.Name), "xmlns"), ":")
			declared, b.namespaces[prefix] = append(declared, prefix), append(b.namespaces[prefix], a.Value)
		}
	}
	if e.name, e.namespace = b.name, b.namespace(b.name.Space); e.namespace == "" && e.name.Space != "" {
		return fmt.Errorf("%w: the prefix %.40q is not declared", errNotXML, e.name.Space)
	}
	last := e
	for _, a := range b.attributes {
		if !declaresNamespace(a) {
			last.attribute = b.nodes.take()
			last = last.attribute
			if *last = (node{kind: xpath.AttributeNode, name: a.Name, text: a.Value, parent: e}); a.Name.Space != "" {
				last.namespace = b.namespace(a.Name.Space)
			}
		}
	}
	err := b.content(e)
	for _, prefix := range declared {
		b.namespaces[prefix] = b.namespaces[prefix][:len(b.namespaces[prefix])-1]
	}
	return err
}

func (b *treeBuilder) namespace(prefix string) string {
	if inScope := b.namespaces[prefix]; len(inScope) > 0 {
		return inScope[len(inScope)-1]
	}
	if prefix == "xml" {
		return "http://www.w3.org/XML/1998/namespace"
	}
	return ""
}

// moveWork is the cost of one move, in the bytes by which work is counted.
const moveWork = 12

// A navigator leads the XPath library through the nodes, and counts its work.
type navigator struct {
	at    *node
	spend func(work int)
}

func (n *navigator) NodeType() xpath.NodeType { return n.at.kind }
func (n *navigator) LocalName() string        { return n.at.name.Local }
func (n *navigator) Prefix() string           { return n.at.name.Space }
func (n *navigator) NamespaceURL() string     { return n.at.namespace }

func (n *navigator) Copy() xpath.NodeNavigator {
	n.spend(3 * moveWork)
	return new(*n)
}

func (n *navigator) move(to *node) bool {
	if n.spend(moveWork); to != nil {
		n.at = to
	}
	return to != nil
}

func (n *navigator) MoveToNext() bool          { return n.move(n.at.next) }
func (n *navigator) MoveToPrevious() bool      { return n.move(n.at.previous) }
func (n *navigator) MoveToChild() bool         { return n.move(n.at.child) }
func (n *navigator) MoveToParent() bool        { return n.move(n.at.parent) }
func (n *navigator) MoveToNextAttribute() bool { return n.move(n.at.attribute) }
func (n *navigator) MoveToFirst() bool         { return n.at.previous != nil && n.move(n.at.parent.child) }

func (n *navigator) MoveToRoot() {
	for n.at.parent != nil {
		n.at = n.at.parent
	}
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	n.at = other.(*navigator).at
	return true
}

func (n *navigator) Value() string {
	text := n.at.text
	if child := n.at.child; child != nil && child.next == nil && child.kind == xpath.TextNode {
		text = child.text
	} else if child != nil {
		text = string(n.appendText(nil, n.at))
	}
	n.spend(moveWork + 2*len(text))
	return text
}

func (n *navigator) appendText(text []byte, of *node) []byte {
	n.spend(moveWork)
	if of.kind == xpath.TextNode {
		return append(text, of.text...)
	}
	for child := of.child; child != nil; child = child.next {
		text = n.appendText(text, child)
	}
	return text
}
