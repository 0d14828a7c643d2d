package amqp

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"flowbridge/nodes"
)

type frame struct {
	kind    byte
	payload string
}

// deliverMethod holds a consumer's tag, the delivery's tag, the redelivered flag, an exchange and a key.
const deliverMethod = "\x01c" + "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x00" + "\x00" + "\x01q"

var (
	deliver      = frame{methodFrame, "\x00\x3c\x00\x3c" + deliverMethod}
	twoByteStart = frame{headerFrame, "\x00\x3c\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x02" + "\x00\x00"}
	oneByte      = frame{bodyFrame, "a"}
)

// sourceOf gives a source that was sent these frames, and the error that ended their reading.
func sourceOf(frames ...frame) (*source, error) {
	var wire bytes.Buffer
	w := bufio.NewWriter(&wire)
	for _, f := range frames {
		writeFrame(w, f.kind, 1, []byte(f.payload))
	}
	_ = w.Flush()
	from := &source{client: client{life: nodes.NewLife(nil)}, subscription: &subscription{}, inbox: newInbox(1 << 20)}
	from.consuming.Store(true)
	in := newIntake(newSocket(new(net.TCPConn), time.Minute))
	in.in = bufio.NewReader(&wire)
	in.listen(1, from.inbox)
	_, err := io.Copy(io.Discard, in)
	return from, err
}

// A later message's cumulative acknowledgement would cover one that was skipped.
func TestFramesOutOfTurnEndTheConnection(t *testing.T) {
	from, err := sourceOf(deliver, twoByteStart, oneByte, oneByte)
	must(t, err)
	expect(t, "whole messages", len(from.inbox.deliveries), 1)

	for name, frames := range map[string][]frame{
		"a body cut short":   {deliver, twoByteStart, oneByte, deliver, twoByteStart, oneByte, oneByte},
		"no header":          {deliver, deliver, twoByteStart, oneByte, oneByte},
		"no method":          {twoByteStart, oneByte, oneByte},
		"a second header":    {deliver, twoByteStart, oneByte, twoByteStart, oneByte, oneByte},
		"a body that's over": {deliver, twoByteStart, {bodyFrame, "abc"}},
	} {
		t.Run(name, func(t *testing.T) {
			from, err := sourceOf(frames...)
			expectError(t, err, "malformed frame")
			expect(t, "messages", len(from.inbox.deliveries), 0)
		})
	}
}

func TestADeliveryWithoutATagEndsTheSource(t *testing.T) {
	from, err := sourceOf(frame{methodFrame, deliver.payload[:8]}, twoByteStart, oneByte, oneByte)
	must(t, err)
	_, err = from.Receive(context.Background(), make([]nodes.Received, 0, 1))
	expectError(t, err, "malformed frame")
}

// The other tests that would notice an upgrade's renaming of the field need a broker.
func TestTheLibraryStillKeepsAChannelsNumber(t *testing.T) {
	expect(t, "number", numberOf(new(amqp091.Channel)), 0)
}
