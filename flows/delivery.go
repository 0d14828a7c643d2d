package flows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"flowbridge/internal/expression"
	"flowbridge/schema"
)

// checkDelivery refuses a level that the flow cannot keep. Sinks have spoken for themselves.
func (b *builder) checkDelivery(flow *schema.Value) {
	level := b.flow.Delivery
	for _, e := range b.sources() {
		b.scope = e.scope
		const hint = "a queue can redeliver, and so can a topic with `durable`"
		switch {
		case e.Source == nil || level != AtLeastOnce && level != ExactlyOnce:
		case e.Source.Answers && level != ExactlyOnce:
		case !e.Source.Redelivers && flow.Get("delivery") == nil:
			note := fmt.Sprintf("%s cannot redeliver, so messages in flight are lost if flowbridge crashes", e.Source.Name)
			b.flow.notes = append(b.flow.notes, b.describe(schema.Mistake{At: e.at, Message: note, Hint: hint}))
		case !e.Source.Redelivers:
			b.problem(e.at, fmt.Sprintf("the flow asks for %s, but %s cannot redeliver", level, e.Source.Name), hint+"; or leave `delivery` out")
		case level != ExactlyOnce || e.identity != "":
		case e.Source.UniqueIDs:
			e.UniqueID, _ = expression.Compile(cmp.Or(e.Source.UniqueID, "headers.message_id"), expression.Scope{}) // which always compiles
		default:
			b.problem(e.at, fmt.Sprintf("exactly-once needs a `unique_id`, since %s does not vouch for message ids", e.Source.Name),
				"name one that your senders make unique, as in `unique_id: headers.message_id` or `unique_id: body.order_id`")
		}
	}
}

// checkRepeatable refuses a choice that could differ when a message comes again:
// one made with now() or uuid(), or with a field that a map made from them.
func (b *builder) checkRepeatable(order []*entry) {
	const hint = "under exactly-once, a message that comes again must go the same way; use headers.timestamp, or a field of the message"
	varying := map[*entry][]string{}
	for _, e := range order {
		fields := varying[e]
		for _, program := range e.programs {
			cause := "now() or uuid()"
			if i := slices.IndexFunc(varying[e], program.mentions); i >= 0 {
				cause = "`" + varying[e][i] + "`, which was made with " + cause
			} else if !program.Varies() {
				continue
			}
			if b.scope = e.scope; e.Kind == "map" {
				fields = append(slices.Clip(fields), pathTo(program.value, e.written))
			} else if e.Kind != "log" {
				b.problem(b.within(program.value, program.offset), "this would differ each time, since it uses "+cause, hint)
			}
		}
		for _, next := range e.next {
			joined := slices.Concat(varying[next.entry], fields)
			slices.Sort(joined)
			varying[next.entry] = slices.Compact(joined)
		}
	}
}

// mentions tells whether an expression names each part of a path such as properties.shard.
func (c compiled) mentions(path string) bool {
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	}
	used := words(c.source)
	return !slices.ContainsFunc(words(path), func(name string) bool { return !slices.Contains(used, name) })
}

// pathTo gives the names that lead from v to a value inside it, up to the first list.
func pathTo(wanted, v *schema.Value) string {
	for _, field := range v.Fields {
		holds := false
		field.Value.Walk(func(inner *schema.Value) { holds = holds || inner == wanted })
		if holds {
			return strings.TrimSuffix(field.Name+"."+pathTo(wanted, field.Value), ".")
		}
	}
	return ""
}
