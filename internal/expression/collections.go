package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"flowbridge/internal/message"
)

var (
	rangeFunction = Function{Signature: "range(integer, integer)", run: integersBetween}
	sliceFunction = Function{Signature: "slice(value, integer, integer?)", run: slice}

	errEmptyList = errors.New("the list is empty")
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func integersBetween(r *Run, arguments []any) (any, error) {
	from, to := arguments[0].(int64), arguments[1].(int64)
	if to < from {
		return []any{}, nil
	}
	r.spend(int(min(uint64(to-from), maxWork)) * valueWork * 2)
	items := make([]any, to-from+1)
	for i := range items {
		items[i] = from + int64(i)
	}
	return items, nil
}

// slice counts text in characters, as len does, and so never cuts one in two.
func slice(r *Run, arguments []any) (any, error) {
	switch v := arguments[0].(type) {
	case string:
		r.visited(v)
		return string(between([]rune(v), arguments[1:])), nil
	case []byte:
		return between(v, arguments[1:]), nil
	case []any:
		return between(v, arguments[1:]), nil
	}
	return nil, fmt.Errorf("cannot slice %s", KindOf(arguments[0]))
}

func between[T any](items []T, bounds []any) []T {
	length := int64(len(items))
	ends := [2]int64{0, length}
	for i, bound := range bounds {
		if ends[i] = bound.(int64); ends[i] < 0 {
			ends[i] += length
		}
		ends[i] = min(max(ends[i], 0), length)
	}
	return slices.Clip(items[min(ends[0], ends[1]):ends[1]])
}

func length(value any) (int64, error) {
	switch v := value.(type) {
	case string:
		return int64(utf8.RuneCountInString(v)), nil
	case []byte:
		return int64(len(v)), nil
	case []any:
		return int64(len(v)), nil
	case map[string]any:
		return int64(len(v)), nil
	case message.Ordered:
		return int64(len(v.Fields)), nil
	}
	return 0, fmt.Errorf("%s has no length", KindOf(value))
}

// position counts characters, so that its result suits a slice.
func position(index func(text, part string) int) implementation {
	return func(_ *Run, arguments []any) (any, error) {
		text := arguments[0].(string)
		if i := index(text, arguments[1].(string)); i >= 0 {
			return length(text[:i])
		}
		return int64(-1), nil
	}
}

// splitting pays for the pieces before it makes them.
func splitting(name string) implementation {
	split := fromExpr(name, "")
	return func(r *Run, arguments []any) (any, error) {
		r.spend(strings.Count(arguments[0].(string), arguments[1].(string)) * valueWork * 2)
		return split(r, arguments)
	}
}

func get(_ *Run, arguments []any) (any, error) {
	value, err := member(arguments[0], arguments[1])
	switch {
	case arguments[0] == nil || errors.Is(err, errNoItem):
		return nil, nil
	case errors.Is(err, errKinds):
		return nil, fmt.Errorf("cannot look up %s in %s", KindOf(arguments[1]), KindOf(arguments[0]))
	}
	return value, err
}

func itemAt(index int64) implementation {
	return func(r *Run, arguments []any) (any, error) { return get(r, []any{arguments[0], index}) }
}

func listOf(value any) ([]any, error) { return AsList(value), nil }

func uniq(items []any) ([]any, error) {
	kept, seen := []any{}, map[[2]string]bool{}
	for _, item := range items {
		text, err := message.Format(message.Unordered(item))
		if n, ok := asNumber(item); ok {
			exact, _ := n.exact()
			text = exact.String()
		}
		if err != nil {
			return nil, err
		}
		if key := [2]string{KindOf(item), text}; !seen[key] {
			kept, seen[key] = append(kept, item), true
		}
	}
	return kept, nil
}

// A pair is a list item with the value that a predicate gave for it.
func unpair(pair any) (item, value any) { return pair.([]any)[0], pair.([]any)[1] }

func itself(item any) (_, _ any) { return item, item }

func sum(items []any, split func(any) (_, value any)) (total any, err error) {
	total = int64(0)
	for _, item := range items {
		_, value := split(item)
		if KindOf(value) != kindNumber {
			return nil, fmt.Errorf("an item is %s, not a number", KindOf(value))
		}
		if total, err = add(total, value); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func sumPairs(pairs []any) (any, error) { return sum(pairs, unpair) }

// sorting is stable. The order, if given, is the argument at orderAt.
func sorting(split func(any) (item, key any), orderAt int) implementation {
	return func(_ *Run, arguments []any) (_ any, err error) {
		direction := 1
		if len(arguments) > orderAt {
			if direction = map[any]int{"asc": 1, "desc": -1}[arguments[orderAt]]; direction == 0 {
				return nil, errors.New(`the order must be "asc" or "desc"`)
			}
		}
		type entry struct {
			key   any
			place int
		}
		given := arguments[0].([]any)
		entries := make([]entry, len(given))
		for i, item := range given {
			_, key := split(item)
			entries[i] = entry{key, i}
		}
		slices.SortFunc(entries, func(a, b entry) int {
			order, failed := rank(a.key, b.key)
			if err == nil {
				err = failed
			}
			return cmp.Or(order*direction, a.place-b.place)
		})
		items := make([]any, len(given))
		for i, e := range entries {
			items[i], _ = split(given[e.place])
		}
		return items, err
	}
}

// aggregate hands over the arguments, with lists among them opened.
func aggregate(f func(values []any) (any, error)) implementation {
	return func(_ *Run, arguments []any) (any, error) {
		var values []any
		for _, argument := range arguments {
			if list, ok := argument.([]any); ok {
				values = append(values, list...)
			} else {
				values = append(values, argument)
			}
		}
		if len(values) == 0 {
			return nil, errEmptyList
		}
		return f(values)
	}
}

func extreme(direction int) implementation {
	return aggregate(func(values []any) (any, error) {
		best := values[0]
		for _, value := range values {
			order, err := rank(value, best)
			if err != nil {
				return nil, err
			}
			if cmp.Compare(order, 0) == direction {
				best = value
			}
		}
		return best, nil
	})
}

func mean(values []any) (any, error) {
	total, err := sum(values, itself)
	if err != nil {
		return nil, err
	}
	return divide(total, int64(len(values)))
}

func median(values []any) (any, error) {
	sorted, err := sorting(itself, 1)(nil, []any{values})
	if err != nil {
		return nil, err
	}
	return mean(sorted.([]any)[(len(values)-1)/2 : len(values)/2+1])
}

func shiftLeft(_ *Run, arguments []any) (any, error) {
	n, count := arguments[0].(int64), arguments[1].(int64)
	if count < 0 || n<<count>>count != n {
		return nil, errOverflow
	}
	return n << count, nil
}

// flatten leaves bytes whole, which expr's would take for a list.
func flatten(items []any) ([]any, error) { return appendFlat([]any{}, items), nil }

func appendFlat(flat, items []any) []any {
	for _, item := range items {
		if inner, ok := item.([]any); ok {
			flat = appendFlat(flat, inner)
		} else {
			flat = append(flat, item)
		}
	}
	return flat
}

// join pays for the separators before it writes them.
func join(r *Run, arguments []any) (_ any, err error) {
	items, separator := arguments[0].([]any), ""
	if len(arguments) > 1 {
		separator = arguments[1].(string)
	}
	r.spend(len(items) * len(separator))
	texts := make([]string, len(items))
	for i, item := range items {
		if kind := KindOf(item); kind == kindNil || kind == kindList || kind == kindObject {
			return nil, fmt.Errorf("an item is %s, not text", kind)
		}
		if texts[i], err = toString(item); err != nil {
			return nil, err
		}
	}
	return strings.Join(texts, separator), nil
}
