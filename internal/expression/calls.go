package expression

import (
	"errors"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"flowbridge/internal/body"
	"flowbridge/schema"
)

// A Function is a row of the table in functions.go.
type Function struct {
	// Signature also drives the checks on a call. A parameter is a kind, or
	// `name: kind`; `?` makes it optional and `...` repeats it.
	Signature string
	Doc       string
	// Example gives Result, written as JSON.
	Example, Result string

	// run is nil for a function that is taken from expr as it is.
	run implementation
	// nilGivesNil spares a nil first argument the check of its kind.
	nilGivesNil bool
}

// An implementation gets arguments of the kinds that the signature names: a
// string for text, an int64 for an integer.
type implementation func(r *Run, arguments []any) (any, error)

// Name is what a call starts with.
func (f *Function) Name() string {
	name, _, _ := strings.Cut(f.Signature, "(")
	return name
}

// Functions lists every function that expressions may call, grouped by subject.
func Functions() []Function { return slices.Clone(functions) }

var functionNamed = func() map[string]*Function {
	named := map[string]*Function{}
	for i := range functions {
		named[functions[i].Name()] = &functions[i]
	}
	return named
}()

// kinds gives the kind of each of count arguments, or false if that is too few or too many.
func (f *Function) kinds(count int) (kinds []string, ok bool) {
	_, list, _ := strings.Cut(strings.TrimSuffix(f.Signature, ")"), "(")
	for parameter := range strings.SplitSeq(list, ", ") {
		kind := strings.TrimRight(parameter[strings.LastIndex(parameter, " ")+1:], "?.")
		if len(kinds) == count || parameter == "" {
			return kinds, len(kinds) == count && (parameter == "" || strings.Contains(parameter, "?"))
		}
		kinds = append(kinds, kind)
		for strings.HasSuffix(parameter, "...") && len(kinds) < count {
			kinds = append(kinds, kind)
		}
	}
	return kinds, len(kinds) == count
}

func (l *lowering) call(n ast.Node, name string, written []ast.Node) ast.Node {
	f := functionNamed[name]
	if f == nil {
		hint := "the reference lists the functions"
		if closest := schema.Closest(name, sortedKeys(functionNamed)); closest != "" {
			hint = "did you mean `" + closest + "`?"
		}
		return l.refuse(n, "unknown function `"+name+"`", hint)
	}
	if _, ok := f.kinds(len(written)); !ok {
		return l.refuse(n, "wrong number of arguments for `"+name+"`", "write "+f.Signature)
	}
	switch name {
	case "now", "uuid":
		l.program.varies = true
	case "date":
		if len(written) > 1 {
			l.checkLayout(written[1])
		}
	case "xpath", "xpathAll":
		return l.xpath(n, f, written[0])
	case "len":
		return l.length(n, f, written[0])
	case "first", "last", "get", "type":
		return l.apply(n, f, written, l.each(written, l.lower)) // these go through nothing
	}
	if id, ok := builtin.Index[name]; ok && builtin.Builtins[id].Predicate {
		return l.loop(n, f, written)
	}
	return l.apply(n, f, written, l.each(written, l.operand))
}

// apply checks the arguments' kinds, runs the function, and charges for its result.
func (l *lowering) apply(n ast.Node, f *Function, written, lowered []ast.Node) ast.Node {
	kinds, _ := f.kinds(len(lowered))
	run := f.run
	if run == nil {
		run = fromExpr(f.Name(), "")
	}
	call := func(r *Run, arguments []any) any {
		if f.nilGivesNil && arguments[0] == nil {
			return nil
		}
		for i, kind := range kinds {
			var wanted string
			if arguments[i], wanted = r.conform(arguments[i], kind, written[i]); wanted != "" {
				fail(n, wrongKind(written[i], arguments[i], wanted))
			}
		}
		result, err := run(r, arguments)
		if err != nil {
			fail(n, err)
		}
		return r.built(result)
	}
	if len(lowered) == 1 {
		return withRun(func(r *Run, value any) any {
			r.argument[0] = value
			return call(r, r.argument[:])
		}, lowered[0])
	}
	return invoke(func(values ...any) any { return call(values[0].(*Run), values[1:]) }, append([]ast.Node{theRun()}, lowered...)...)
}

// conform gives a value as the kind, or as it was, with what was wanted.
func (r *Run) conform(value any, kind string, written ast.Node) (_ any, wanted string) {
	switch kind {
	case "value":
		return value, ""
	case "text":
		if _, isString := value.(string); isString {
			return value, ""
		}
		if text, ok := asText(value); ok {
			return text, ""
		}
		wanted = kindText
	case "integer":
		if n, ok := asInteger(value); ok {
			return n, ""
		}
		return value, "an integer"
	case "list":
		if _, isList := value.([]any); !isList && r.readsXML(written) {
			return AsList(value), ""
		}
		wanted = kindList
	case "number":
		wanted = kindNumber
	case "object":
		if object, ok := AsObject(value); ok {
			return object, ""
		}
		wanted = kindObject
	case "zone":
		wanted = kindZone
	}
	if wanted == KindOf(value) {
		wanted = ""
	}
	return value, wanted
}

// readsXML tells whether the node is a path in an XML body, where an element that
// may repeat is no list when it occurs once or never.
func (r *Run) readsXML(n ast.Node) bool {
	start, links := chain(n)
	_, inLoop := start.(*ast.PointerNode)
	return (inLoop || isName(start, "body")) && len(links) > 0 && r.message != nil && body.IsXML(r.message)
}

// AsList gives a list as it is, nil as an empty list, and anything else as a list of one.
func AsList(value any) []any {
	switch v := value.(type) {
	case []any:
		return v
	case nil:
		return []any{}
	}
	return []any{value}
}

// length lowers len, which decodes no list in the body only to count it.
func (l *lowering) length(n ast.Node, f *Function, written ast.Node) ast.Node {
	general := l.apply(n, f, []ast.Node{written}, []ast.Node{l.counted(written)})
	path, isPath := l.bodyPath(written)
	if !isPath {
		return general
	}
	return &ast.BinaryNode{Operator: "??", Right: general, Left: l.read(func(r *Run) any {
		if length, isList := r.Body.Length(r.message, path); isList {
			return int64(length)
		}
		return nil
	})}
}

// counted makes len count an XML element that occurs once, and not its fields.
func (l *lowering) counted(n ast.Node) ast.Node {
	return withRun(func(r *Run, value any) any {
		if text, isText := value.(string); isText {
			r.visited(text)
		} else if r.readsXML(n) {
			return AsList(value)
		}
		return value
	}, l.lower(n))
}

// loop lowers a function that takes a predicate. The VM runs the loop.
func (l *lowering) loop(n ast.Node, f *Function, written []ast.Node) ast.Node {
	name := f.Name()
	list := withRun(func(r *Run, value any) any {
		value, wanted := r.conform(value, "list", written[0])
		if wanted != "" {
			fail(n, wrongKind(written[0], value, wanted))
		}
		return value
	}, l.lower(written[0]))
	var each ast.Node = &ast.PointerNode{}
	if len(written) > 1 {
		predicate, ok := written[1].(*ast.PredicateNode)
		if !ok {
			return l.refuse(n, "wrong arguments for `"+name+"`", "write "+f.Signature)
		}
		each = predicate.Node
	}
	l.loops = append(l.loops, name)
	turn := withRun((*Run).turn, l.lower(each))
	l.loops = l.loops[:len(l.loops)-1]
	if strings.Contains(f.Signature, "condition") {
		turn = truthOf(each, turn)
	}
	rest := l.each(written[min(len(written), 2):], l.lower)
	if f.run == nil {
		result := ast.Node(&ast.BuiltinNode{Name: name, Arguments: append([]ast.Node{list, &ast.PredicateNode{Node: turn}}, rest...)})
		if name == "count" || strings.HasSuffix(name, "Index") {
			result = invoke(adopt, result)
		}
		return built(result)
	}
	// The function gets each item paired with its value, and a nil for the predicate.
	pair := &ast.PredicateNode{Node: &ast.ArrayNode{Nodes: []ast.Node{&ast.PointerNode{}, turn}}}
	lowered := []ast.Node{&ast.BuiltinNode{Name: "map", Arguments: []ast.Node{list, pair}}, constant(nil)}
	return l.apply(n, f, written, append(lowered, rest...)[:len(written)])
}

func (l *lowering) xpath(n ast.Node, f *Function, written ast.Node) ast.Node {
	source, ok := written.(*ast.StringNode)
	if !ok {
		return l.refuse(n, "the query of `"+f.Name()+"` must be written out in quotes", "so that no value can change its meaning; pick from xpathAll() with filter() instead")
	}
	query, err := body.CompileQuery(source.Value, l.scope.Namespaces)
	if err != nil {
		return l.refuse(source, "bad XPath: "+err.Error(), "prefixes come from the flow's `namespaces`")
	}
	all := f.Name() == "xpathAll"
	return l.read(func(r *Run) any {
		found, err := r.Body.Select(r.message, query, map[bool]int{true: maxWork, false: 1}[all], r.spend)
		switch {
		case err != nil:
			fail(n, err)
		case all:
			return found
		case len(found) > 0:
			return found[0]
		}
		return nil
	})
}

// fromExpr runs one of expr's own functions. Its errors may quote a value, so
// failure, if given, takes their place.
func fromExpr(name, failure string) implementation {
	f := builtin.Builtins[builtin.Index[name]]
	return func(r *Run, arguments []any) (result any, err error) {
		switch {
		case f.Fast != nil:
			result = f.Fast(arguments[0])
		case f.Safe != nil:
			result, _, err = f.Safe(uint(maxWork-r.work)/valueWork*4, arguments...)
		default:
			result, err = f.Func(arguments...)
		}
		switch {
		case err == nil:
			return adopt(result), nil
		case failure != "":
			return nil, errors.New(failure)
		case strings.Contains(err.Error(), "budget"):
			return nil, errTooMuchWork
		}
		return nil, err
	}
}
