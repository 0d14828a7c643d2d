package flows

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"flowbridge/internal/expression"
	"flowbridge/schema"
)

// A compiled expression remembers where it stands: at an offset into a value.
type compiled struct {
	*expression.Program
	source string
	value  *schema.Value
	offset int
}

var (
	environmentInExpression = regexp.MustCompile(`\$\{[A-Za-z_][^}]*\}`)
	textInExpression        = regexp.MustCompile(`\{\{\s*(params|vars|body|headers|properties)\b`)
	constantUse             = regexp.MustCompile(`\b(vars|params)\b(?:\.([\pL\pN_]+))?`)
)

func (l *nodeLoad) Expression(setting schema.Expression) *expression.Program {
	switch v := setting.Value; {
	case v == nil || v.Unknown():
		return nil
	case v.Blank() || v.Kind == schema.String && strings.TrimSpace(v.Text) == "":
		l.problem(v.At, "an expression is missing here", `write null for no value, or '""' for empty text`)
		return nil
	case v.Kind != schema.String:
		return expression.Constant(v.Data())
	default:
		return l.compile(v, 0, len(v.Text))
	}
}

func (l *nodeLoad) compile(v *schema.Value, from, to int) *expression.Program {
	source := v.Text[from:to]
	if found := environmentInExpression.FindStringIndex(source); found != nil {
		l.problem(l.within(v, from+found[0]), "`${…}` is not filled into expressions", "put it in `vars`, and read it as vars.NAME")
		return nil
	}
	if found := textInExpression.FindStringIndex(source); found != nil {
		l.problem(l.within(v, from+found[0]), "this is an expression already, so it takes no {{ }}", `leave the braces out; join text with +, as in '"id-" + body.id'`)
		return nil
	}
	scope := expression.Scope{Vars: l.file.varData, Namespaces: l.settings.Namespaces}
	if s := scopeOf(v); s != nil {
		scope.Params = s.data
	}
	unset := l.noteConstants(v, source)
	// Vars and namespaces are those of the flow, and a trial has none.
	borrowed := l.trial && (strings.Contains(source, "vars") || strings.Contains(source, "xpath"))
	if unset || borrowed {
		l.unsetAt[v.At] = true
	}
	if strings.Contains(source, "xpath") {
		l.Namespaces()
	}
	program, err := expression.Compile(source, scope)
	if err == nil {
		l.node.programs = append(l.node.programs, compiled{program, source, v, from})
		return program
	}
	mistake, ok := errors.AsType[*expression.CompileError](err)
	if !ok {
		mistake = &expression.CompileError{Message: err.Error()}
	}
	if borrowed || unset && mistake.Computed {
		return expression.Constant(source) // the fault may lie in what stands in for the unknown value
	}
	if l.cutByComment(v) {
		mistake.Hint = "YAML reads ` #` as the start of a comment; put the whole expression in quotes"
	}
	l.problem(l.within(v, from+mistake.Offset), mistake.Message, mistake.Hint)
	return nil
}

var commentInExpression = regexp.MustCompile(`^ +#.*[)}]`)

func (l *nodeLoad) cutByComment(v *schema.Value) bool {
	end, lines := l.within(v, len(v.Text)), l.pass.lines(v.At.File)
	if end.Line < 1 || end.Line > len(lines) || strings.Count(v.Text, "(") == strings.Count(v.Text, ")") {
		return false
	}
	return commentInExpression.MatchString(lines[end.Line-1][byteOffset(lines[end.Line-1], end.Column):])
}

// noteConstants adds to the node's meaning the vars and params that an expression
// names, and tells whether one of those is unset.
func (l *nodeLoad) noteConstants(v *schema.Value, source string) (unset bool) {
	if !strings.Contains(source, "vars") && !strings.Contains(source, "params") {
		return false
	}
	for _, match := range constantUse.FindAllStringSubmatch(source, -1) {
		names := match[2:]
		if s := scopeOf(v); match[1] == "params" && s != nil {
			used, _ := s.filled.Find(names...)
			l.meaning, unset = used.AppendJSON(l.meaning), unset || used.Unknown()
		} else if match[1] == "vars" {
			if l.need(needsVar, names[0]); names[0] == "" {
				names = slices.Sorted(maps.Keys(l.file.vars))
			}
			for _, name := range names {
				l.meaning = append(append(l.meaning, name...), l.pass.digestOf(l.file.vars[name])...)
				unset = unset || l.file.unsetVars[name]
			}
		}
	}
	return unset
}

// digestOf spares a large table from being hashed for each flow that reads it.
func (p *pass) digestOf(v *schema.Value) string {
	if v != nil && p.digests[v] == "" {
		p.digests[v] = digest(v.AppendJSON(nil))
	}
	return p.digests[v]
}
