package amqp

import (
	"bytes"
	"reflect"
	"slices"

	"flowbridge/internal/message"
)

// arrived marks a message that the broker has returned, which it does before it confirms it.
//
// It goes by content, since a return has no number, and a header of ours would reach every consumer. Of two
// messages that are alike in everything that routes them, the first is taken: returns come in order.
func (o *outbox) arrived(returned content) {
	method := cursor{rest: returned.method}
	method.number(2) // the reply's code
	method.text(1)   // and its text
	exchange, key := method.text(1), method.text(1)

	o.mu.Lock()
	defer o.mu.Unlock()
	var suspects []*send
	recognised := false
	for _, p := range o.sends {
		if p.answered || p.exchange != exchange || p.key != key || !bytes.Equal(p.body, returned.body) {
			continue
		}
		if recognised = true; p.returned {
			continue
		}
		if string(p.header) == returned.header {
			// An earlier one can have come to look like it only by losing its BCC.
			suspects = append(slices.DeleteFunc(suspects, func(p *send) bool { return !p.hasBCC }), p)
			break
		}
		suspects = append(suspects, p)
	}
	if recognised {
		suspects = likeliest(suspects, returned.header)
	} else {
		suspects = slices.DeleteFunc(slices.Clone(o.sends), func(p *send) bool { return p.answered || !p.mandatory })
	}
	// If there is no telling which it was, sending several again is better than losing one.
	for _, p := range suspects {
		p.returned = true
	}
}

// likeliest narrows the suspects down by the header that came back.
func likeliest(suspects []*send, header string) []*send {
	if len(suspects) < 2 {
		return suspects
	}
	became := markingsOf(header)
	alike := slices.DeleteFunc(slices.Clone(suspects), func(p *send) bool { return !markingsOf(string(p.header)).mayHaveBecome(became) })
	switch {
	case len(alike) == 0:
		return suspects
	case slices.ContainsFunc(alike, func(p *send) bool { return !bytes.Equal(p.header, alike[0].header) }):
		return alike
	}
	return alike[:1]
}

// markings are what tells one message's header from another's.
type markings struct {
	ids   [3]string
	table map[string]any
}

func markingsOf(header string) markings {
	var h message.Headers
	table, _, _ := readHeader(&h, header) // what cannot be read matches nothing
	m := markings{[...]string{h.MessageID, h.CorrelationID, h.Type}, map[string]any{}}
	_ = readTable(table, 0, func(name string, value any) { m.table[name] = value })
	return m
}

// mayHaveBecome allows for the broker, which takes BCC away and can be set to add headers.
func (sent markings) mayHaveBecome(returned markings) bool {
	for name, value := range sent.table {
		if name != "BCC" && !reflect.DeepEqual(value, returned.table[name]) {
			return false
		}
	}
	return sent.ids == returned.ids
}
