package expression

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// errKinds says that the values are of the wrong kinds. Whoever knows where they
// were written puts it in words.
var errKinds = errors.New("the values are of the wrong kinds")

// A mismatch is two values that cannot be compared.
type mismatch struct{ a, b any }

func (m mismatch) Unwrap() error { return errKinds }

func (m mismatch) Error() string {
	return fmt.Sprintf("cannot compare %s with %s%s", KindOf(m.a), KindOf(m.b), conversionHint(m.a, m.b))
}

func conversionHint(a, b any) string {
	if _, ok := asText(a); !ok {
		a, b = b, a
	}
	if _, ok := asText(a); !ok {
		return ""
	}
	switch KindOf(b) {
	case kindNumber:
		return "; convert one with int(), decimal() or string()"
	case kindTime:
		return "; convert the text with date()"
	case KindOf(true):
		return "; convert the text with bool()"
	}
	return ""
}

type operator func(a, b any) (any, error)

var operators = map[string]operator{
	"+": add, "-": subtract, "*": multiply, "/": divide, "%": remainder, "**": power, "^": power,
	"==": func(a, b any) (any, error) { return equal(a, b) },
	"!=": func(a, b any) (any, error) { same, err := equal(a, b); return !same, err },
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"in": within,

	"contains":   textTest(func(text, part string) (bool, error) { return strings.Contains(text, part), nil }),
	"startsWith": textTest(func(text, part string) (bool, error) { return strings.HasPrefix(text, part), nil }),
	"endsWith":   textTest(func(text, part string) (bool, error) { return strings.HasSuffix(text, part), nil }),
}

// keptPatterns bounds the regular expressions that a Run remembers.
const keptPatterns = 256

// matches is the operator for a pattern that is computed.
func (r *Run) matches(text, pattern string) (_ bool, err error) {
	r.spend(len(text) * len(pattern) / valueWork)
	compiled := r.patterns[pattern]
	if compiled == nil {
		r.spend(patternWork)
		if compiled, err = regexp.Compile(pattern); err != nil {
			return false, errors.New("the pattern is not a regular expression")
		}
		if len(r.patterns)%keptPatterns == 0 {
			r.patterns = map[string]*regexp.Regexp{}
		}
		r.patterns[pattern] = compiled
	}
	return compiled.MatchString(text), nil
}

func ordering(holds func(order int) bool) operator {
	return func(a, b any) (any, error) {
		order, err := rank(a, b)
		return holds(order), err
	}
}

func textTest(test func(text, part string) (bool, error)) operator {
	return func(a, b any) (any, error) {
		text, aIsText := asText(a)
		part, bIsText := asText(b)
		switch {
		case a == nil || b == nil:
			return false, nil
		case !aIsText || !bIsText:
			return nil, errKinds
		}
		return test(text, part)
	}
}

var errNumbersAsText = errors.New("these are numbers held as text, and as text 10 comes before 9; convert them with int() or decimal()")

// rank is compare, but refuses two texts that would be in another order as the numbers that they spell.
func rank(a, b any) (int, error) {
	order, err := compare(a, b)
	x, aIsText := asText(a)
	if !aIsText || !spellsNumber(x) {
		return order, err
	}
	if y, _ := asText(b); spellsNumber(y) {
		d, xErr := body.ParseDecimal(x)
		e, yErr := body.ParseDecimal(y)
		if xErr == nil && yErr == nil && d.Cmp(e) != order {
			return 0, errNumbersAsText
		}
	}
	return order, err
}

// spellsNumber is false of a code with leading zeros.
func spellsNumber(text string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return isDigits(whole) && (whole == "0" || whole[0] != '0') && (!hasPoint || isDigits(fraction))
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

// compare orders two numbers, texts, times or durations.
func compare(a, b any) (int, error) {
	if x, ok := asNumber(a); ok {
		if y, ok := asNumber(b); ok {
			return x.compare(y)
		}
	} else if x, ok := asText(a); ok {
		if y, ok := asText(b); ok {
			return strings.Compare(x, y), nil
		}
	} else if x, y, ok := both[time.Time](a, b); ok {
		return x.Compare(y), nil
	} else if x, y, ok := both[time.Duration](a, b); ok {
		return cmp.Compare(x, y), nil
	}
	return 0, mismatch{a, b}
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, aIs := a.(T)
	y, bIs := b.(T)
	return x, y, aIs && bIs
}

// equal refuses values of different kinds, unless one is nil.
func equal(a, b any) (bool, error) {
	if a == nil || b == nil {
		return a == nil && b == nil, nil
	}
	if x, y, ok := both[bool](a, b); ok {
		return x == y, nil
	}
	if x, y, ok := both[[]any](a, b); ok {
		same, err := len(x) == len(y), error(nil)
		for i := 0; same && i < len(x); i++ {
			same, err = equal(x[i], y[i])
		}
		return same, err
	}
	if x, ok := AsObject(a); ok {
		if y, ok := AsObject(b); ok {
			return equalObjects(x, y)
		}
	}
	order, err := compare(a, b)
	return order == 0 && err == nil, err
}

// equalObjects goes by name, so that the order of fields never decides between false and an error.
func equalObjects(x, y message.Ordered) (bool, error) {
	if len(x.Fields) != len(y.Fields) {
		return false, nil
	}
	for _, field := range slices.SortedFunc(slices.Values(x.Fields), message.ByName) {
		other, ok := y.Get(field.Name)
		if !ok {
			return false, nil
		}
		if same, err := equal(field.Value, other); !same {
			return false, err
		}
	}
	return true, nil
}

// within says no only if the value could be compared with every item.
func within(value, collection any) (_ any, doubt error) {
	switch c := collection.(type) {
	case nil:
		return false, nil
	case message.Ordered, map[string]any:
		name, ok := fieldName(value)
		if !ok && value != nil {
			return nil, mismatch{value, ""}
		}
		_, found := fieldOf(c, name)
		return ok && found, nil
	case []any:
		for _, item := range c {
			same, err := equal(value, item)
			if same {
				return true, nil
			}
			if doubt == nil {
				doubt = err
			}
		}
		return false, doubt
	}
	return nil, errKinds
}
