package stompclient

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// A Batch is a run of frames that leaves in one write, and the server's answers
// to those that asked for a receipt. One goroutine builds it: Start, headers, End.
type Batch struct {
	conn   *Conn
	number uint64
	buffer *[]byte
	wire   []byte

	// The frame being built.
	start   int
	receipt bool
	mistake error

	// Guarded by conn.mu once the batch is written.
	answers    []answer
	marked     bool
	unanswered int
	answered   chan struct{}
}

type answer struct {
	err       error
	overtaken bool
}

const markID = "mark"

// ErrUnanswered is the Answer to a frame that got neither a receipt nor an error.
var ErrUnanswered = errors.New("the broker has not answered")

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// maxKeptBuffer lets the memory of one huge message go.
const maxKeptBuffer = 4 << 20

// NewBatch may be called from any goroutine.
func (c *Conn) NewBatch() *Batch {
	buffer := buffers.Get().(*[]byte)
	return &Batch{conn: c, number: c.batches.Add(1), buffer: buffer, wire: (*buffer)[:0]}
}

// Start begins a frame.
func (b *Batch) Start(command string) {
	b.start, b.receipt, b.mistake = len(b.wire), false, nil
	b.wire = append(append(b.wire, command...), '\n')
}

// Header adds a header. One that the version cannot hold fails the frame at End.
func (b *Batch) Header(name, value string) {
	v := b.conn.Version
	switch {
	case strings.IndexByte(name, 0) >= 0 || strings.IndexByte(value, 0) >= 0:
		b.Fail(fmt.Errorf("header %q holds a NUL, which STOMP cannot carry", name))
	case v == V10 && (strings.ContainsAny(name, ":\r\n") || strings.ContainsAny(value, "\r\n") || value != strings.TrimSpace(value)):
		b.Fail(fmt.Errorf("header %q holds a line break or outer spaces, which STOMP 1.0 cannot carry", name))
	}
	b.wire = append(v.appendEscaped(b.wire, name), ':')
	b.wire = append(v.appendEscaped(b.wire, value), '\n')
}

// Number adds a header that holds a number.
func (b *Batch) Number(name string, value int64) {
	b.wire = append(append(b.wire, name...), ':')
	b.wire = append(strconv.AppendInt(b.wire, value, 10), '\n')
}

// AskReceipt makes the frame the batch's next one to be answered, counting from 0.
func (b *Batch) AskReceipt() {
	b.receipt = true
	b.wire = append(b.appendReceiptID(append(b.wire, "receipt:"...)), '\n')
}

func (b *Batch) appendReceiptID(to []byte) []byte {
	return strconv.AppendInt(append(strconv.AppendUint(to, b.number, 10), '.'), int64(len(b.answers)), 10)
}

// AskMark asks for a receipt that nobody waits for, and that only serves Overtaken.
func (b *Batch) AskMark() { b.wire = fmt.Appendf(b.wire, "receipt:%d.%s\n", b.number, markID) }

// Fail makes End leave the frame out, and return the first such error.
func (b *Batch) Fail(err error) {
	if b.mistake == nil {
		b.mistake = err
	}
}

// End finishes the frame. A body that holds a NUL needs a content-length header.
// After an error the batch is as it was before Start.
func (b *Batch) End(body []byte) error {
	if b.mistake != nil {
		b.wire = b.wire[:b.start]
		return b.mistake
	}
	b.wire = append(append(append(b.wire, '\n'), body...), 0)
	if b.receipt {
		b.answers = append(b.answers, answer{err: ErrUnanswered})
	}
	return nil
}

// Add is Start to End for a frame with no body.
func (b *Batch) Add(command string, receipt bool, headers ...Header) error {
	b.Start(command)
	for _, h := range headers {
		b.Header(h.Name, h.Value)
	}
	if receipt {
		b.AskReceipt()
	}
	return b.End(nil)
}

// Size is the number of bytes built so far.
func (b *Batch) Size() int { return len(b.wire) }

// Write sends the batch, once. If the context ends first, so does the connection,
// since half a frame may have left.
func (b *Batch) Write(ctx context.Context) error {
	b.conn.expect(b)
	err := b.conn.write(ctx, b.wire)
	if cap(b.wire) <= maxKeptBuffer {
		*b.buffer = b.wire
		buffers.Put(b.buffer)
	}
	b.wire, b.buffer = nil, nil
	return err
}

// Wait returns nil once every frame that asked for a receipt has its Answer.
func (b *Batch) Wait(ctx context.Context) error {
	var err error
	select {
	case <-b.answered:
		return nil
	case <-b.conn.ended:
		err = b.conn.cause
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case <-b.answered:
		return nil
	default:
		return err
	}
}

// Answer is nil for a receipt, a *ServerError for a refusal, or ErrUnanswered.
func (b *Batch) Answer(receipt int) error {
	b.conn.mu.Lock()
	defer b.conn.mu.Unlock()
	return b.answers[receipt].err
}

// Overtaken tells whether a frame was answered later than the batch's mark.
func (b *Batch) Overtaken(receipt int) bool {
	b.conn.mu.Lock()
	defer b.conn.mu.Unlock()
	return b.answers[receipt].overtaken
}

// Request sends one frame with no body, and waits for its answer.
func (c *Conn) Request(ctx context.Context, command string, headers ...Header) error {
	b := c.NewBatch()
	if err := b.Add(command, true, headers...); err != nil {
		return err
	}
	return b.Do(ctx)
}

// Do is Write and then Result.
func (b *Batch) Do(ctx context.Context) error {
	if err := b.Write(ctx); err != nil {
		return err
	}
	return b.Result(ctx)
}

// Result is Wait, except that it returns the first refusal among the answers.
func (b *Batch) Result(ctx context.Context) error {
	err := b.Wait(ctx)
	for i := range b.answers {
		if refusal, ok := errors.AsType[*ServerError](b.Answer(i)); ok {
			return refusal
		}
	}
	return err
}

// expect has the answers to b filed as they come.
func (c *Conn) expect(b *Batch) {
	b.unanswered, b.answered = len(b.answers), make(chan struct{})
	if b.unanswered == 0 {
		close(b.answered)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected[b.number] = b
	signal(c.readOn)
}

// file keeps a receipt or refusal, and tells whether anyone had asked for it.
func (c *Conn) file(receiptID string, refusal error) bool {
	batchText, indexText, _ := strings.Cut(receiptID, ".")
	number, _ := strconv.ParseUint(batchText, 10, 64)
	index, err := strconv.Atoi(indexText)
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.expected[number]
	if b != nil && indexText == markID && refusal == nil {
		b.marked = true
		return true
	}
	if b == nil || err != nil || index < 0 || index >= len(b.answers) || !errors.Is(b.answers[index].err, ErrUnanswered) {
		return false
	}
	b.answers[index] = answer{refusal, b.marked}
	if b.unanswered--; b.unanswered == 0 {
		delete(c.expected, number)
		close(b.answered)
	}
	return true
}
