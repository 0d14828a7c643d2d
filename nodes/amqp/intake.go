package amqp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"flowbridge/internal/message"
)

// maxBodySize is the most that RabbitMQ can be set to take.
const maxBodySize = 512 << 20

var errMalformedFrame = errors.New("the server sent a malformed frame")

// An intake stands between the socket and amqp091-go. It takes messages and confirms out of the stream, and leaves the
// library the rest. The library would drop the connection over a table that is large or deep, could not tell priority 0
// from none, would buffer deliveries without a bound on their bytes, and would drop a return that found its buffer full.
type intake struct {
	*socket
	in     *bufio.Reader
	frame  []byte
	unread []byte // what the library has yet to read of its frame
	// unwoken holds the listeners that were given messages since the socket was last read.
	unwoken []listener

	mu       sync.Mutex
	channels map[uint16]*inflow
}

// A listener is a source or a sink. The connection's reader calls it.
type listener interface {
	// admit tells whether a message of this size is wanted. It may wait for room, unless the connection is shared.
	admit(size int) bool
	// arrived takes a delivery or a return.
	arrived(content)
	// caughtUp says that no more has arrived for now.
	caughtUp()
	// answered takes a confirm, or a refusal, of the publish with this number, or of all up to it.
	answered(number uint64, multiple, taken bool)
}

// content is a message as its frames hold it.
type content struct {
	method, header string // the method is without its class and number
	body           []byte
}

func (c *content) size() int { return len(c.header) + cap(c.body) }

// An inflow gathers the frames of a channel's next message, which those of other channels may come between.
type inflow struct {
	listener
	method    []byte
	headerDue bool
	content   content
	missing   int // bytes of the body
}

func newIntake(s *socket) *intake {
	in := &intake{socket: s, channels: map[uint16]*inflow{}}
	in.in = bufio.NewReaderSize(readerFunc(in.refill), socketBuffer)
	return in
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// refill wakes the listeners first, so that what came in one read makes one batch.
func (in *intake) refill(p []byte) (int, error) {
	for _, l := range in.unwoken {
		l.caughtUp()
	}
	clear(in.unwoken)
	in.unwoken = in.unwoken[:0]
	return in.socket.Read(p)
}

// listen directs a channel's messages to a listener, until stop is called.
func (in *intake) listen(channel uint16, l listener) (stop func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	flow := &inflow{listener: l}
	in.channels[channel] = flow
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.channels[channel] == flow { // the number may have been given out again
			delete(in.channels, channel)
		}
	}
}

func (in *intake) Read(p []byte) (int, error) {
	for len(in.unread) == 0 {
		if err := in.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

func (in *intake) readFrame() error {
	start, err := in.in.Peek(frameStart)
	if err != nil {
		return err
	}
	kind, size := start[0], payloadSize(start)
	if size > message.MaxSize || !slices.Contains([]byte{methodFrame, headerFrame, bodyFrame, heartbeatFrame}, kind) {
		return errMalformedFrame
	}
	in.mu.Lock()
	flow := in.channels[binary.BigEndian.Uint16(start[1:])]
	in.mu.Unlock()

	in.frame = slices.Grow(in.frame[:0], size+frameOverhead)[:size+frameOverhead]
	if _, err := io.ReadFull(in.in, in.frame); err != nil {
		return err
	}
	switch payload := in.frame[frameStart : frameStart+size]; {
	case in.frame[frameStart+size] != frameEnd:
		return errMalformedFrame
	case kind == heartbeatFrame, kind == methodFrame && !isOurs(payload):
		in.unread = in.frame
	case flow == nil: // its client has left
	case kind == methodFrame:
		return flow.readMethod(payload)
	default:
		return in.readContent(flow, kind, payload)
	}
	return nil
}

// isOurs is false for a method that is the library's.
func isOurs(payload []byte) bool {
	return len(payload) >= 4 && slices.Contains([]uint32{basicDeliver, basicReturn, basicAck, basicNack}, binary.BigEndian.Uint32(payload))
}

func (f *inflow) readMethod(payload []byte) error {
	switch method, arguments := binary.BigEndian.Uint32(payload), payload[4:]; {
	case f.headerDue || f.missing > 0: // a later acknowledgement would cover the message that was cut short
		return errMalformedFrame
	case method == basicDeliver || method == basicReturn:
		f.method, f.headerDue = append(f.method[:0], arguments...), true
	case len(arguments) > 8:
		f.answered(binary.BigEndian.Uint64(arguments), arguments[8]&1 != 0, method == basicAck)
	default:
		return errMalformedFrame
	}
	return nil
}

func (in *intake) readContent(f *inflow, kind byte, payload []byte) error {
	switch {
	case kind == bodyFrame && len(payload) <= f.missing:
		if f.missing -= len(payload); f.content.header != "" {
			f.content.body = append(f.content.body, payload...)
		}
	case kind == bodyFrame || !f.headerDue || len(payload) < fieldsAt || binary.BigEndian.Uint64(payload[bodySizeAt:]) > maxBodySize:
		return errMalformedFrame
	default:
		f.headerDue = false
		if f.missing = int(binary.BigEndian.Uint64(payload[bodySizeAt:])); f.admit(len(payload) + f.missing) {
			text := string(f.method) + string(payload) // all of the message's texts share this
			f.content = content{text[:len(f.method)], text[len(f.method):], make([]byte, 0, f.missing)}
		}
	}
	if f.missing == 0 && f.content.header != "" {
		f.arrived(f.content)
		if f.content = (content{}); !slices.Contains(in.unwoken, f.listener) {
			in.unwoken = append(in.unwoken, f.listener)
		}
	}
	return nil
}
