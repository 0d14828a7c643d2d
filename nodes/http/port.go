package http

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// linger is how long requests wait for a closed source's successor. It outlasts a reload's drain.
	linger = 7 * time.Second
	// headPatience is the time for a TLS handshake, for a request's headers, and for a body that is not wanted.
	headPatience   = 10 * time.Second
	idlePatience   = time.Minute
	maxHeaderBytes = 64 << 10
	maxConnections = 10_000
)

// ports holds the ports that this process listens on, by number. Its lock covers their sources too.
var ports = struct {
	sync.RWMutex
	open map[string]*port
}{open: map[string]*port{}}

// A port outlives its sources for a moment, so that a reload refuses no connection.
type port struct {
	net.Listener
	host, number string
	server       *http.Server
	security     atomic.Pointer[tls.Config]
	// accepted is the security of the newest connection. Only the accepting goroutine uses it.
	accepted *tls.Config
	// sources holds, by path, those that are open or linger.
	sources map[string]*source
}

type securityKey struct{}

// attach has a source's port send it the requests for its path.
func attach(s *source) (err error) {
	ports.Lock()
	defer ports.Unlock()
	p := ports.open[s.port]
	if p != nil {
		if err := p.conflict(s); err != nil {
			return err
		}
	}
	if p != nil && p.host != s.host {
		for _, lingering := range p.sources {
			p.remove(lingering)
		}
		p = nil
	}
	if p == nil {
		if p, err = listen(s); err != nil {
			return err
		}
		ports.open[s.port] = p
	}
	if former := p.sources[s.Path]; former != nil {
		close(former.replaced)
	}
	p.sources[s.Path], s.on = s, p
	p.security.Store(s.security)
	return nil
}

func (p *port) conflict(s *source) error {
	for _, other := range p.sources {
		switch {
		case other.isClosed():
		case other.Path == s.Path:
			return fmt.Errorf("the flow %s serves this path on port %s already; give each source a path of its own", other.flow, s.port)
		case other.host != s.host || !sameClients(other.security, s.security) || !sameIdentity(other.security, s.security):
			return fmt.Errorf("the flow %s has port %s with another host or other `tls` settings; sources that share a port must agree on both", other.flow, s.port)
		}
	}
	return nil
}

func listen(s *source) (*port, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.host, s.port))
	if err != nil {
		return nil, err
	}
	p := &port{Listener: netutil.LimitListener(listener, maxConnections), host: s.host, number: s.port, sources: map[string]*source{}}
	p.security.Store(s.security)
	p.server = &http.Server{
		Handler: p, ReadTimeout: headPatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.link.Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, securityKey{}, p.accepted)
		},
	}
	go func() { _ = p.server.Serve(p) }() // it ends when the listener is closed
	return p, nil
}

func (p *port) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	if p.accepted = p.security.Load(); err == nil && p.accepted != nil {
		conn = tls.Server(conn, p.accepted)
	}
	return conn, err
}

// detach removes a closed source, unless another has taken its place by then.
func (p *port) detach(s *source) {
	time.AfterFunc(linger, func() {
		ports.Lock()
		defer ports.Unlock()
		if p.sources[s.Path] == s {
			p.remove(s)
		}
	})
}

func (p *port) remove(s *source) {
	delete(p.sources, s.Path)
	if close(s.replaced); len(p.sources) > 0 {
		return
	}
	delete(ports.open, p.number)
	_ = p.Close()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), headPatience)
		defer cancel()
		_ = p.server.Shutdown(ctx) // lets those who waited be told
		_ = p.server.Close()
	}()
}

// find gives the source with the path itself, or else with the longest prefix of it.
func (p *port) find(path string) (found *source) {
	ports.RLock()
	defer ports.RUnlock()
	if exact := p.sources[path]; exact != nil {
		return exact
	}
	for pattern, s := range p.sources {
		if prefix, wild := strings.CutSuffix(pattern, "*"); wild && strings.HasPrefix(path, prefix) && (found == nil || len(pattern) > len(found.Path)) {
			found = s
		}
	}
	return found
}

var noSuchPath = failure(http.StatusNotFound, "no flow serves this path")

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := &visit{w: w, r: r}
	defer v.leave()
	missing := noSuchPath
	for s := p.find(r.URL.Path); s != nil; s = p.find(r.URL.Path) {
		if s.serve(v) {
			return
		}
		select {
		case <-s.replaced:
			missing = unavailable("the flow has stopped")
		case <-r.Context().Done():
			panic(http.ErrAbortHandler) // to return would be to answer 200
		}
	}
	missing.write(w, headPatience)
}

// admits tells whether a connection, which may date from before a reload, was checked as the site demands.
func (s *site) admits(r *http.Request) bool {
	return sameClients(r.Context().Value(securityKey{}).(*tls.Config), s.security)
}

func sameClients(a, b *tls.Config) bool {
	return (a == nil) == (b == nil) && clientAuthorities(a).Equal(clientAuthorities(b))
}

func clientAuthorities(security *tls.Config) *x509.CertPool {
	if security == nil {
		return nil
	}
	return security.ClientCAs
}

func sameIdentity(a, b *tls.Config) bool {
	return a == b || slices.EqualFunc(a.Certificates[0].Certificate, b.Certificates[0].Certificate, bytes.Equal)
}
