package body

import (
	"encoding/xml"
	"fmt"

	"flowbridge/internal/message"
)

// checkPrefixes refuses XML that uses a prefix which it does not declare, and which
// would therefore fail at its reader. It lets pass those that were so in the original.
func checkPrefixes(text []byte, original *element) error {
	d, err := parseXML(&message.Message{Body: text})
	if err != nil {
		return bodyIs(err)
	}
	excused := map[string]int{"": 1, "xml": 1, "xmlns": 1}
	if original != nil {
		original.undeclared(map[string]int{}, func(prefix string) { excused[prefix] = 1 })
	}
	d.root.undeclared(excused, func(prefix string) {
		if err == nil {
			err = fmt.Errorf(`the XML prefix %.40q is not declared; set "@xmlns:%.40[1]s" to its namespace`, prefix)
		}
	})
	return err
}

// undeclared reports each use of a prefix that is not in scope, which counts the declarations of each.
func (e *element) undeclared(scope map[string]int, report func(prefix string)) {
	declare := func(count int) {
		for _, a := range e.attributes {
			if a.Name.Space == "xmlns" {
				scope[a.Name.Local] += count
			}
		}
	}
	declare(1)
	for _, a := range append([]xml.Attr{{Name: e.name}}, e.attributes...) {
		if scope[a.Name.Space] == 0 {
			report(a.Name.Space)
		}
	}
	for _, child := range e.children {
		child.undeclared(scope, report)
	}
	declare(-1)
}
