package expression

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // time zones must not depend on the host

	"github.com/expr-lang/expr/ast"

	"flowbridge/schema"
)

// errLayout stands against the layouts of Java and C, which Go would print as they are.
var (
	errLayout     = errors.New("the layout is not a Go layout, such as 2006-01-02 15:04:05")
	foreignLayout = regexp.MustCompile(`yy|YY|dd|DD|HH|MM\b|\bmm|\bss\b|%[A-Za-z]`)
)

// checkLayout refuses at load a layout that is written out.
func (l *lowering) checkLayout(n ast.Node) {
	if layout, ok := n.(*ast.StringNode); ok && foreignLayout.MatchString(layout.Value) {
		l.refuse(n, errLayout.Error(), "write 2006 for the year, 01 the month, 02 the day, 15 the hour, 04 the minute, 05 the second, .000 milliseconds and Z07:00 the zone")
	}
}

var exprDate = fromExpr("date", "the text is not a date in that layout and zone")

// parseDate refuses a zone's abbreviation that Go does not know, and would take for UTC.
func parseDate(r *Run, arguments []any) (any, error) {
	result, err := exprDate(r, arguments)
	if err != nil {
		return nil, err
	}
	at := result.(time.Time)
	name, offset := at.Zone()
	if unknown := at.Location().String() == name && offset == 0; unknown && !strings.Contains(" UTC GMT ", name) {
		return nil, errors.New(`the text names its zone by an abbreviation; give date() the layout and a zone such as "America/New_York"`)
	}
	return at, nil
}

// The methods of Go's times and durations that expressions may call.
var methods = strings.Fields(`Format Unix UnixMilli UnixMicro UnixNano UTC In Add AddDate Sub Before After Equal Truncate
	Round Year Month Day YearDay Weekday Hour Minute Second Nanosecond String Hours Minutes Seconds Milliseconds`)

func (l *lowering) method(n *ast.CallNode) ast.Node {
	callee := n.Callee.(*ast.MemberNode)
	name := callee.Property.(*ast.StringNode).Value
	if f := functionNamed[name]; f != nil {
		return l.refuse(n, "`"+name+"` is a function, not a method", "write "+f.Signature)
	}
	if !slices.Contains(methods, name) {
		return l.refuse(n, "unknown method `"+name+"`", cmp.Or(schema.Suggest(name, methods), "only times and durations have methods; use a function, as in upper(body.name)"))
	}
	if name == "Format" && len(n.Arguments) > 0 {
		l.checkLayout(n.Arguments[0])
	}
	written := append([]ast.Node{callee.Node}, n.Arguments...)
	f := &Function{Signature: "method(value...)", nilGivesNil: callee.Optional, run: func(_ *Run, arguments []any) (any, error) {
		return callMethod(name, arguments[0], arguments[1:])
	}}
	return l.apply(n, f, written, l.each(written, l.operand))
}

func callMethod(name string, receiver any, arguments []any) (any, error) {
	var method reflect.Value
	switch receiver.(type) {
	case time.Time, time.Duration:
		method = reflect.ValueOf(receiver).MethodByName(name)
	}
	if !method.IsValid() {
		return nil, fmt.Errorf("%s has no method %s", KindOf(receiver), name)
	}
	errArguments := fmt.Errorf("wrong arguments for %s", name)
	if method.Type().NumIn() != len(arguments) {
		return nil, errArguments
	}
	in := make([]reflect.Value, len(arguments))
	for i, argument := range arguments {
		if n, ok := asInteger(argument); ok {
			argument = int(n)
		}
		if in[i] = reflect.ValueOf(argument); reflect.TypeOf(argument) != method.Type().In(i) {
			return nil, errArguments
		}
	}
	return adopt(method.Call(in)[0].Interface()), checkMethod(name, receiver, arguments)
}

// checkMethod refuses what Go's methods would get wrong without an error.
func checkMethod(name string, receiver any, arguments []any) (err error) {
	at, _ := receiver.(time.Time)
	switch name {
	case "Sub":
		_, err = subtract(at, arguments[0])
	case "UnixNano":
		if at.Before(time.Unix(0, math.MinInt64)) || at.After(time.Unix(0, math.MaxInt64)) {
			err = errOverflow
		}
	case "Format":
		if foreignLayout.MatchString(arguments[0].(string)) {
			err = errLayout
		}
	}
	return err
}
