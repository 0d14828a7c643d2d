package stompclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// goodbyeTimeout bounds Close.
	goodbyeTimeout = 1500 * time.Millisecond
	// lastWordsTimeout is how long a failed write waits for the reader to find out why.
	lastWordsTimeout = 250 * time.Millisecond
	// prodPause keeps a busy connection from answering each read with a write.
	prodPause = time.Millisecond
	// frameOverhead stands for a frame's headers when unread messages are weighed.
	frameOverhead = 512
)

var (
	// ErrClosed is what calls return after Close.
	ErrClosed = errors.New("the connection is closed")
	// ErrHungUp means that the server closed the connection and gave no reason.
	ErrHungUp = errors.New("the broker closed the connection")
)

// A Conn is a logged-in connection. Any number of goroutines may use it.
type Conn struct {
	Version Version
	// Server and Session are the headers of the CONNECTED frame.
	Server, Session string

	socket  net.Conn
	in      *patientReader
	reader  *reader
	beat    time.Duration
	prod    chan struct{}
	batches atomic.Uint64
	writing sync.Mutex
	closing atomic.Bool
	// lastEcho is the receipt id of the latest echo, and nil before ListenForEchoes.
	lastEcho atomic.Pointer[string]
	running  sync.WaitGroup

	endOnce sync.Once
	ended   chan struct{}
	cause   error // set before ended is closed

	mu         sync.Mutex
	expected   map[uint64]*Batch
	inbox      []Frame
	inboxBytes int
	arrived    chan struct{}
	readOn     chan struct{}
}

// Reading says how a connection treats what the server sends.
type Reading struct {
	// Ahead is how many bytes of messages may wait for Take. Past it the socket
	// is read only while a receipt is due, since that may lie behind them.
	Ahead int
	// NULInText is for servers that put a line feed after every frame, and let a
	// NUL into a body with no content-length. Without it, such a body is cut.
	NULInText bool
	// Prod is for servers that hold a small frame, or the end of a large one, back
	// until TCP has acknowledged what came before, which an idle client does only after
	// 40 ms. A heartbeat, whenever all that came has been read, has it done at once.
	Prod bool
	// Lost, if set, is called once if the connection ends other than by Close.
	Lost func(error)
}

func newConn(socket net.Conn, maxBody int) *Conn {
	in := &patientReader{socket: socket}
	return &Conn{
		socket: socket, in: in, reader: newReader(in, maxBody), expected: map[uint64]*Batch{}, prod: make(chan struct{}, 1),
		ended: make(chan struct{}), arrived: make(chan struct{}, 1), readOn: make(chan struct{}, 1),
	}
}

// Run starts reading, and sending heartbeats.
func (c *Conn) Run(reading Reading) {
	c.reader.nulInText = reading.NULInText
	if reading.Prod {
		c.in.hungry = c.prod
	}
	c.running.Go(func() {
		c.end(c.read(reading))
		if reading.Lost != nil && !c.closing.Load() {
			reading.Lost(c.cause)
		}
	})
	c.running.Go(c.sendHeartbeats)
}

func (c *Conn) read(reading Reading) error {
	// A server that hangs up right after refusing a frame does so for that reason.
	var refusal error
	for c.awaitRoom(reading.Ahead) {
		f, err := c.reader.next()
		if err != nil && refusal != nil {
			return refusal
		}
		if err != nil {
			return explainEOF(err)
		}
		refusal = nil
		switch {
		case f.Command == "RECEIPT", f.Command == "MESSAGE" && c.isEcho(&f):
			c.file(f.Get("receipt-id"), nil)
		case f.Command == "MESSAGE":
			c.deliver(f)
		case f.Command == "ERROR":
			if refusal = serverError(&f); !c.file(f.Get("receipt-id"), refusal) && !c.spoilEcho(refusal) {
				return refusal
			}
		}
	}
	return nil
}

func explainEOF(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "read" || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrHungUp
	}
	return err
}

// awaitRoom returns false if the connection ends first.
func (c *Conn) awaitRoom(ahead int) bool {
	for {
		c.mu.Lock()
		room := c.inboxBytes <= ahead || len(c.expected) > 0
		c.mu.Unlock()
		if room {
			return true
		}
		select {
		case <-c.readOn:
		case <-c.ended:
			return false
		}
	}
}

func (c *Conn) deliver(f Frame) {
	if c.closing.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox = append(c.inbox, f)
	c.inboxBytes += len(f.Body) + frameOverhead
	signal(c.arrived)
}

// Take waits for a message, and appends up to limit of those that have come. Once
// the connection has ended it returns none, as they could not be acknowledged.
func (c *Conn) Take(ctx context.Context, frames []Frame, limit int) ([]Frame, error) {
	for {
		if err := c.Err(); err != nil {
			return frames, err
		}
		c.mu.Lock()
		taken := c.inbox[:min(limit, len(c.inbox))]
		c.inbox = c.inbox[len(taken):]
		for i := range taken {
			c.inboxBytes -= len(taken[i].Body) + frameOverhead
		}
		frames = append(frames, taken...)
		clear(taken)
		c.mu.Unlock()
		if len(taken) > 0 {
			signal(c.readOn)
			return frames, nil
		}
		select {
		case <-c.arrived:
		case <-c.ended:
		case <-ctx.Done():
			return frames, ctx.Err()
		}
	}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (c *Conn) write(ctx context.Context, wire []byte) error {
	if err := cmp.Or(c.Err(), ctx.Err()); err != nil || len(wire) == 0 {
		return err
	}
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	c.writing.Lock()
	_, err := c.socket.Write(wire)
	c.writing.Unlock()
	if err == nil {
		return nil
	}
	select {
	case <-c.ended:
	case <-time.After(lastWordsTimeout):
		c.end(ErrHungUp)
	}
	return c.cause
}

// sendHeartbeats beats at twice the agreed rate, since some servers allow no slack.
func (c *Conn) sendHeartbeats() {
	ticks, beat := time.Tick(c.beat/2), []byte{'\n'} // no ticks if no rate was agreed
	for {
		select {
		case <-ticks:
		case <-c.prod:
		case <-c.ended:
			return
		}
		_ = c.write(context.Background(), beat) // a failure ends the connection
		time.Sleep(prodPause)
	}
}

func (c *Conn) end(cause error) {
	c.endOnce.Do(func() {
		c.cause = cause
		close(c.ended)
		// Closing TLS may wait on a peer that has stopped reading.
		if secure, ok := c.socket.(interface{ NetConn() net.Conn }); ok {
			_ = secure.NetConn().Close()
		} else {
			_ = c.socket.Close()
		}
	})
}

// Err tells why the connection ended, or is nil while it lasts.
func (c *Conn) Err() error {
	select {
	case <-c.ended:
		return c.cause
	default:
		return nil
	}
}

// Close gives the server a moment to confirm that it has read everything written
// so far, and ends the connection and every call on it. An error means that the
// server did not confirm.
func (c *Conn) Close() (err error) {
	if !c.closing.Swap(true) {
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
		defer cancel()
		err = c.Request(ctx, "DISCONNECT")
		c.end(ErrClosed)
	}
	c.running.Wait()
	return err
}
