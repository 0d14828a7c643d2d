package nats

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"flowbridge/internal/message"
)

// noField lists the headers that travel as stand-ins: all that can.
const noField = (message.Destination - 1) | message.UserID

// toMessage takes the headers that the server vouches for.
func toMessage(msg *nats.Msg, known message.Headers) *message.Message {
	known.Destination, known.Key = msg.Subject, msg.Subject
	m := &message.Message{Body: msg.Data, Headers: known}
	names := slices.AppendSeq(make([]string, 0, 8), maps.Keys(msg.Header))
	slices.Sort(names)
	for _, name := range names {
		for _, value := range msg.Header[name] {
			m.Accept(name, value)
		}
	}
	if m.Headers.MessageID == "" {
		m.Headers.MessageID = msg.Header.Get(nats.MsgIdHdr)
	}
	m.BodyType = message.GuessBodyType(&m.Headers, m.Body)
	return m
}

// toMsg uses the reply subject for reply_to, unless JetStream needs it for its answer.
func toMsg(m *message.Message, subject string, stored bool) (_ *nats.Msg, err error) {
	msg, carried := &nats.Msg{Subject: subject, Header: nats.Header{}}, noField
	if msg.Data, err = m.Payload(); err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	if reply, isTopic := strings.CutPrefix(m.Headers.ReplyTo, topicPrefix); isTopic && !stored && checkSubject(reply) == nil {
		msg.Reply, carried = reply, noField&^message.ReplyTo
	}
	for name, value := range m.Described().Outgoing(carried) {
		text, err := message.Format(value)
		if err != nil {
			return nil, fmt.Errorf("the property %s: %w", name, err)
		}
		if !fits(name, text) || givesOrders(m, name) {
			name, text = escape(name, text)
		}
		msg.Header.Add(name, text)
	}
	return msg, nil
}

// givesOrders is true of a property that the server would obey, such as Nats-Rollup,
// or that clients would take for the server's word. Only map.vendor may set those.
func givesOrders(m *message.Message, name string) bool {
	if name == "Status" {
		return len(m.Body) == 0
	}
	if len(name) < 5 || !strings.EqualFold(name[:5], "Nats-") {
		return false
	}
	_, isProperty := m.Properties.Get(name)
	return isProperty
}

func fits(name, text string) bool {
	return !message.MustEscape(name, text) && !strings.ContainsFunc(name, unfitForName) &&
		!strings.ContainsAny(text, "\r\n") && text == strings.Trim(text, " \t")
}

func unfitForName(c rune) bool {
	return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
}

// escape goes further than message.Escape, as names are HTTP's tokens and values are trimmed.
func escape(name, text string) (string, string) {
	name, value := message.Escape(name, text)
	return message.EncodeAlso(name, unfitForName), message.EncodeAlso(value.(string), func(c rune) bool { return c == ' ' })
}
