package amqp10

import (
	"encoding/binary"

	"flowbridge/nodes/amqp10/codec"
)

const (
	maxFrameSize    = 64 << 10
	frameHeaderSize = 8
)

// The performatives that the socket looks into, each with the fields that it reads or sets.
const (
	openFrame            = uint64(0x10)
	openIdleTimeoutField = 4
	openOfferedField     = 7
	openDesiredField     = 8

	flowFrame              = uint64(0x13)
	flowHandleField        = 4
	flowDeliveryCountField = 5
	flowCreditField        = 6
	flowDrainField         = 8

	transferFrame        = uint64(0x14)
	transferMoreField    = 5
	transferAbortedField = 9

	dispositionFrame      = uint64(0x15)
	dispositionFirstField = 1
	dispositionLastField  = 2
)

// performative returns no kind for a heartbeat, or for what it cannot read.
func performative(frame []byte) (kind uint64, fields []any, payload []byte) {
	value, payload, _ := codec.Decode(frame[4*int(frame[4]):])
	described, _ := value.(codec.Described)
	kind, _ = described.Descriptor.(uint64)
	fields, _ = described.Value.([]any)
	return kind, fields, payload
}

// reframe replaces a frame's performative.
func reframe(frame []byte, kind uint64, fields []any) []byte {
	frame, _ = codec.Append(frame[:frameHeaderSize:frameHeaderSize], codec.Described{Descriptor: kind, Value: fields})
	binary.BigEndian.PutUint32(frame, uint32(len(frame)))
	return frame
}
