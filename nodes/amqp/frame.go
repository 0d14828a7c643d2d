package amqp

import (
	"bufio"
	"encoding/binary"
)

// A frame is a type octet, a channel, the size of its payload, the payload and an end octet.
const (
	frameStart    = 7
	frameOverhead = frameStart + 1
	frameEnd      = 0xCE

	methodFrame    = 1
	headerFrame    = 2
	bodyFrame      = 3
	heartbeatFrame = 8
)

// The payload of a method frame starts with a class and a method.
const (
	basicClass = 60

	basicPublish = basicClass<<16 | 40
	basicReturn  = basicClass<<16 | 50
	basicDeliver = basicClass<<16 | 60
	basicAck     = basicClass<<16 | 80
	basicNack    = basicClass<<16 | 120
)

// The payload of a header frame is a class, a weight, the size of the body, flags, and the fields that they announce.
const (
	bodySizeAt = 4
	flagsAt    = bodySizeAt + 8
	fieldsAt   = flagsAt + 2
)

// The flags of the fields, which follow in this order.
const (
	hasContentType = 0x8000 >> iota
	hasContentEncoding
	hasTable
	hasDeliveryMode
	hasPriority
	hasCorrelationID
	hasReplyTo
	hasExpiration
	hasMessageID
	hasTimestamp
	hasType
	hasUserID
	hasAppID
)

// The delivery modes.
const (
	transient  = 1
	persistent = 2
)

func payloadSize(start []byte) int { return int(binary.BigEndian.Uint32(start[3:])) }

// writeFrame leaves any error in the writer.
func writeFrame(w *bufio.Writer, kind byte, channel uint16, payload []byte) {
	start := binary.BigEndian.AppendUint16(append(w.AvailableBuffer(), kind), channel)
	_, _ = w.Write(binary.BigEndian.AppendUint32(start, uint32(len(payload))))
	_, _ = w.Write(payload)
	_ = w.WriteByte(frameEnd)
}
