package expression

import (
	"errors"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
	"flowbridge/schema"
)

var (
	allNames    = []string{"body", "headers", "properties", "vendor", "text", "bytes", "vars", "params", "error", "true", "false", "null", "nil"}
	errorFields = []string{"node", "message", "attempts", "source"}
)

// A link is one `.name` or `[key]` of a path.
type link struct {
	*ast.MemberNode
	// lenient holds from the first `?.` on.
	lenient bool
}

// chain splits a.b[c].d into a and the links that follow it.
func chain(n ast.Node) (ast.Node, []link) {
	switch n := n.(type) {
	case *ast.ChainNode:
		return chain(n.Node)
	case *ast.MemberNode:
		start, links := chain(n.Node)
		return start, append(links, link{n, n.Optional || len(links) > 0 && links[len(links)-1].lenient})
	}
	return n, nil
}

func isName(n ast.Node, name string) bool {
	identifier, ok := n.(*ast.IdentifierNode)
	return ok && identifier.Value == name
}

// fixedPath gives the leading links that are known at load.
func fixedPath(links []link) (path body.Path) {
	for _, link := range links {
		switch key := link.Property.(type) {
		case *ast.StringNode:
			path = append(path, body.Step{Name: key.Value})
		case *ast.IntegerNode:
			path = append(path, body.Step{Item: true, Index: key.Value})
		default:
			return path
		}
	}
	return path
}

// bodyPath tells whether the node is nothing but a fixed path in the body.
func (l *lowering) bodyPath(n ast.Node) (body.Path, bool) {
	name, links := chain(n)
	path := fixedPath(links)
	return path, isName(name, "body") && len(path) == len(links) && !slices.Contains(l.variables, "body")
}

// follow takes one link from a value.
func (k link) follow(value, key any) any {
	result, err := member(value, key)
	if err == nil || k.lenient && (value == nil || errors.Is(err, errNoItem)) {
		return result
	}
	if errors.Is(err, errKinds) {
		err = wrongKind(k.Node, value, map[bool]string{true: kindList, false: kindObject}[KindOf(key) == kindNumber])
	}
	if value == nil {
		err = errors.New(brief(k.Node.String()) + " is nil; write ?. where a field may be missing")
	}
	fail(k.MemberNode, err)
	return nil
}

func (l *lowering) path(n ast.Node) ast.Node {
	start, links := chain(n)
	var value ast.Node
	if name, ok := start.(*ast.IdentifierNode); !ok {
		value = l.lower(start)
	} else if value = name; !slices.Contains(l.variables, name.Value) {
		value, links = l.name(name, links)
	}
	for _, link := range links {
		value = invoke(func(value, key any) any { return link.follow(value, key) }, value, l.lower(link.Property))
	}
	return value
}

// name lowers a name with as many links as it can resolve at load, and returns the rest.
func (l *lowering) name(n *ast.IdentifierNode, links []link) (ast.Node, []link) {
	var field *ast.StringNode
	if len(links) > 0 {
		field, _ = links[0].Property.(*ast.StringNode)
	}
	switch n.Value {
	case "null":
		return constant(nil), links
	case "body":
		return l.body(links)
	case "text":
		return l.read(func(r *Run) any { return string(payload(r.message)) }), links
	case "bytes":
		return l.read(func(r *Run) any { return payload(r.message) }), links
	case "vars":
		return l.constants(n, l.scope.Vars, field, links)
	case "params":
		return l.constants(n, l.scope.Params, field, links)
	case "headers":
		if field == nil {
			return l.read(allHeaders), links
		}
		header := message.HeaderNamed(field.Value)
		if header == nil {
			return l.refuse(field, "unknown header `"+field.Value+"`", HeaderHint(field.Value)), nil
		}
		return l.read(func(r *Run) any { return header.Get(r.message) }), links[1:]
	case "properties":
		return l.properties(func(m *message.Message) message.Properties { return m.Properties }, field, links)
	case "vendor":
		return l.properties(func(m *message.Message) message.Properties { return m.Vendor }, field, links)
	case "error":
		if field != nil && !slices.Contains(errorFields, field.Value) {
			return l.refuse(field, "`error` has no field `"+field.Value+"`", schema.Suggest(field.Value, errorFields)), nil
		}
		for i := range links {
			links[i].lenient = true
		}
		return l.read(failure), links
	}
	return l.unknownName(n), nil
}

func (l *lowering) unknownName(n *ast.IdentifierNode) ast.Node {
	hint := quoteHint(l.source, n.Value)
	if functionNamed[n.Value] != nil {
		return l.refuse(n, "`"+n.Value+"` is a function, and is not called", hint+"; to call it, "+functionNamed[n.Value].Signature)
	}
	before := l.source[:l.offset(n)]
	if closest := schema.Closest(n.Value, slices.Concat(allNames, l.variables)); closest != "" {
		hint = "did you mean `" + closest + "`? Or, " + hint
	} else if _, ok := l.scope.Vars[n.Value]; ok {
		hint = "did you mean `vars." + n.Value + "`? Or, " + hint
	} else if _, ok := l.scope.Params[n.Value]; ok {
		hint = "did you mean `params." + n.Value + "`? Or, " + hint
	} else if hyphenated := hyphenatedName.FindStringSubmatch(before); hyphenated != nil {
		hint = `a name with a hyphen goes in brackets: ["` + hyphenated[1] + n.Value + `"]`
	} else {
		hint += "; for a field, body." + n.Value
	}
	return l.refuse(n, "unknown name `"+n.Value+"`", hint)
}

// HeaderHint says what to try in place of a name that is no header's.
func HeaderHint(name string) string {
	names := make([]string, len(message.AllHeaders))
	for i := range names {
		names[i] = message.AllHeaders[i].Name
	}
	if schema.Closest(name, names) != "" {
		return schema.Suggest(name, names)
	}
	return "headers are a fixed set; the application's own values are in `properties`"
}

func (l *lowering) constants(n *ast.IdentifierNode, values map[string]any, field *ast.StringNode, links []link) (ast.Node, []link) {
	if field == nil {
		return constant(values), links
	}
	value, ok := values[field.Value]
	if !ok && !links[0].lenient {
		hint := schema.Suggest(field.Value, slices.Sorted(maps.Keys(values)))
		if len(values) == 0 {
			hint = "no " + n.Value + " are defined here"
		}
		return l.refuse(field, "`"+n.Value+"` has no `"+field.Value+"`", hint), nil
	}
	return constant(value), links[1:]
}

func (l *lowering) properties(of func(*message.Message) message.Properties, field *ast.StringNode, links []link) (ast.Node, []link) {
	if field != nil {
		return l.read(func(r *Run) any {
			value, _ := of(r.message).Get(field.Value)
			return value
		}), links[1:]
	}
	return l.read(func(r *Run) any {
		return message.NewOrdered(slices.Clone(of(r.message)))
	}), links
}

// body reads a fixed path straight from the raw bytes.
func (l *lowering) body(links []link) (ast.Node, []link) {
	path := fixedPath(links)
	keys, read := make([]any, len(path)), BodyRead{}
	for i, step := range path {
		if keys[i] = step.Name; step.Item {
			keys[i], step.Name = int64(step.Index), Item
		}
		read.Path, read.Offsets = append(read.Path, step.Name), append(read.Offsets, l.offset(links[i].Property))
	}
	l.program.reads = append(l.program.reads, read)
	return l.read(func(r *Run) any {
		value, taken, err := r.Body.DescendOrdered(r.message, path)
		if err != nil {
			panic(err)
		}
		for ; taken < len(path); taken++ {
			value = links[taken].follow(value, keys[taken])
		}
		return value
	}), links[len(path):]
}

// A reading takes something from the message.
type reading func(*Run) any

func (l *lowering) read(from reading) ast.Node {
	l.readsMessage = true
	if len(l.loops) == 0 {
		return invoke(func(run any) any { return from(run.(*Run)) }, theRun())
	}
	return invoke(func(run any) any {
		r := run.(*Run)
		value, ok := r.kept[&from]
		if !ok {
			if value = from(r); r.kept == nil {
				r.kept = map[*reading]any{}
			}
			r.kept[&from] = value
		}
		return value
	}, theRun())
}

func payload(m *message.Message) []byte {
	content, err := m.Payload()
	if err != nil {
		panic(err)
	}
	return content
}

func allHeaders(r *Run) any {
	all := map[string]any{}
	for _, header := range message.AllHeaders {
		if value := header.Get(r.message); value != nil {
			all[header.Name] = value
		}
	}
	return all
}

func failure(r *Run) any {
	f := r.message.Failure
	if f == nil {
		return nil
	}
	return message.NewOrdered(message.Properties{
		{Name: "node", Value: f.Node}, {Name: "message", Value: f.Message},
		{Name: "attempts", Value: int64(f.Attempts)}, {Name: "source", Value: f.Source},
	})
}
