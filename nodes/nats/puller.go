package nats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"flowbridge/internal/message"
	"flowbridge/nodes"
)

const pullLife = 5 * time.Second

// A puller is a source on a JetStream consumer. It makes its own pull requests,
// because the library's hold messages where nothing can report progress on them.
type puller struct {
	*client
	config      jetstream.ConsumerConfig
	pullSubject string
	inbox       *nats.Subscription
	// changed wakes Receive.
	changed chan struct{}
	// turn is closed once earlier connections hold no message. leftOver then counts those that they left.
	turn     chan struct{}
	leftOver int
	// undelivered counts the messages behind those.
	undelivered int

	mu sync.Mutex
	// held has the acknowledgement subject of each message, by its place in the stream.
	held  map[uint64]string
	ready []nodes.Received
	// owed and owedBytes count what the open pull request may still bring, and heardAt is its last sign of life.
	owed, owedBytes int
	heardAt         time.Time
	// sorting says that the open request brings the left-overs, in any order.
	sorting bool
}

func newPuller(c *client, consumer jetstream.Consumer) (_ *puller, err error) {
	info := consumer.CachedInfo()
	p := &puller{
		client: c, config: info.Config, changed: make(chan struct{}, 1), turn: make(chan struct{}), held: map[uint64]string{},
		pullSubject: jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
	}
	if p.inbox, err = c.conn.Subscribe(nats.NewInbox(), p.arrive); err != nil {
		return nil, err
	}
	go p.awaitTurn(consumer)
	go p.life.Every(min(p.config.AckWait/3, pullLife), p.reportProgress)
	return p, p.inbox.SetPendingLimits(-1, -1) // the pull requests are the limit
}

func (p *puller) Receive(ctx context.Context, batch []nodes.Received) ([]nodes.Received, error) {
	_, err := nodes.During(ctx, p.life, p.turn)
	for err == nil && p.life.Err() == nil {
		if batch = p.take(batch); len(batch) > 0 {
			return batch, nil
		}
		if err = p.life.Explain(p.pull(cap(batch))); err == nil {
			_, err = nodes.During(ctx, p.life, p.changed)
		}
	}
	return nil, cmp.Or(err, p.life.Cause())
}

func (p *puller) take(batch []nodes.Received) []nodes.Received {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sorting {
		if p.owed > 0 {
			return batch
		}
		p.sorting = false
		slices.SortFunc(p.ready, func(a, b nodes.Received) int { return cmp.Compare(a.Receipt.(uint64), b.Receipt.(uint64)) })
	}
	count := min(len(p.ready), cap(batch))
	batch = append(batch, p.ready[:count]...)
	clear(p.ready[:count])
	p.ready = p.ready[count:]
	return batch
}

// pull asks for messages, unless a request is open or the window is full.
func (p *puller) pull(want int) error {
	p.mu.Lock()
	want = min(cmp.Or(p.leftOver, want), p.link.Window-len(p.held), cmp.Or(p.config.MaxRequestBatch, p.link.Window))
	if p.owed > 0 || len(p.ready) > 0 || want <= 0 {
		p.mu.Unlock()
		return nil
	}
	p.owedBytes = p.pullBytes()
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, want, p.owedBytes, min(pullLife, cmp.Or(p.config.MaxRequestExpires, pullLife)))
	if p.leftOver > 0 {
		request, p.owedBytes = fmt.Appendf(nil, `{"batch":%d,"no_wait":true}`, want), 0
	}
	p.owed, p.heardAt, p.sorting, p.leftOver = want, time.Now(), p.leftOver > 0, 0
	p.mu.Unlock()
	return p.conn.PublishRequest(p.pullSubject, p.inbox.Subject, request)
}

// pullBytes always has room for one message. It is 0, for no limit, if the consumer allows less.
func (p *puller) pullBytes() int {
	bytes := max(p.link.WindowBytes/2, 2*int(p.conn.MaxPayload()))
	if most := p.config.MaxRequestMaxBytes; most > 0 && most < bytes {
		return 0
	}
	return bytes
}

func (p *puller) arrive(msg *nats.Msg) {
	defer nodes.Wake(p.changed)
	meta, err := msg.Metadata()
	if err != nil {
		p.endPull(msg.Header.Get("Status"), msg.Header.Get("Description"))
		return
	}
	m := toMessage(msg, message.Headers{Redelivered: meta.NumDelivered > 1, DeliveryCount: int(meta.NumDelivered)})
	m.Vendor = append(m.Vendor, message.Property{Name: "nats_sequence", Value: int64(meta.Sequence.Stream)})
	if m.Headers.Timestamp.IsZero() {
		m.Headers.Timestamp = meta.Timestamp
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed, p.owedBytes, p.heardAt = p.owed-1, p.owedBytes-msg.Size(), time.Now()
	if p.owedBytes == 0 { // the server ends a request that is filled to the byte without a word
		p.owed = 0
	}
	if _, again := p.held[meta.Sequence.Stream]; !again { // as when a progress report came late
		p.ready = append(p.ready, nodes.Received{Message: m, Receipt: meta.Sequence.Stream})
	}
	p.held[meta.Sequence.Stream] = msg.Reply
}

func (p *puller) endPull(status, description string) {
	const noMessages, timedOut = 404, 408
	switch code, _ := strconv.Atoi(status); {
	case description == "Batch Completed": // owed says as much, and may by now be the next request's
		return
	case code != noMessages && code != timedOut && description != "Message Size Exceeds MaxBytes":
		p.life.Lose(nodes.Outage(fmt.Errorf("the consumer %s is out of reach: %s %s", p.config.Name, status, description)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed = 0
}

// reportProgress keeps the server from sending again what the flow still works on.
func (p *puller) reportProgress() {
	p.answerAll("+WPI")
	p.mu.Lock()
	forgotten := p.owed > 0 && time.Since(p.heardAt) > answerTimeout
	p.mu.Unlock()
	if forgotten {
		p.life.Lose(nodes.Outage(fmt.Errorf("the consumer %s does not answer", p.config.Name)))
	}
}

// answerAll says one thing of each held message, oldest first.
func (p *puller) answerAll(answer string) {
	p.mu.Lock()
	held := maps.Clone(p.held)
	p.mu.Unlock()
	for _, sequence := range slices.Sorted(maps.Keys(held)) {
		_ = p.conn.Publish(held[sequence], []byte(answer)) // a failure ends the connection
	}
}

// Ack waits for the server to confirm the last acknowledgement, which it takes after the others.
func (p *puller) Ack(ctx context.Context, acks []nodes.Ack) error {
	defer nodes.Wake(p.changed)
	for i, ack := range acks {
		p.mu.Lock()
		subject := p.held[ack.Receipt.(uint64)]
		delete(p.held, ack.Receipt.(uint64))
		p.mu.Unlock()
		if i == len(acks)-1 {
			return p.ask(ctx, func(ctx context.Context) error {
				_, err := p.conn.RequestWithContext(ctx, subject, nil)
				return err
			})
		}
		if err := p.conn.Publish(subject, nil); err != nil {
			return p.life.Explain(err)
		}
	}
	return nil
}

// Close hands back what is held, so that other sources on the consumer get it at once.
func (p *puller) Close() error {
	p.close(func() {
		_ = p.inbox.Unsubscribe() // it fails only on a broken connection
		p.answerAll("-NAK")
	})
	return nil
}
