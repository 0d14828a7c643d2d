package mqtt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// maxPacket is the most that the protocol can say of a packet's length.
	maxPacket  = 1<<28 - 1
	pubackSize = 4
)

var errMalformed = errors.New("the broker sent a malformed packet")

// readPacket is paho's, but that it leaves a payload where it was read, and takes
// the DISCONNECT with no reason code that the protocol allows.
func readPacket(in *bufio.Reader) (packets.Packet, error) {
	start, err := in.Peek(2)
	switch {
	case err != nil:
		return nil, err
	case start[0]>>4 == packets.PUBLISH:
		return readPublish(in)
	case start[0]>>4 == packets.DISCONNECT && start[1] == 0:
		return &packets.Disconnect{}, nil
	}
	packet, err := packets.ReadPacket(in)
	if err != nil {
		return nil, err
	}
	return packet.Content, nil
}

func readPublish(in *bufio.Reader) (*packets.Publish, error) {
	flags, _ := in.ReadByte() // it has been peeked at
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	if length < 2 || length > maxPacket {
		return nil, errMalformed
	}
	content := make([]byte, length)
	if _, err := io.ReadFull(in, content); err != nil {
		return nil, err
	}
	p := &packets.Publish{Duplicate: flags&8 != 0, QoS: flags >> 1 & 3, Retain: flags&1 != 0, Properties: &packets.Properties{}}
	rest := bytes.NewBuffer(content[2:])
	p.Topic = string(rest.Next(int(binary.BigEndian.Uint16(content))))
	if p.QoS > 0 && rest.Len() >= 2 {
		p.PacketID = binary.BigEndian.Uint16(rest.Next(2))
	}
	if p.QoS > 0 && p.PacketID == 0 || p.Properties.Unpack(rest, packets.PUBLISH) != nil {
		return nil, errMalformed
	}
	p.Payload = rest.Bytes()
	return p, nil
}

// appendPuback writes the short form, which means success.
func appendPuback(to []byte, id uint16) []byte {
	return binary.BigEndian.AppendUint16(append(to, packets.PUBACK<<4, 2), id)
}
