package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"flowbridge/internal/envelope"
	"flowbridge/internal/message"
	"flowbridge/nodes"
)

const (
	batchCount = 512
	batchBytes = 1 << 20
)

// An Input is a file or stream that holds messages.
type Input struct {
	io.Reader
	// Name is their headers.destination.
	Name string
	// From is the end of those that need not be read again.
	From Position
	// Receipt, if set, makes a message's receipt from its end.
	Receipt func(Position) any

	// maxSize takes the place of message.MaxSize.
	maxSize int
}

func (in Input) limit() int { return cmp.Or(in.maxSize, message.MaxSize) }

// Emit takes charge of a batch. An error ends the reading.
type Emit func([]nodes.Received) error

// Read emits an input's messages, and holds none back while it waits for more. What
// does not fit the layout becomes a bad message, so an error is the input's or emit's.
func (l Layout) Read(in Input, emit Emit) error {
	r := &reading{Layout: l, in: in, emit: emit}
	read := r.lines
	switch l.Format {
	case Whole:
		read = r.whole
	case CSV:
		read = r.rows
	}
	if err := read(); err != nil {
		return err
	}
	return r.flush()
}

// Holds tells whether an input starts with the same content as led to in.From.
func (l Layout) Holds(in Input) (bool, error) {
	if l.Format == Whole {
		body, err := l.readWhole(in)
		return Position{}.after(body) == in.From, err
	}
	s := l.scan(in, l.lineLimit(in))
	return s.skipTo(in.From.Line) == in.From, s.failure()
}

func (l Layout) lineLimit(in Input) int {
	if l.Format == CSV {
		return min(in.limit(), maxRow)
	}
	return in.limit()
}

// A reading gathers one input's messages into batches.
type reading struct {
	Layout
	in   Input
	emit Emit
	err  error

	batch []nodes.Received
	size  int
	// spare messages are made many at a time, and more as the input proves long.
	spare []message.Message
	count int
}

// Read sends the batch off first, since the input may keep it waiting.
func (r *reading) Read(p []byte) (int, error) {
	if err := r.flush(); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}

func (r *reading) flush() error {
	if len(r.batch) > 0 && r.err == nil {
		r.err = r.emit(r.batch)
	}
	r.batch, r.size = nil, 0
	return r.err
}

func (r *reading) newMessage(body []byte) (m *message.Message) {
	if len(r.spare) == 0 {
		r.spare = make([]message.Message, min(r.count+1, 64, fullBuffer/(len(body)+1)+1))
	}
	m, r.spare = &r.spare[0], r.spare[1:]
	if m.Body = body; utf8.Valid(body) {
		m.BodyType = message.Text
	}
	return m
}

func (r *reading) add(m *message.Message, end Position, err error) {
	if r.count++; r.batch == nil {
		r.batch = make([]nodes.Received, 0, min(r.count, batchCount))
	}
	if m.Headers.Destination == "" {
		m.Headers.Destination = r.in.Name
	}
	received := nodes.Received{Message: m}
	if err != nil && r.in.Name != "" {
		err = fmt.Errorf("%q, %w", r.in.Name, err)
	}
	if err != nil {
		received.Err = nodes.BadMessage(err)
	}
	if r.in.Receipt != nil {
		received.Receipt = r.in.Receipt(end)
	}
	if r.batch, r.size = append(r.batch, received), r.size+len(m.Body); len(r.batch) == batchCount || r.size > batchBytes {
		_ = r.flush() // the next Read returns it
	}
}

func (r *reading) scanner() *scanner {
	s := r.scan(r, r.lineLimit(r.in))
	s.unsummed = r.in.Receipt == nil
	return s
}

func (r *reading) lines() error {
	s := r.scanner()
	s.skipTo(r.in.From.Line)
	for l, ok := s.next(); ok; l, ok = s.next() {
		var m *message.Message
		var err error
		switch {
		case l.tooLong:
			err = tooLong(s.limit)
		case len(bytes.TrimSpace(l.text)) == 0:
			continue
		case r.Format == Envelope:
			m, err = envelope.Parse(l.text)
		}
		if m == nil {
			m = r.newMessage(l.text)
		}
		if err != nil {
			err = fmt.Errorf("line %d: %w", l.Line, err)
		}
		r.add(m, l.Position, err)
	}
	return s.failure()
}

func (r *reading) whole() error {
	if r.in.From.Line > 0 {
		return nil
	}
	body, err := r.readWhole(r.in)
	if err != nil {
		return err
	}
	end := Position{}.after(body)
	if len(body) > r.in.limit() {
		body, err = bytes.Clone(body[:min(len(body), keptOfTooLong)]), fmt.Errorf("as a whole: %w", tooLong(r.in.limit()))
	}
	r.add(r.newMessage(body), end, err)
	return nil
}

// readWhole changes no byte, unless it was told the encoding.
func (l Layout) readWhole(in Input) ([]byte, error) {
	input := in.Reader
	if l.encoding != nil {
		input = l.decoded(input)
	}
	return io.ReadAll(io.LimitReader(input, int64(in.limit())+1))
}

func tooLong(limit int) error {
	return fmt.Errorf("it is longer than %s, and only its start was kept", humanize.IBytes(uint64(limit)))
}
