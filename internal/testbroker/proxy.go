package testbroker

import (
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Proxy passes TCP connections to a broker, and breaks them on request. It is far cheaper than a restart,
// and works on a shared broker.
type Proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	links    map[*link]bool
	accepted int
	refusing bool
	stalled  [2]bool // by direction
	delay    time.Duration
	newTap   func() func([]byte)
}

// link is a client's connection and the one made for it.
type link struct {
	client, broker net.Conn
	stranded       bool
}

const (
	toBroker = iota
	toClient
)

// What one direction holds back at most. With few reads, a delay would grow for a client that makes many small writes.
const (
	readsAhead = 2048
	bytesAhead = 2 << 20
)

// NewProxy listens on a free port and passes connections to the target address, until the test ends.
func NewProxy(t T, target string) *Proxy {
	t.Helper()
	return newProxyAt(t, loopback(0), target)
}

func newProxyAt(t T, addr, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	Must(t, err)
	p := &Proxy{listener: listener, target: target, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.Refuse()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Addr returns the host and port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL is Broker.URL by way of the proxy.
func (p *Proxy) URL(protocol Protocol) string { return loginURL(string(protocol), p.Addr()) }

// Cut closes every open connection. Bytes held by a stall are lost.
func (p *Proxy) Cut() {
	p.change(func() {
		for l := range p.links {
			p.drop(l)
		}
	})
}

// Refuse closes new connections as soon as they are made, until Restore.
func (p *Proxy) Refuse() { p.change(func() { p.refusing = true }) }

// Stall holds back all bytes but keeps connections open, as a dead network does, until Restore.
func (p *Proxy) Stall() { p.change(func() { p.stalled = [2]bool{true, true} }) }

// StallReplies holds back only what the broker sends, so that it takes messages whose confirms do not arrive.
func (p *Proxy) StallReplies() { p.change(func() { p.stalled[toClient] = true }) }

// Strand stalls the open connections until Cut, and lets new ones through, as when the client's host has died.
func (p *Proxy) Strand() {
	p.change(func() {
		for l := range p.links {
			l.stranded = true
		}
	})
}

// Delay makes bytes arrive later by d in each direction, until Restore.
func (p *Proxy) Delay(d time.Duration) { p.change(func() { p.delay = d }) }

// Restore undoes Refuse, the stalls and Delay.
func (p *Proxy) Restore() { p.change(func() { p.refusing, p.stalled, p.delay = false, [2]bool{}, 0 }) }

// Tap calls newTap for each new connection, and shows what the client sends to the result before passing it on.
// A tap that blocks holds the bytes back.
func (p *Proxy) Tap(newTap func() func(sent []byte)) { p.change(func() { p.newTap = newTap }) }

// Accepted counts the connections that clients have made, refused ones included.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Open counts the connections that are open now.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

// drop needs the lock.
func (p *Proxy) drop(l *link) {
	l.client.Close()
	l.broker.Close()
	delete(p.links, l)
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.change(func() {
			p.accepted++
			if p.refusing || !p.connect(client) {
				client.Close()
			}
		})
	}
}

// connect needs the lock.
func (p *Proxy) connect(client net.Conn) bool {
	broker, err := net.Dial("tcp", p.target)
	if err != nil {
		return false
	}
	l := &link{client: client, broker: broker}
	p.links[l] = true
	p.pass(l, toBroker, client, broker)
	p.pass(l, toClient, broker, client)
	return true
}

// pass copies one direction of a link. Reading runs ahead of writing, so a delay adds latency without limiting the rate.
func (p *Proxy) pass(l *link, direction int, from, to net.Conn) {
	type chunk struct {
		data []byte
		read time.Time
	}
	tap := func([]byte) {}
	if p.newTap != nil && direction == toBroker {
		tap = p.newTap()
	}
	chunks, room := make(chan chunk, readsAhead), semaphore.NewWeighted(bytesAhead)
	p.running.Go(func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			_ = room.Acquire(context.Background(), int64(n)) // fails only with its context
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now()}
		}
	})
	p.running.Go(func() {
		for c := range chunks {
			time.Sleep(time.Until(c.read.Add(p.awaitFlow(l, direction))))
			tap(c.data)
			if _, err := to.Write(c.data); err != nil {
				from.Close()
			}
			room.Release(int64(len(c.data)))
		}
		p.awaitFlow(l, direction) // a dead network does not carry the news of a close either
		p.change(func() { p.drop(l) })
	})
}

// awaitFlow waits out a stall and returns the delay.
func (p *Proxy) awaitFlow(l *link, direction int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	for (p.stalled[direction] || l.stranded) && p.links[l] {
		p.changed.Wait()
	}
	return p.delay
}
