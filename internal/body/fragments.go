package body

import (
	"encoding/xml"
	"fmt"
	"slices"

	"flowbridge/internal/message"
)

// maxFragments bounds the bytes of all the parts of one body.
const maxFragments = 2 * message.MaxSize

// fragments gives the elements at a path that exists, each as a document that
// declares the namespaces which it inherited.
func (d *xmlDocument) fragments(path Path) ([][]byte, error) {
	found := []*element{d.root}
	for _, step := range path {
		if step.Item {
			i, _ := step.position(len(found))
			found = found[i : i+1]
			continue
		}
		found = slices.DeleteFunc(slices.Clone(found[0].children), func(e *element) bool { return e.name.Local != step.Name })
		if len(found) == 0 {
			return nil, nil
		}
	}
	inherited, size := found[0].inherited(), 0
	fragments := make([][]byte, len(found))
	for i, e := range found {
		nameEnd := e.start + len("<") + len(qualified(e.name))
		out := append(make([]byte, 0, e.end-e.start), d.text[e.start:nameEnd]...)
		own := map[xml.Name]bool{}
		for _, a := range e.attributes {
			if declaresNamespace(a) {
				own[a.Name] = true
			}
		}
		for _, declaration := range inherited {
			if !own[declaration.name] {
				out = append(out, declaration.text...)
			}
		}
		fragments[i] = append(out, d.text[nameEnd:e.end]...)
		if size += len(fragments[i]); size > maxFragments {
			return nil, fmt.Errorf("the parts, with the namespaces that each inherits, are larger than %d MiB", maxFragments>>20)
		}
	}
	return fragments, nil
}

// A declaration of a namespace, as it is written in a start tag.
type declaration struct {
	name xml.Name
	text []byte
}

// inherited gives the nearest declaration of each prefix above e.
func (e *element) inherited() (declarations []declaration) {
	declared := map[xml.Name]bool{}
	for owner := e.parent; owner != nil; owner = owner.parent {
		for _, a := range owner.attributes {
			if declaresNamespace(a) && !declared[a.Name] {
				text, _ := appendAttribute(nil, qualified(a.Name), a.Value)
				declarations, declared[a.Name] = append(declarations, declaration{a.Name, text}), true
			}
		}
	}
	return declarations
}
