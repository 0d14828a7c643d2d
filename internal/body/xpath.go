package body

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/antchfx/xpath"

	"flowbridge/internal/message"
)

// A Query is a compiled XPath expression. Any number of goroutines may use it.
type Query struct {
	// An xpath.Expr keeps state while it runs, so each goroutine borrows its own.
	compiled sync.Pool
}

// CompileQuery refuses a prefix that is not among the namespaces.
func CompileQuery(source string, namespaces map[string]string) (*Query, error) {
	if namespaces == nil {
		namespaces = map[string]string{} // with nil, the library would compare prefixes
	}
	if _, err := xpath.CompileWithNS(source, namespaces); err != nil {
		return nil, err
	}
	// The library ignores whatever follows a whole query, unless that is in brackets.
	bare := outsideQuotes(source)
	if _, err := xpath.CompileWithNS("("+source+")", namespaces); err != nil || closingBracket(bare+")") != len(bare) {
		return nil, errors.New("something follows the end of the query")
	}
	source = mendTotals(quickLast(source))
	return &Query{compiled: sync.Pool{New: func() any {
		compiled, _ := xpath.CompileWithNS(source, namespaces)
		return compiled
	}}}, nil
}

var (
	quoted    = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	total     = regexp.MustCompile(`(?:^|[^\w:.])(count|sum)\s*\(`)
	lastChild = regexp.MustCompile(`(?:^|[/(\[])([\w.-]+(?::[\w.-]+)?)\[(last\(\))\]`)
	// converging steps may reach one node by several ways.
	converging = regexp.MustCompile(`/\s*(\.\.|parent|ancestor|following|preceding)|(//|descendant).*(//|descendant)`)
)

func outsideQuotes(source string) string {
	return quoted.ReplaceAllStringFunc(source, func(text string) string { return strings.Repeat(" ", len(text)) })
}

// closingBracket finds the ) that closes a ( from before the text.
func closingBracket(text string) int {
	depth := 0
	return strings.IndexFunc(text, func(c rune) bool {
		depth += map[rune]int{'(': 1, ')': -1}[c]
		return depth < 0
	})
}

// quickLast rewrites item[last()], for which the library counts all the items at each one.
func quickLast(source string) string {
	for _, at := range slices.Backward(lastChild.FindAllStringSubmatchIndex(outsideQuotes(source), -1)) {
		source = source[:at[4]] + "not(following-sibling::" + source[at[2]:at[3]] + ")" + source[at[5]:]
	}
	return source
}

// mendTotals rewrites count() and sum(). The library's take a node once for each way
// that leads to it, and its sum passes over what it cannot read as a number.
func mendTotals(source string) string {
	bare := outsideQuotes(source)
	call := total.FindStringSubmatchIndex(bare)
	if call == nil {
		return source
	}
	end := call[1] + closingBracket(bare[call[1]:])
	nodes := mendTotals(source[call[1]:end])
	if converging.MatchString(bare[call[1]:end]) {
		nodes += " | /.." // a union holds each node once
	}
	mended := "count(" + nodes + ")"
	if bare[call[2]:call[3]] == "sum" {
		const unreadable = "[number(.) != number(.) or normalize-space(.) != string(.)]"
		mended = "(sum(" + nodes + ") div number(not((" + nodes + ")" + unreadable + ")))"
	}
	return source[:call[2]] + mended + mendTotals(source[end+1:])
}

// Select gives the text of each node that the query finds, up to limit, or else
// the one number, text or boolean that it computes. It reports its work to spend,
// which may end it by panicking.
func (r *Reader) Select(m *message.Message, q *Query, limit int, spend func(work int)) (found []any, err error) {
	if !IsXML(m) {
		return nil, errors.New("the body is not XML")
	}
	if err := r.open(m); err != nil {
		return nil, err
	}
	if r.xml.tree == nil {
		tree, err := buildTree(r.xml.text)
		if err != nil {
			return nil, bodyIs(err)
		}
		r.xml.tree = tree
	}
	compiled := q.compiled.Get().(*xpath.Expr)
	found, err = results(compiled.Evaluate(&navigator{r.xml.tree, spend}), limit)
	q.compiled.Put(compiled) // not after a panic, which leaves it half run
	return found, err
}

func results(result any, limit int) (found []any, _ error) {
	switch result := result.(type) {
	case *xpath.NodeIterator:
		found = []any{}
		// The library gives a node once for each way that leads to it.
		seen := map[*node]bool{}
		for size := 0; len(found) < limit && result.MoveNext(); {
			current := result.Current().(*navigator)
			if seen[current.at] {
				continue
			}
			seen[current.at] = true
			text := current.Value()
			if size += len(text); size > message.MaxSize {
				return nil, errors.New("the result is " + ErrTooLarge.Error())
			}
			found = append(found, text)
		}
		return found, nil
	case float64:
		if math.IsNaN(result) || math.IsInf(result, 0) {
			return nil, errors.New("the result is not a number")
		}
		if result == math.Trunc(result) && math.Abs(result) < 1<<53 {
			return []any{int64(result)}, nil
		}
		return []any{result}, nil
	default:
		return []any{result}, nil
	}
}
