package amqp10

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"flowbridge/nodes/amqp10/codec"
)

// longestHold is short, since a sender may wait for credit that only the held frames can earn.
const longestHold = time.Millisecond

// A socket lies under go-amqp, which then runs the links but never looks into a
// message. When go-amqp fails to decode one it closes the link, and to a broker that
// means "delete this durable subscription, with all that waits in it".
//
// It also lets the frames of one batch share a write.
type socket struct {
	net.Conn

	in      *bufio.Reader
	unread  bytes.Buffer
	greeted bool
	readErr atomic.Pointer[error]
	// offered holds the capabilities in the broker's open frame, and idleTimeout how often that asks to hear from us.
	offered     []any
	idleTimeout time.Duration
	// sole has our open frame ask to be the only connection with its container id.
	sole bool
	// drain is set on a connection that browses.
	drain   atomic.Pointer[drain]
	backlog *backlog
	// alsoAccepted is how many deliveries follow the one that is being accepted, and are accepted with it.
	alsoAccepted atomic.Uint32

	holding   atomic.Bool
	mu        sync.Mutex
	out       *bufio.Writer
	flushSoon *time.Timer
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, backlog: newBacklog(), in: bufio.NewReaderSize(conn, maxFrameSize), out: bufio.NewWriterSize(conn, 16<<10)}
	s.flushSoon = time.AfterFunc(longestHold, s.flush)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		if err := s.readFrame(); err != nil {
			s.readErr.Store(&err)
			_ = s.Close() // ends a write that is blocked
			return 0, err
		}
	}
	return s.unread.Read(p)
}

func (s *socket) readFrame() error {
	header, err := s.in.Peek(frameHeaderSize)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(header, []byte("AMQP")) {
		s.greeted = true
		s.unread.Write(header)
		_, err = s.in.Discard(frameHeaderSize)
		return err
	}
	if !s.greeted {
		return fmt.Errorf("the server answered %q, which is not AMQP", header)
	}
	size, bodyAt := binary.BigEndian.Uint32(header), 4*uint32(header[4])
	if size > maxFrameSize || bodyAt < frameHeaderSize || bodyAt > size {
		return errors.New("the server sent a malformed frame")
	}
	frame, err := s.in.Peek(int(size))
	if err != nil {
		return err
	}
	kind, fields, payload := performative(frame)
	if kind == openFrame {
		s.readOpen(fields)
	}
	s.drain.Load().heard(kind, fields)
	if kind == transferFrame {
		s.backlog.admit(fields, len(payload))
	}
	if kind == transferFrame && len(payload) > 0 {
		s.wrap(frame[:len(frame)-len(payload)], payload)
	} else {
		s.unread.Write(frame)
	}
	_, err = s.in.Discard(len(frame))
	return err
}

func (s *socket) readOpen(fields []any) {
	if s.offered, _ = codec.Field[[]any](fields, openOfferedField); s.offered == nil && len(fields) > openOfferedField {
		s.offered = fields[openOfferedField:][:1]
	}
	millis, _ := codec.Field[uint32](fields, openIdleTimeoutField)
	s.idleTimeout = time.Duration(millis) * time.Millisecond
}

// wrap passes a transfer on with its payload as one data section, so that the
// Data of go-amqp's message, joined, is the message as the broker sent it.
func (s *socket) wrap(head, payload []byte) {
	frame := append(s.unread.AvailableBuffer(), head...)
	frame, _ = codec.Append(frame, codec.Described{Descriptor: dataSection, Value: payload})
	binary.BigEndian.PutUint32(frame, uint32(len(frame)))
	s.unread.Write(frame)
}

// Write takes one whole frame, as go-amqp writes them.
func (s *socket) Write(frame []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(s.drain.Load().sending(s.widening(s.askingToBeSole(frame))))
	if err == nil && !s.holding.Load() {
		err = s.out.Flush()
	} else if s.out.Buffered() <= len(frame) { // it is the oldest that waits
		s.flushSoon.Reset(longestHold)
	}
	if cause := s.readErr.Load(); err != nil && cause != nil {
		err = *cause
	}
	return len(frame), err
}

// askingToBeSole adds a capability to the open frame, for which go-amqp has no option.
func (s *socket) askingToBeSole(frame []byte) []byte {
	if !s.sole || bytes.HasPrefix(frame, []byte("AMQP")) {
		return frame
	}
	kind, fields, _ := performative(frame)
	if kind != openFrame {
		return frame
	}
	s.sole = false
	fields[openDesiredField] = codec.Symbol("sole-connection-for-container") // our properties come after it
	return reframe(frame, kind, fields)
}

// widening turns the frame that accepts a delivery into one that accepts a run of them, which go-amqp cannot write.
func (s *socket) widening(frame []byte) []byte {
	more := s.alsoAccepted.Load()
	if more == 0 {
		return frame
	}
	kind, fields, _ := performative(frame)
	first, found := codec.Field[uint32](fields, dispositionFirstField)
	if kind != dispositionFrame || !found {
		return frame
	}
	fields[dispositionLastField] = first + more // the outcome comes after it
	return reframe(frame, kind, fields)
}

// SetWriteDeadline sets none: a broker that is short of memory may stop reading for
// hours, and one that is dead misses its heartbeats.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

// hold gathers frames until release is called, or for longestHold.
func (s *socket) hold() (release func()) {
	s.holding.Store(true)
	return func() {
		s.holding.Store(false)
		s.flush()
	}
}

func (s *socket) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out.Flush() != nil {
		_ = s.Close()
	}
}

// Close also ends a read that waits for the backlog.
func (s *socket) Close() error {
	s.backlog.lift()
	return s.Conn.Close()
}
