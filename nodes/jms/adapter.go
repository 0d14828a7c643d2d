package jms

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"

	"flowbridge/nodes"
)

const (
	// linger keeps an unused JVM for the next attempt to reconnect.
	linger = 45 * time.Second
	// maxSilence ends a JVM that is frozen. A live one speaks every five seconds.
	maxSilence = 2 * time.Minute
)

// adapters holds the running JVMs by their launch. Its lock also guards their users and idle.
var adapters = struct {
	sync.Mutex
	running map[string]*adapter
}{running: map[string]*adapter{}}

// An adapter is one JVM. It is never restarted: once it has ended, its sessions
// fail, and the engine's next Open starts another.
type adapter struct {
	key    string
	users  int
	idle   *time.Timer
	output *output

	requests chan []byte
	// Losing life kills the JVM. The first cause given is what its sessions are told.
	life *nodes.Life
	// ready is closed when the Java code runs.
	ready chan struct{}

	mu       sync.Mutex
	lastID   int64
	calls    map[int64]chan<- answer
	sessions map[int64]*session
}

// An answer holds the result of a call, or a *failure.
type answer struct {
	result any
	err    error
}

// acquire returns the JVM for a launch, started if need be. It must be released.
func acquire(l launch, secrets []string, log *slog.Logger) (*adapter, error) {
	key := fmt.Sprintf("%#v", l)
	adapters.Lock()
	defer adapters.Unlock()
	a := adapters.running[key]
	if a == nil || a.life.Err() != nil {
		a = &adapter{
			key: key, output: &output{log: log, secrets: secrets}, requests: make(chan []byte), ready: make(chan struct{}),
			calls: map[int64]chan<- answer{}, sessions: map[int64]*session{},
		}
		if err := a.start(l); err != nil {
			return nil, err
		}
		adapters.running[key] = a
	}
	a.output.addSecrets(secrets)
	if a.users++; a.idle != nil {
		a.idle.Stop()
	}
	return a, nil
}

func (a *adapter) release() {
	adapters.Lock()
	defer adapters.Unlock()
	if a.users--; a.users == 0 {
		a.idle = time.AfterFunc(linger, a.stopIfUnused)
	}
}

func (a *adapter) stopIfUnused() {
	adapters.Lock()
	defer adapters.Unlock()
	if a.users == 0 {
		a.life.Lose(errors.New("the Java adapter was no longer needed"))
		if adapters.running[a.key] == a {
			delete(adapters.running, a.key)
		}
	}
}

func (a *adapter) start(l launch) (err error) {
	dir, err := os.MkdirTemp("", "flowbridge-jms-")
	if err != nil {
		return fmt.Errorf("cannot write the Java adapter's source: %w", err)
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	cmd, err := l.command(dir)
	if err != nil {
		return err
	}
	cmd.Stderr, cmd.WaitDelay = &stream{output: a.output}, time.Second
	// The adapter ends when this pipe closes, so it cannot outlive the engine.
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start Java: %w; %s", err, javaAdvice)
	}
	a.output.log.Info("started the Java adapter", "pid", cmd.Process.Pid, "java", l.java)
	a.life = nodes.NewLife(func(error) { _ = cmd.Process.Kill() })
	go a.write(stdin, encodeFrame(l.properties...))
	go a.supervise(cmd, stdout, dir)
	return nil
}

func (a *adapter) write(stdin io.Writer, frame []byte) {
	for {
		_, _ = stdin.Write(frame) // a broken pipe means that the JVM has ended, and supervise says why
		select {
		case frame = <-a.requests:
		case <-a.life.Done():
			return
		}
	}
}

// supervise reads the JVM's frames until it ends. No message is to blame for
// that, unless one used up the JVM's memory.
func (a *adapter) supervise(cmd *exec.Cmd, stdout io.Reader, sourceDir string) {
	frozen := time.AfterFunc(maxSilence, func() {
		a.life.Lose(nodes.Outage(fmt.Errorf("the Java adapter was silent for %v, and was stopped", maxSilence)))
	})
	defer frozen.Stop()
	frames, stray := bufio.NewReaderSize(stdout, 64<<10), &stream{output: a.output}
	frame, err := readFrame(frames, stray)
	_ = os.RemoveAll(sourceDir)
	ran := err == nil
	if ran {
		close(a.ready)
	}
	for ; err == nil; frame, err = readFrame(frames, stray) {
		frozen.Reset(maxSilence)
		a.dispatch(frame)
	}
	if errors.Is(err, errFrameDamaged) {
		a.life.Lose(nodes.Outage(fmt.Errorf("the Java adapter was stopped, since %w", err)))
	}
	_ = cmd.Wait() // its state says more
	stray.flush()
	cmd.Stderr.(*stream).flush()
	const outOfMemory = 3 // the status of -XX:+ExitOnOutOfMemoryError
	switch state := cmd.ProcessState; {
	case state.ExitCode() == outOfMemory:
		a.life.Lose(errors.New("the Java adapter ran out of memory: raise -Xmx in jms.java.options, or lower the client's prefetch"))
	case !state.Exited():
		a.life.Lose(nodes.Outage(fmt.Errorf("the Java adapter was killed (%v)", state)))
	case !ran:
		a.life.Lose(nodes.Outage(fmt.Errorf("%s could not run the adapter%s; %s", cmd.Path, a.output.lastWords(), javaAdvice)))
	default:
		a.life.Lose(nodes.Outage(fmt.Errorf("the Java adapter was killed or ended by itself (%v)%s", state, a.output.lastWords())))
	}
}

func (a *adapter) dispatch(frame []any) {
	if frame[0] == "alive" {
		return
	}
	id := frame[1].(int64)
	a.mu.Lock()
	call, s := a.calls[id], a.sessions[id]
	delete(a.calls, id)
	a.mu.Unlock()
	switch {
	case s != nil && frame[0] == "notice":
		s.notice(frame[2].(string))
	case s != nil:
		s.life.Lose(fmt.Errorf("the connection was lost: %s", a.output.hide(frame[2].(string))))
	case call == nil: // news of a session that is closed
	case frame[0] == "done":
		call <- answer{result: frame[2]}
	default:
		call <- answer{err: &failure{stage: frame[2].(string), index: int(frame[3].(int32)), text: a.output.hide(frame[4].(string))}}
	}
}

// request hands a call to the JVM. The answer may never come, if the JVM ends.
func (a *adapter) request(ctx context.Context, session int64, operation string, arguments ...any) (<-chan answer, error) {
	answered := make(chan answer, 1)
	id := register(a, a.calls, (chan<- answer)(answered))
	var err error
	select {
	case a.requests <- encodeFrame(append([]any{id, session, operation}, arguments...)...):
		return answered, nil
	case <-a.life.Done():
		err = a.life.Cause()
	case <-ctx.Done():
		err = ctx.Err()
	}
	unregister(a, a.calls, id)
	return nil, err
}

// register files a call or a session under an id that no other of either has.
func register[T any](a *adapter, in map[int64]T, item T) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastID++
	in[a.lastID] = item
	return a.lastID
}

func unregister[T any](a *adapter, from map[int64]T, id int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(from, id)
}
