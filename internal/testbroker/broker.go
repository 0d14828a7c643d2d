// Package testbroker runs throwaway message brokers on loopback, for tests and benchmarks.
//
// Tests call Shared, or Private if they stop the broker or change its settings; other programs call Launch.
// scripts/install-brokers installs what it runs. No process outlives the program that started it, however that ends.
package testbroker

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Kind names a broker product.
type Kind string

// The brokers, and the protocols that each one serves.
const (
	RabbitMQ  Kind = "RabbitMQ"  // AMQP, AMQP10, STOMP
	ActiveMQ5 Kind = "ActiveMQ5" // JMS (OpenWire, javax), STOMP
	ActiveMQ6 Kind = "ActiveMQ6" // JMS (OpenWire, jakarta), STOMP, AMQP10
	Artemis   Kind = "Artemis"   // JMS (core, jakarta), STOMP, AMQP10
	OpenMQ    Kind = "OpenMQ"    // JMS (jakarta), without TLS
)

// Protocol names a way to reach a broker. Except for JMS, it is also the scheme of a flow's URL.
type Protocol string

// The protocols. JMS stands for whichever one the broker's own Java client speaks.
const (
	AMQP   Protocol = "amqp"
	AMQP10 Protocol = "amqp10"
	STOMP  Protocol = "stomp"
	JMS    Protocol = "jms"
)

// Every broker requires a login and knows these two, which may both do everything.
const (
	User          = "bridge"
	Password      = "marker-s3cret"
	OtherUser     = "other"
	OtherPassword = `a:b\c@d/e%f` // needs escaping in URLs and STOMP frames
)

// Options are the settings of a broker that is not shared.
type Options struct {
	// Config holds extra lines: of rabbitmq.conf, of Artemis's broker properties,
	// or NAME=VALUE properties of OpenMQ or of ActiveMQ's BrokerService.
	Config []string
	// OptionalClientCert lets TLS clients in without a certificate.
	OptionalClientCert bool
	// FullSpeed gives the JVM its optimising compiler. That pays in benchmarks, and only delays short tests.
	FullSpeed bool
	// Join makes a RabbitMQ broker a node of another's cluster. That one must outlast it.
	Join *Broker
}

// product is what differs between kinds of broker.
type product struct {
	// ports holds each protocol's place in the broker's block of ports. Its TLS twin comes next.
	ports map[Protocol]int
	// command writes the configuration and returns the command that runs the broker in the foreground.
	command func(*Broker) (*exec.Cmd, error)
	// ready is what the broker prints once it serves clients.
	ready string
	// started, if set, finishes the set-up after each start.
	started func(*Broker) error
	counts  func(b *Broker, queue string) (ready, unacked int, err error)
}

var products = map[Kind]product{
	RabbitMQ: rabbitMQ, ActiveMQ5: activeMQ5, ActiveMQ6: activeMQ6, Artemis: artemis, OpenMQ: openMQ, PostgreSQL: postgreSQL,
	KafkaServer: kafka, Mosquitto: mosquitto, NATSServer: natsServer,
}

// patience bounds every wait for something that should happen. It is long because test machines are often overloaded.
const patience = 2 * time.Minute

// Broker is one broker, whose ports and data stay the same across restarts.
type Broker struct {
	Kind Kind
	TLS  Certificates

	product product
	options Options
	dir     *scratchDir
	ports   *portBlock

	mu      sync.Mutex
	process *process // nil while stopped
}

// Launch starts a broker and returns once it serves clients. The caller must Close it.
func Launch(kind Kind, options Options) (_ *Broker, err error) {
	b := &Broker{Kind: kind, product: products[kind], options: options}
	if b.ports, err = reservePorts(); err != nil {
		return nil, err
	}
	if b.dir, err = newScratchDir(string(kind)); err != nil {
		b.ports.release()
		return nil, err
	}
	if b.TLS, err = WriteCertificates(b.dir.path); err == nil {
		err = b.Start()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Start starts a stopped broker and returns once it serves clients.
func (b *Broker) Start() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process != nil {
		return fmt.Errorf("%s is already running", b.Kind)
	}
	cmd, err := b.product.command(b)
	if err != nil {
		return err
	}
	log, err := os.Create(b.path("broker.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir.path, log, log
	p, err := startProcess(cmd)
	if err != nil {
		return err
	}
	if err = p.awaitOutput(b.Log, b.product.ready); err == nil && b.product.started != nil {
		err = b.product.started(b)
	}
	if err != nil {
		p.end(syscall.SIGKILL)
		return fmt.Errorf("starting %s: %w\n%s", b.Kind, err, b.Log())
	}
	b.process = p
	return nil
}

// Stop shuts the broker down in good order, as an operator would.
func (b *Broker) Stop() { b.end(syscall.SIGTERM) }

// Kill ends the broker at once, as a crash would.
func (b *Broker) Kill() { b.end(syscall.SIGKILL) }

func (b *Broker) end(signal syscall.Signal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process != nil {
		b.process.end(signal)
		b.process = nil
	}
}

// Restart is Stop, then Start.
func (b *Broker) Restart() error {
	b.Stop()
	return b.Start()
}

// Wipe kills the broker and deletes its queues and messages. Start brings it back empty.
func (b *Broker) Wipe() error {
	b.Kill()
	return os.RemoveAll(b.path("data"))
}

// Close kills the broker and frees its files and ports.
func (b *Broker) Close() {
	b.Kill()
	b.dir.remove()
	b.ports.release()
}

// Log returns what the broker has printed since it last started.
func (b *Broker) Log() string {
	text, err := os.ReadFile(b.path("broker.log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// PID returns the id of the running broker's process.
func (b *Broker) PID() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.process.cmd.Process.Pid
}

// QueueCounts returns how many messages of a queue wait, and how many are delivered but not acknowledged, on RabbitMQ,
// ActiveMQ or Artemis. A quorum queue's counts lag by some seconds.
func (b *Broker) QueueCounts(queue string) (ready, unacked int, err error) {
	return b.product.counts(b, queue)
}

// Serves reports whether the broker speaks the protocol. The methods below panic on one that it does not.
func (b *Broker) Serves(p Protocol) bool { return b.product.ports[p] != 0 }

// Addr returns the host and port of a protocol.
func (b *Broker) Addr(p Protocol) string { return loopback(b.port(p)) }

// TLSAddr returns the host and port of a protocol over TLS.
func (b *Broker) TLSAddr(p Protocol) string { return loopback(b.port(p) + 1) }

// URL returns the URL for a flow's connection, with the login of User. For JMS, see Provider.
func (b *Broker) URL(p Protocol) string { return loginURL(string(p), b.Addr(p)) }

// TLSURL is URL over TLS. The broker asks for the client certificate in b.TLS.
func (b *Broker) TLSURL(p Protocol) string { return loginURL(string(p)+"s", b.TLSAddr(p)) }

func (b *Broker) port(p Protocol) int {
	if !b.Serves(p) {
		panic(fmt.Sprintf("%s does not serve %s", b.Kind, p))
	}
	return b.ports.first + b.product.ports[p]
}

func (b *Broker) path(name string) string { return filepath.Join(b.dir.path, name) }

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func loginURL(scheme, addr string) string {
	return (&url.URL{Scheme: scheme, User: url.UserPassword(User, Password), Host: addr}).String()
}

// cachePath names a file in the folder that scripts/install-brokers fills.
func cachePath(names ...string) string {
	root := os.Getenv("XDG_CACHE_HOME")
	if root == "" {
		root = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(root, "flowbridge", filepath.Join(names...))
}

var errNotInstalled = errors.New("not installed: run `make brokers`, or leave the broker tests out with -short")
