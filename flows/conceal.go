package flows

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A filling is a value that came from the environment or a file, in one of the spellings
// that an error may give it. Any of them may be a secret, whatever setting it went into.
type filling struct{ value, reference string }

const (
	// A shorter value would be found in errors that never held it.
	shortestFilling = 4
	// Errors clip long values, so this much of one's start is enough to know it by.
	fillingLead = 16
)

func (r *report) noteFilling(value, reference string) {
	if value = strings.TrimSpace(value); len(value) < shortestFilling || value == "true" || value == "false" {
		return
	}
	quoted := strconv.Quote(value)
	for _, spelling := range slices.Compact([]string{value, quoted[1 : len(quoted)-1], url.PathEscape(value), url.QueryEscape(value)}) {
		r.fillings = append(r.fillings, filling{spelling, reference})
	}
}

// conceals tells each node of the flow what was filled into the flow, or into what its file defines.
func (f *Flow) conceals(fillings []filling) {
	for _, n := range f.Nodes {
		n.fillings = fillings
	}
}

// Conceal gives a text about the node with `${NAME}` in place of each value that was filled in.
func (n *Node) Conceal(text string) string { return conceal(text, n.fillings) }

// ConcealIn is Conceal for an error, which keeps its chain.
func (n *Node) ConcealIn(err error) error {
	if text := n.Conceal(err.Error()); text != err.Error() {
		return concealedError{err, text}
	}
	return err
}

type concealedError struct {
	cause error
	text  string
}

func (e concealedError) Error() string { return e.text }
func (e concealedError) Unwrap() error { return e.cause }

// A sighting is the bytes of a text that hold a filling.
type sighting struct {
	from, to  int
	reference string
}

func conceal(text string, fillings []filling) string {
	var found []sighting
	for _, f := range fillings {
		found = f.appendSightings(found, text)
	}
	if found == nil {
		return text
	}
	slices.SortFunc(found, func(a, b sighting) int {
		return cmp.Or(a.from-b.from, b.to-a.to, strings.Compare(a.reference, b.reference))
	})
	var shown strings.Builder
	done := 0
	for _, s := range found {
		if s.to > done {
			shown.WriteString(text[done:max(done, s.from)] + s.reference)
			done = s.to
		}
	}
	return shown.String() + text[done:]
}

// appendSightings takes a short value only where it is not part of a longer word or number.
func (f filling) appendSightings(found []sighting, text string) []sighting {
	lead := f.value[:min(len(f.value), fillingLead)]
	for to := 0; strings.Contains(text[to:], lead); {
		from := to + strings.Index(text[to:], lead)
		to = from + len(lead)
		for to < len(text) && (to-from < len(f.value) && text[to] == f.value[to-from] || !utf8.RuneStart(text[to])) {
			to++
		}
		if len(lead) == fillingLead || !insideWord(text, from) && !insideWord(text, to) {
			found = append(found, sighting{from, to, f.reference})
		}
	}
	return found
}

func insideWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return unicode.In(before, unicode.Letter, unicode.Digit) && unicode.In(after, unicode.Letter, unicode.Digit)
}
