// Package expression compiles and runs the expr expressions of flows.
//
// expr parses them and its VM runs them. In between, lower.go replaces each name,
// operator and call with a checked function of this package, because expr's own
// wrap on overflow, find "5" unequal to 5, and would need the whole body decoded.
package expression

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// A Scope is what an expression sees besides the message. Its values are of the
// types that a message holds, and are shared by all the expressions that read them.
type Scope struct {
	Vars       map[string]any
	Params     map[string]any
	Namespaces map[string]string
}

// A Program is a compiled expression. Any number of goroutines may run it.
type Program struct {
	// code is nil if the result is always the constant.
	code     *vm.Program
	constant any
	// unordered is the constant as Eval gives it.
	unordered any
	varies    bool
	reads     []BodyRead
	// onlyPath is set if the expression is nothing but a path in the body, with or without a default.
	onlyPath *body.Path
}

// Item stands for an element of a list in a path.
const Item = "[]"

// A BodyRead is a fixed path below `body` that an expression reads.
type BodyRead struct {
	Path []string
	// Offsets holds the byte of the source at which each step is written.
	Offsets []int
}

// A CompileError says what is wrong, and at which byte of the source.
type CompileError struct {
	Offset  int
	Message string
	Hint    string
	// Computed says that the source is sound, and fails on the vars and params that it was given.
	Computed bool
}

func mistakeAt(offset int, text, hint string) *CompileError {
	return &CompileError{Offset: offset, Message: text, Hint: hint}
}

func (e *CompileError) Error() string { return e.Message }

// Compile checks an expression. Its error is a *CompileError.
func Compile(source string, scope Scope) (*Program, error) {
	tree, offsets, mistake := parse(source)
	if mistake != nil {
		return nil, mistake
	}
	p := &Program{}
	l := lowering{source: source, offsets: offsets, scope: scope, program: p}
	lowered := &parser.Tree{Node: l.lower(tree.Node), Source: tree.Source}
	if l.mistake != nil {
		return nil, l.mistake
	}
	first := tree.Node
	if choice, ok := first.(*ast.BinaryNode); ok && choice.Operator == "??" {
		first = choice.Left
	}
	if path, ok := l.bodyPath(first); ok {
		p.onlyPath = &path
	}
	var err error
	if p.code, err = compiler.Compile(lowered, &conf.Config{ShortCircuit: true}); err != nil {
		return nil, &CompileError{Message: firstLine(err.Error())}
	}
	if l.readsMessage || p.varies {
		return p, nil
	}
	// What fails now would fail for every message.
	value, err := new(Run).EvalOrdered(p, nil)
	if err != nil {
		return nil, &CompileError{Message: err.Error(), Computed: true}
	}
	return Constant(value), nil
}

// Constant returns a program that always gives value.
func Constant(value any) *Program {
	value = adopt(value)
	return &Program{constant: value, unordered: message.Unordered(value)}
}

// Fixed returns the result if it is the same for every message.
func (p *Program) Fixed() (any, bool) { return p.unordered, p.code == nil }

// Varies tells whether one message may give two results, through now() or uuid().
func (p *Program) Varies() bool { return p.varies }

// BodyReads lists the fixed paths that the expression reads in the body.
func (p *Program) BodyReads() []BodyRead { return slices.Clone(p.reads) }

// BodyPath returns the path in the body whose value, unless that is nil, is the result.
func (p *Program) BodyPath() (body.Path, bool) {
	if p.onlyPath == nil {
		return nil, false
	}
	return *p.onlyPath, true
}

// A Run is one goroutine's working state. The zero Run is ready for use.
type Run struct {
	// Now and NewID, if set, replace the clock and uuid().
	Now   func() time.Time
	NewID func() string
	// Log takes the lines of log steps. Nil discards them.
	Log *slog.Logger
	// Body remembers the last body that was checked, so it pays to take one
	// message through all its steps before the next.
	Body body.Reader

	machine vm.VM
	message *message.Message
	work    int
	// argument spares a call with one argument the making of a list.
	argument [1]any
	// kept holds what a loop has read from the message, so that it is read once.
	kept map[*reading]any
	// patterns holds the regular expressions that were computed.
	patterns map[string]*regexp.Regexp
}

// Eval gives one of the types that a message.Property holds.
func (r *Run) Eval(p *Program, m *message.Message) (any, error) {
	if p.code == nil {
		return p.unordered, nil
	}
	value, err := r.EvalOrdered(p, m)
	return message.Unordered(value), err
}

// EvalOrdered is Eval for a result that will be written as text: an object may be a message.Ordered.
func (r *Run) EvalOrdered(p *Program, m *message.Message) (any, error) {
	if p.code == nil {
		return p.constant, nil
	}
	r.message, r.work, r.machine.MemoryBudget = m, 0, maxWork
	value, err := r.machine.Run(p.code, r)
	if r.message, r.argument[0] = nil, nil; len(r.kept) > 0 {
		clear(r.kept)
	}
	if err != nil {
		if failure, ok := errors.AsType[*file.Error](err); ok {
			err = errors.New(firstLine(failure.Message))
		}
		return nil, err
	}
	if err := checkResult(value); err != nil {
		return nil, err
	}
	return value, nil
}

// EvalVerbatim is EvalOrdered, except that a value which is only copied out of a JSON
// body comes as a json.RawMessage, with its key order, digits and escapes.
func (r *Run) EvalVerbatim(p *Program, m *message.Message) (any, error) {
	if p.onlyPath != nil {
		if raw := r.Body.Raw(m, *p.onlyPath); raw != nil && raw[0] != 'n' {
			return raw, nil
		}
	}
	return r.EvalOrdered(p, m)
}

// Test runs a condition. A result other than true or false is an error.
func (r *Run) Test(p *Program, m *message.Message) (bool, error) {
	value, err := r.EvalOrdered(p, m)
	if err != nil {
		return false, err
	}
	return Truth(value)
}

// Truth refuses anything but true or false as the result of a condition.
func Truth(value any) (bool, error) {
	holds, ok := value.(bool)
	if !ok {
		return false, fmt.Errorf("the condition gave %s, not true or false", KindOf(value))
	}
	return holds, nil
}
