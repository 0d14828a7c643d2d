package flows

import (
	"fmt"
	"strings"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/schema"
)

// Text finds the {{ }} first and fills `${…}` in afterwards, so that what is
// filled in is never an expression.
func (l *nodeLoad) Text(setting schema.Text, guard expression.Guard) *expression.Text {
	v := setting.Value
	if v == nil || v.Kind != schema.String {
		return nil
	}
	if l.namesConstant(v) {
		l.problem(v.At, fmt.Sprintf("this is plain text, so it does not stand for the value of `%s`", v.Text), fmt.Sprintf(`write "{{ %s }}"; for the text itself, '{{ "%[1]s" }}'`, v.Text))
		return nil
	}
	text, problems, ok := &expression.Text{Guard: guard}, len(l.problems), true
	for from := 0; from < len(v.Text) && ok; {
		open := len(v.Text)
		if found := strings.Index(v.Text[from:], "{{"); found >= 0 {
			open = from + found
		}
		literal, known := l.fillPart(v, from, open, schema.FormText)
		if l.addLiteral(text, literal); !known {
			l.unsetAt[v.At] = true
		}
		if open == len(v.Text) {
			break
		}
		end := closingBraces(v.Text, open+2)
		if end < 0 {
			l.problem(l.within(v, open), "this {{ is never closed", `add }}; for literal braces, write {{ "{{" }}`)
			return nil
		}
		ok, from = l.addComputed(text, v, open+2, end), end+2
	}
	if !ok || len(l.problems) > problems {
		return nil
	}
	if len(text.Parts) == 0 {
		text.Parts = []expression.Part{{}}
	}
	return text
}

// namesConstant spots a var or a parameter whose braces were forgotten, which would make a queue of that name.
func (l *nodeLoad) namesConstant(v *schema.Value) bool {
	root, name, _ := strings.Cut(v.Text, ".")
	if s := scopeOf(v); root == "params" && s != nil {
		_, found := s.data[name]
		return found
	}
	if root != "vars" {
		return false
	}
	l.need(needsVar, name)
	return l.file.vars[name] != nil
}

func (l *nodeLoad) addLiteral(text *expression.Text, literal string) {
	l.meaning = fmt.Appendf(l.meaning, "%q", literal)
	if last := len(text.Parts) - 1; last >= 0 && text.Parts[last].Program == nil {
		text.Parts[last].Literal += literal
	} else if literal != "" {
		text.Parts = append(text.Parts, expression.Part{Literal: literal})
	}
}

// addComputed puts in at once what is the same for every message, so that a name
// made from vars and parameters is fixed.
func (l *nodeLoad) addComputed(text *expression.Text, v *schema.Value, from, to int) bool {
	part := expression.Part{Literal: strings.TrimSpace(v.Text[from:to])}
	if part.Literal == "" {
		l.problem(l.within(v, from-2), "there is no expression in these braces", "for example, {{ body.id }}")
		return false
	}
	if part.Program = l.compile(v, from, to); part.Program == nil {
		return false
	}
	if _, fixed := part.Program.Fixed(); !fixed {
		text.Parts = append(text.Parts, part)
		return true
	}
	alone := &expression.Text{Parts: []expression.Part{part}, Guard: text.Guard}
	if l.unsetAt[v.At] {
		alone.Guard = nil
	}
	literal, err := new(expression.Run).Render(alone, &message.Message{})
	if err != nil {
		l.problem(l.within(v, from), err.Error(), "a value put in stays one value; write the rest as literal text")
	}
	l.addLiteral(text, literal)
	return err == nil
}

// closingBraces finds the }} that ends an expression, past its strings and objects.
func closingBraces(text string, from int) int {
	depth, quote := 0, byte(0)
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], "}}"):
			return i
		}
	}
	return -1
}
