package admin

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"flowbridge/internal/console"
	"flowbridge/internal/message"
)

const (
	// DefaultAddress is where the server listens unless told otherwise, or the port is taken.
	DefaultAddress = "127.0.0.1:7464"

	// maxRequest has room for the largest message in base64.
	maxRequest = message.MaxSize * 3 / 2
	// stopPatience is how long a stop waits for requests to wind up.
	stopPatience = 30 * time.Second

	actorHeader = "Flowbridge-Actor"
)

var errStopping = errors.New("the engine is stopping")

// ServerOptions need only Data.
type ServerOptions struct {
	// Data is the data folder, whose store the caller has locked.
	Data string
	// Address is a host and port. With no host it is on loopback.
	Address string
	// Token is kept in the data folder, and generated at first, unless it is given.
	Token string
	// ReadToken, if given, opens only the routes that change nothing.
	ReadToken string
	// Hosts are names that browsers may use, besides localhost and those in Address and Cert.
	Hosts []string
	// Cert and Key are PEM files, which turn TLS on.
	Cert, Key string
	Log       *slog.Logger
}

// A Server serves the API and the console of a running engine.
type Server struct {
	// URL reaches the server from this machine.
	URL string
	// Exposed says that other machines can reach it too.
	Exposed bool

	data        string
	tokens      []token
	signOuts    *signOuts
	hosts       []string
	certificate *x509.Certificate
	secret      string
	listener    net.Listener
	http        *http.Server
	stop        context.CancelCauseFunc
}

// Listen takes the server's port. Requests wait there until Serve.
func Listen(service *Service, options ServerOptions) (_ *Server, err error) {
	if options.Token == "" {
		if options.Token, err = ensureToken(options.Data); err != nil {
			return nil, fmt.Errorf("cannot keep the admin token: %w", err)
		}
	}
	host, _, _ := net.SplitHostPort(options.Address)
	s := &Server{data: options.Data, tokens: []token{{text: options.Token}}, hosts: append([]string{"localhost", host}, options.Hosts...), secret: rand.Text()}
	s.signOuts = newSignOuts(service.store)
	if options.ReadToken == options.Token {
		return nil, errors.New(ReadTokenVariable + " must differ from the admin token")
	} else if options.ReadToken != "" {
		s.tokens = append(s.tokens, token{text: options.ReadToken, readOnly: true})
	}
	var pair tls.Certificate
	if options.Cert != "" {
		if pair, err = tls.LoadX509KeyPair(options.Cert, options.Key); err != nil {
			return nil, fmt.Errorf("cannot use --admin-cert and --admin-key: %w", err)
		}
	}
	if s.listener, err = listen(options.Address, DefaultAddress); err != nil {
		return nil, fmt.Errorf("cannot start the admin server; give --admin another address, or `off`: %w", err)
	}
	address := *s.listener.Addr().(*net.TCPAddr)
	if s.Exposed = !address.IP.IsLoopback(); address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	s.URL = "http://" + address.String()
	if s.certificate = pair.Leaf; s.certificate != nil {
		s.URL = "https://" + address.String()
		s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}

	handler := sync.OnceValue(func() http.Handler { return s.handler(service) }) // a short run never needs it
	var requests context.Context
	requests, s.stop = context.WithCancelCause(context.Background())
	s.http = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	if options.Log != nil {
		s.http.ErrorLog = slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn)
	}
	return s, nil
}

func listen(address, preferred string) (net.Listener, error) {
	if address != "" {
		if strings.HasPrefix(address, ":") {
			address = "127.0.0.1" + address
		}
		return net.Listen("tcp", address)
	}
	if listener, err := net.Listen("tcp", preferred); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// Serve starts to answer, and tells the data folder where.
func (s *Server) Serve() error {
	go func() { _ = s.http.Serve(s.listener) }() // it ends only by Close
	where := whereabouts{URL: s.URL, Secret: s.secret}
	if s.certificate != nil {
		where.Certificate = s.certificate.Raw
	}
	return where.save(s.data)
}

// Close interrupts the requests under way, and waits for them to wind up.
func (s *Server) Close() {
	ForgetAddress(s.data)
	s.stop(errStopping)
	ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	_ = s.listener.Close()
}

func (s *Server) handler(service *Service) http.Handler {
	mux := http.NewServeMux()
	for _, route := range Routes {
		mux.Handle(route.Method+" "+Prefix+route.Path, s.guard(route.Changes, func(w http.ResponseWriter, r *http.Request, _ token) { route.handle(service, w, r) }))
	}
	s.serveSessions(mux)
	console.Mount(mux)
	service.monitor(mux)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if challenge := r.Header.Get(challengeHeader); challenge != "" {
			w.Header().Set(proofHeader, proof(s.secret, challenge))
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return s.checkHost(mux)
}
