package expression

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"

	"flowbridge/internal/body"
)

// A lowering builds the tree that is run from the tree that was written. It
// leaves the written one whole, since errors quote it.
type lowering struct {
	source  string
	offsets []int
	scope   Scope
	program *Program
	mistake *CompileError

	readsMessage bool
	// variables are the names that `let` has bound, and loops the functions whose
	// predicates enclose the node.
	variables []string
	loops     []string
}

func (l *lowering) offset(n ast.Node) int {
	return l.offsets[min(n.Location().From, len(l.offsets)-1)]
}

func (l *lowering) refuse(at ast.Node, text, hint string) ast.Node {
	if l.mistake == nil {
		l.mistake = mistakeAt(l.offset(at), text, hint)
	}
	return constant(nil)
}

func constant(value any) ast.Node { return &ast.ConstantNode{Value: value} }

// theRun evaluates to the *Run.
func theRun() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

// invoke calls a Go function. The VM calls a func(any) any or a func(any, any) any
// without reflection or allocation.
func invoke(function any, arguments ...ast.Node) ast.Node {
	callee := constant(function)
	callee.SetType(reflect.TypeOf(function))
	return &ast.CallNode{Callee: callee, Arguments: arguments}
}

// withRun calls a function that needs the Run and one value.
func withRun(function func(*Run, any) any, argument ast.Node) ast.Node {
	return invoke(func(run, value any) any { return function(run.(*Run), value) }, theRun(), argument)
}

// fail ends the run; the VM turns the panic into Eval's error. The text names the
// place and never a value, so that equal faults read the same.
func fail(at ast.Node, err error) {
	panic(fmt.Errorf("%s: %w", brief(at.String()), err))
}

func wrongKind(n ast.Node, value any, wanted string) error {
	return fmt.Errorf("%s is %s, not %s", brief(n.String()), KindOf(value), wanted)
}

func (l *lowering) lower(n ast.Node) ast.Node {
	switch n := n.(type) {
	case *ast.IntegerNode:
		return constant(int64(n.Value))
	case *ast.FloatNode:
		return l.fraction(n)
	case *ast.IdentifierNode, *ast.MemberNode, *ast.ChainNode:
		return l.path(n)
	case *ast.UnaryNode:
		return l.unary(n)
	case *ast.BinaryNode:
		return l.binary(n)
	case *ast.SliceNode:
		return l.slice(n)
	case *ast.BuiltinNode:
		return l.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok {
			return l.call(n, name.Value, n.Arguments)
		}
		return l.method(n)
	case *ast.PointerNode:
		return l.pointer(n)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: l.condition(n.Cond), Exp1: l.lower(n.Exp1), Exp2: l.lower(n.Exp2)}
	case *ast.VariableDeclaratorNode:
		value := l.lower(n.Value)
		l.variables = append(l.variables, n.Name)
		defer func() { l.variables = l.variables[:len(l.variables)-1] }()
		return &ast.VariableDeclaratorNode{Name: n.Name, Value: value, Expr: l.lower(n.Expr)}
	case *ast.SequenceNode:
		return &ast.SequenceNode{Nodes: l.each(n.Nodes, l.lower)}
	case *ast.ArrayNode:
		return l.list(n)
	case *ast.MapNode:
		return l.object(n)
	}
	return n
}

// list builds once, at load, a list that is written out.
func (l *lowering) list(n *ast.ArrayNode) ast.Node {
	items := []any{}
	for _, item := range n.Nodes {
		switch item := item.(type) {
		case *ast.StringNode:
			items = append(items, item.Value)
		case *ast.IntegerNode:
			items = append(items, int64(item.Value))
		default:
			return built(&ast.ArrayNode{Nodes: l.each(n.Nodes, l.lower)})
		}
	}
	return constant(items)
}

var numberStart = regexp.MustCompile(`^[\d_.]+([eE][-+]?\d+)?`)

// fraction keeps the digits that a float cannot hold.
func (l *lowering) fraction(n *ast.FloatNode) ast.Node {
	exact, err := body.ParseDecimal(strings.ReplaceAll(numberStart.FindString(l.source[l.offset(n):]), "_", ""))
	if err != nil || exact.Equal(body.DecimalOf(n.Value)) {
		return n
	}
	return constant(exact)
}

func (l *lowering) each(nodes []ast.Node, lower func(ast.Node) ast.Node) []ast.Node {
	lowered := make([]ast.Node, len(nodes))
	for i, n := range nodes {
		lowered[i] = lower(n)
	}
	return lowered
}

// built charges for a value that the node makes.
func built(n ast.Node) ast.Node { return withRun((*Run).built, n) }

// operand lowers something that an operator or function will go through. Outside
// a loop that happens once, and need not be counted.
func (l *lowering) operand(n ast.Node) ast.Node {
	if len(l.loops) == 0 {
		return l.lower(n)
	}
	return withRun((*Run).visited, l.lower(n))
}

func (l *lowering) condition(n ast.Node) ast.Node { return truthOf(n, l.lower(n)) }

func truthOf(written, lowered ast.Node) ast.Node {
	checked := invoke(func(value any) any {
		if _, ok := value.(bool); !ok {
			panic(wrongKind(written, value, kindBool))
		}
		return value
	}, lowered)
	checked.SetType(reflect.TypeFor[bool]())
	return checked
}

func (l *lowering) pointer(n *ast.PointerNode) ast.Node {
	switch {
	case n.Name == "index":
		return invoke(adopt, n)
	case n.Name == "" || n.Name == "acc" && l.loops[len(l.loops)-1] == "reduce":
		return n
	}
	return l.refuse(n, "unknown name `#"+n.Name+"`", "write # for the item, #.name for its field, #index or, in reduce, #acc")
}

func (l *lowering) unary(n *ast.UnaryNode) ast.Node {
	if n.Operator == "!" || n.Operator == "not" {
		return &ast.UnaryNode{Operator: "not", Node: l.condition(n.Node)}
	}
	sign := map[string]any{"-": int64(-1), "+": int64(1)}[n.Operator]
	return invoke(func(value any) any {
		result, err := multiply(value, sign)
		if errors.Is(err, errKinds) {
			err = wrongKind(n.Node, value, kindNumber)
		}
		if err != nil {
			fail(n, err)
		}
		return result
	}, l.lower(n.Node))
}

func (l *lowering) binary(n *ast.BinaryNode) ast.Node {
	operator := operators[n.Operator]
	switch n.Operator {
	case "and", "&&", "or", "||":
		return &ast.BinaryNode{Operator: n.Operator, Left: l.condition(n.Left), Right: l.condition(n.Right)}
	case "??":
		return &ast.BinaryNode{Operator: "??", Left: l.lower(n.Left), Right: l.lower(n.Right)}
	case "..":
		return l.apply(n, &rangeFunction, []ast.Node{n.Left, n.Right}, l.each([]ast.Node{n.Left, n.Right}, l.lower))
	case "matches":
		return l.matches(n)
	case "+":
		return built(invoke(operation(n, operator), l.operand(n.Left), l.operand(n.Right)))
	case "in":
		if len(l.loops) > 0 {
			return invoke(operation(n, operator), l.operand(n.Left), withRun((*Run).searched, l.lower(n.Right)))
		}
	}
	return invoke(operation(n, operator), l.operand(n.Left), l.operand(n.Right))
}

func operation(n *ast.BinaryNode, operate operator) func(a, b any) any {
	return func(a, b any) any {
		value, err := operate(a, b)
		if err != nil {
			fail(n, explain(n, a, b, err))
		}
		return value
	}
}

func (l *lowering) matches(n *ast.BinaryNode) ast.Node {
	pattern, written := n.Right.(*ast.StringNode)
	if !written {
		return invoke(func(values ...any) any {
			return operation(n, textTest(values[0].(*Run).matches))(values[1], values[2])
		}, theRun(), l.operand(n.Left), l.operand(n.Right))
	}
	compiled, err := regexp.Compile(pattern.Value)
	if err != nil {
		return l.refuse(n.Right, err.Error(), "")
	}
	test := textTest(func(text, _ string) (bool, error) { return compiled.MatchString(text), nil })
	return invoke(operation(n, test), l.operand(n.Left), pattern)
}

// explain says why two values do not suit an operator.
func explain(n *ast.BinaryNode, a, b any, err error) error {
	switch {
	case !errors.Is(err, errKinds):
		return err
	case a == nil:
		return errors.New(brief(n.Left.String()) + " is nil")
	case b == nil:
		return errors.New(brief(n.Right.String()) + " is nil")
	}
	if _, compares := errors.AsType[mismatch](err); compares {
		return err
	}
	hint := conversionHint(a, b)
	if n.Operator == "in" && KindOf(b) == kindText {
		hint = "; to search text, write TEXT contains PART"
	} else if n.Operator == "contains" && KindOf(a) == kindList {
		hint = "; to search a list, write ITEM in LIST"
	}
	return fmt.Errorf("%s does not apply to %s and %s%s", n.Operator, KindOf(a), KindOf(b), hint)
}

func (l *lowering) slice(n *ast.SliceNode) ast.Node {
	written := []ast.Node{n.Node, n.From, n.To}
	if n.From == nil {
		written[1] = &ast.IntegerNode{}
	}
	if n.To == nil {
		written = written[:2]
	}
	function := sliceFunction
	function.nilGivesNil = n.Optional
	return l.apply(n, &function, written, l.each(written, l.lower))
}
