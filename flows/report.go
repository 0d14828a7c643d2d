package flows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"flowbridge/schema"
)

// maxProblems keeps a file that is no flow file at all from burying the others.
const maxProblems = 1000

// A report gathers what is found while one file is read, or its flows are built.
type report struct {
	pass *pass
	// scope is the use of a template that is being looked at, if any.
	scope    *scope
	problems []Problem
	seen     map[schema.Mistake]bool
	unset    []string
	secrets  []string
	fillings []filling
	inputs   map[string]*input
	// trial says that a template is being checked outside any flow.
	trial bool
}

func (p *pass) newReport() *report {
	return &report{pass: p, seen: map[schema.Mistake]bool{}, inputs: map[string]*input{}}
}

// learnSecrets has r hide all that another report does.
func (r *report) learnSecrets(from *report) {
	r.secrets, r.fillings = union(r.secrets, from.secrets), union(r.fillings, from.fillings)
}

func union[T comparable](known, more []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Concat(known, more), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func (r *report) problem(at schema.Position, message, hint string) {
	r.add(schema.Mistake{At: at, Message: message, Hint: hint})
}

func (r *report) add(mistakes ...schema.Mistake) {
	for _, m := range mistakes {
		if r.seen[m] || r.full() {
			continue
		}
		if r.seen[m] = true; len(r.problems) == maxProblems-1 {
			m.Message, m.Hint = fmt.Sprintf("checking stopped here, after %d problems", maxProblems), ""
		}
		r.problems = append(r.problems, r.describe(m))
	}
}

func (r *report) full() bool { return len(r.problems) >= maxProblems }

func (r *report) describe(m schema.Mistake) Problem {
	p := Problem{File: m.At.File, Line: m.At.Line, Column: m.At.Column, Message: m.Message, Hint: m.Hint}
	for s := r.scope; s != nil; s = s.parent {
		p.Uses = append(p.Uses, s.use)
	}
	return p
}

// finished sorts problems, and gives them their source lines. That comes last,
// when all the secrets that must be kept out of them are known.
func (r *report) finished(problems []Problem) []Problem {
	for i := range problems {
		p := &problems[i]
		p.Message, p.Hint = hideInMessage(p.Message, r.secrets), hideInMessage(p.Hint, nil)
		p.Message, p.Hint = printable(conceal(p.Message, r.fillings)), printable(conceal(p.Hint, r.fillings))
		if lines := r.pass.lines(p.File); p.Line > 0 && p.Line <= len(lines) {
			p.Source, p.Caret = excerpt(lines, p.Line-1, p.Column, r.secrets)
		}
	}
	slices.SortStableFunc(problems, byPlace)
	return problems
}

func byPlace(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// excerpt gives what is shown of a line, and where the column lies in that.
func excerpt(lines []string, index, column int, secrets []string) (string, int) {
	const reach, longest = 80, 64 << 10
	if len(lines[index]) > longest {
		return "", 0
	}
	line, caret := hideInLine(lines, index, byteOffset(lines[index], column), secrets)
	before, after := []rune(line[:caret]), []rune(line[caret:])
	if len(before) > reach {
		before = append([]rune("…"), before[len(before)-reach:]...)
	}
	if len(after) > reach {
		after = append(after[:reach], '…')
	}
	return printable(string(before) + string(after)), len(before) + 1
}

func byteOffset(line string, column int) int {
	for offset := range line {
		if column--; column <= 0 {
			return offset
		}
	}
	return len(line)
}

// printable keeps a file's control characters from steering the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\t' {
			return ' '
		}
		return c
	}, text)
}

// within finds where in its file a byte of a string was written. Quotes, escapes,
// indentation and folding only add to the visible characters, so it matches those in turn.
func (r *report) within(v *schema.Value, offset int) schema.Position {
	lines, offset := r.pass.lines(v.At.File), min(max(offset, 0), len(v.Text))
	wanted, pastEnd := v.Text[:offset], strings.TrimSpace(v.Text[offset:]) == ""
	if !pastEnd {
		first, _ := utf8.DecodeRuneInString(strings.TrimSpace(v.Text[offset:]))
		wanted += string(first)
	}
	wanted = strings.Join(strings.Fields(wanted), "")
	if wanted == "" || v.At.Line < 1 || v.At.Line > len(lines) {
		return v.At
	}
	at := v.At
	rest := lines[at.Line-1][byteOffset(lines[at.Line-1], at.Column):]
	switch {
	case strings.HasPrefix(rest, `"`), strings.HasPrefix(rest, "'"):
		rest, at.Column = rest[1:], at.Column+1
	case strings.HasPrefix(rest, "|"), strings.HasPrefix(rest, ">"):
		rest = ""
	}
	for skipped := 0; ; at.Line, at.Column, rest = at.Line+1, 1, lines[at.Line] {
		for _, c := range rest {
			if next, size := utf8.DecodeRuneInString(wanted); c == next {
				wanted, skipped = wanted[size:], 0
			} else if !unicode.IsSpace(c) {
				skipped++
			}
			if skipped > 32 {
				return v.At
			}
			if wanted == "" && !pastEnd {
				return at
			}
			if at.Column++; wanted == "" {
				return at
			}
		}
		if at.Line == len(lines) {
			return v.At
		}
	}
}
