package amqp10

import "github.com/Azure/go-amqp"

// verbatim returns a go-amqp message that is written as exactly these bytes.
func verbatim(encoded []byte) *amqp.Message {
	return &amqp.Message{Value: marshalerLike(amqp.Null{}.Marshal, encoded)}
}

// marshalerLike meets go-amqp's interface for values that encode themselves. Its
// buffer type is internal, so it is inferred from a method that takes one.
func marshalerLike[B buffer](_ func(B) error, encoded []byte) any { return marshaler[B](encoded) }

type buffer interface {
	Reset()
	Append([]byte)
}

type marshaler[B buffer] []byte

// Marshal replaces the start of a value section, which is all that the buffer holds.
func (m marshaler[B]) Marshal(b B) error {
	b.Reset()
	b.Append(m)
	return nil
}
