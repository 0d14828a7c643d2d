package amqp

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/internal/message"
)

// returnOf has the outbox hear that a message came back as this one.
func returnOf(o *outbox, p publication) {
	var method encoder
	method.number(2, amqp091.NoRoute)
	for _, text := range []string{"NO_ROUTE", p.exchange, p.key} {
		method.shortText("", text)
	}
	o.arrived(content{string(method.bytes), string(p.header), p.body})
}

func inFlight(t *testing.T, messages ...*message.Message) (*outbox, []send) {
	o, f := newOutbox(), &flight{unanswered: len(messages), landed: make(chan struct{})}
	for _, m := range messages {
		next := send{flight: f, publication: publication{route: route{key: "q", mandatory: true}}}
		must(t, next.encode(new(encoder), m, "", 4096))
		f.sends = append(f.sends, next)
	}
	o.add(f.sends, len(f.sends))
	return o, f.sends
}

func TestAReturnThatLostItsBCCIsNotTakenForALaterMessage(t *testing.T) {
	blind := text("a")
	blind.TargetVendor = message.Properties{{Name: "BCC", Value: "nobody"}}
	o, sends := inFlight(t, blind, text("a"))
	for n := range sends {
		returnOf(o, sends[1].publication)
		o.answered(uint64(n+1), false, true)
	}
	expect(t, "returned", []bool{sends[0].returned, sends[1].returned}, []bool{true, true})
}

func TestAReturnThatMatchesNothingConfirmsNothing(t *testing.T) {
	o, sends := inFlight(t, text("stored"), text("a"), text("b"))
	o.answered(1, false, true)
	altered := sends[1].publication
	altered.body = nil
	returnOf(o, altered)
	expect(t, "returned", []bool{sends[0].returned, sends[1].returned, sends[2].returned}, []bool{false, true, true})
}
