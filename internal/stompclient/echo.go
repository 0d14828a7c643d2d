package stompclient

import "context"

// An echo is a message that a client sends to itself. It stands in for the receipts
// of the frames before it, on a server where each receipt is dear, and where the
// errors of frames that ask for none travel in line with messages.

const echoSubscription = "echo"

// ListenForEchoes subscribes to a destination that only this connection uses, and
// tries one echo. From then on an ERROR that names no receipt does not end the
// connection, so every frame that matters must be followed by an echo or ask for a receipt.
func (c *Conn) ListenForEchoes(ctx context.Context, destination string) error {
	// A server that refuses the destination may say so twice, and first with no receipt id.
	c.lastEcho.Store(new(string))
	err := c.Request(ctx, "SUBSCRIBE", Header{"destination", destination}, Header{"id", echoSubscription})
	if err != nil {
		return err
	}
	b := c.NewBatch()
	b.AddEcho(destination)
	return b.Do(ctx)
}

// AddEcho adds the batch's next frame to be answered. Its Answer is nil if no ERROR
// came before the echo did. Only one echo may be under way at a time.
func (b *Batch) AddEcho(destination string) {
	id := string(b.appendReceiptID(nil))
	b.conn.lastEcho.Store(&id)
	b.Start("SEND")
	b.Header("destination", destination)
	b.Header("receipt-id", id)
	b.Header("persistent", "true") // a transient one would wait for room in the server's temporary store
	b.receipt = true
	_ = b.End(nil) // nothing in it can be wrong
}

func (c *Conn) isEcho(f *Frame) bool {
	return c.lastEcho.Load() != nil && f.Get("subscription") == echoSubscription
}

// spoilEcho makes an ERROR the answer to the echo that is under way, if any. It
// returns false on a connection that has no echoes.
func (c *Conn) spoilEcho(refusal error) bool {
	id := c.lastEcho.Load()
	if id != nil {
		c.file(*id, refusal)
	}
	return id != nil
}
