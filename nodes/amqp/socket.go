package amqp

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

const socketBuffer = 64 << 10

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, socketBuffer) }}

// A socket writes in the background. So a broker that has stopped reading holds up no call, which could then be ended
// only by closing a connection that other flows use, and whatever has gathered meanwhile shares a write.
type socket struct {
	conn    net.Conn
	silence time.Duration // how long a live broker may say nothing
	closed  chan struct{}
	closing sync.Once
	partial []byte // the start of a frame that the library has yet to finish

	mu      sync.Mutex
	pending []func(*bufio.Writer)
	writing bool
}

func newSocket(conn net.Conn, silence time.Duration) *socket {
	return &socket{conn: conn, silence: silence, closed: make(chan struct{})}
}

func (s *socket) Read(p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(s.silence)) // on a closed socket, Read has the better error
	n, err := s.conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("no heartbeat from the broker for %v", s.silence)
	}
	return n, err
}

// Write is for the library, which writes one frame at a time, and a long one in pieces.
func (s *socket) Write(p []byte) (int, error) {
	frame := append(s.partial, p...) //nolint:gocritic // it is handed on, or kept as the next partial
	if s.partial = frame; bytes.HasPrefix(frame, []byte("AMQP")) || len(frame) >= frameStart && len(frame) >= payloadSize(frame)+frameOverhead {
		s.partial = nil
		s.send(func(w *bufio.Writer) { _, _ = w.Write(frame) })
	}
	return len(p), nil
}

// send has whole frames written, after all that were sent before.
func (s *socket) send(write func(*bufio.Writer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending = append(s.pending, write); !s.writing {
		s.writing = true
		go s.drain()
	}
}

func (s *socket) drain() {
	w := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(w)
	w.Reset(s.conn)
	for writes := s.takePending(); writes != nil; writes = s.takePending() {
		for _, write := range writes {
			write(w)
		}
		if w.Flush() != nil {
			_ = s.Close() // the reader then reports it
		}
	}
}

func (s *socket) takePending() (writes []func(*bufio.Writer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, s.pending, s.writing = s.pending, nil, s.pending != nil
	return writes
}

// Close ends reads and writes at once. TLS would first try to say goodbye, which takes seconds on a blocked socket.
func (s *socket) Close() error {
	s.closing.Do(func() { close(s.closed) })
	if secure, ok := s.conn.(*tls.Conn); ok {
		return secure.NetConn().Close()
	}
	return s.conn.Close()
}
