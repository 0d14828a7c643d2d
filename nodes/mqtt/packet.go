package mqtt

import (
	"bufio"
	"encoding/binary"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// maxPacket is the most that the protocol can say of a packet's length.
	maxPacket  = 1<<28 - 1
	pubackSize = 4
)

// readPacket also takes the DISCONNECT with no reason code, which the protocol allows and paho does not.
func readPacket(in *bufio.Reader) (packets.Packet, error) {
	start, err := in.Peek(2)
	if err != nil {
		return nil, err
	}
	if start[0]>>4 == packets.DISCONNECT && start[1] == 0 {
		return &packets.Disconnect{}, nil
	}
	packet, err := packets.ReadPacket(in)
	if err != nil {
		return nil, err
	}
	return packet.Content, nil
}

// appendPuback writes the short form, which means success.
func appendPuback(to []byte, id uint16) []byte {
	return binary.BigEndian.AppendUint16(append(to, packets.PUBACK<<4, 2), id)
}
