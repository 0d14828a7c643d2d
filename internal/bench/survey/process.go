package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"flowbridge/engine"
	"flowbridge/internal/admin"
)

const (
	pollInterval = 5 * time.Millisecond
	patience     = 2 * time.Minute

	// anchor keeps the process there to be asked, once the flow that is timed has ended.
	anchor = "nodes: [{source: {generate: {every: 24h}}}, {sink: discard}]"
)

var token = rand.Text()

// A process is `flowbridge run` on the trial's flows folder. It writes to the files stdout and stderr.
type process struct {
	*trial
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	address string
	exited  chan struct{}
}

func (t *trial) command(args ...string) *exec.Cmd {
	cmd := exec.Command(t.binary, args...)
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), admin.TokenVariable+"="+token)
	return cmd
}

// start runs a flow under the name "timed", and returns once it has connected.
func (t *trial) start(flow string) *process {
	t.write("flows/timed.yaml", []byte(t.expand(flow)))
	t.write("flows/anchor.yaml", []byte(anchor))
	p := &process{trial: t, address: t.freeAddress(), exited: make(chan struct{})}
	p.cmd = t.command("run", "flows", "--admin", p.address)
	create := func(name string) *os.File {
		file, err := os.Create(t.path(name))
		t.must(err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	p.cmd.Stdout, p.cmd.Stderr = create("stdout"), create("stderr")
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	t.must(err)
	t.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // await and stop read the outcome
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it has ended, unless the trial failed
		<-p.exited
	})
	p.await("connect", func(s engine.FlowStatus) bool { return s.State == engine.Running || s.State == engine.Ended })
	return p
}

func (p *process) ask(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "http://"+p.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return fetch(request)
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: httpClients}, Timeout: patience}

func fetch(request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.300s", response.Status, reply)
	}
	return reply, err
}

func (p *process) await(what string, holds func(engine.FlowStatus) bool) (status engine.FlowStatus) {
	for start := time.Now(); ; {
		reply, err := p.ask(http.MethodGet, admin.Prefix+"/flows/timed", "")
		if err == nil && json.Unmarshal(reply, &status) == nil && holds(status) {
			return status
		}
		waited := time.Since(start)
		if waited > patience {
			p.Fatalf("the flow did not %s: %v %s", what, err, reply)
		}
		select {
		case <-p.exited:
			p.Fatalf("flowbridge ended with %v:\n%.2000s", p.cmd.ProcessState, p.read("stderr"))
		case <-time.After(pollInterval + waited/100): // asking must not become the work
		}
	}
}

// awaitEnded waits until the flow is done with a number of messages from its source.
func (p *process) awaitEnded(count int) engine.FlowStatus {
	var ended int64
	status := p.await("finish", func(s engine.FlowStatus) bool {
		ended = 0
		for _, n := range s.Latency.Buckets {
			ended += n
		}
		return s.InFlight == 0 && (ended >= int64(count) || s.State == engine.Ended)
	})
	p.expect("messages ended", int(ended), count)
	return status
}

var peakMemoryLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// stop returns the CPU time of the whole run, with any JVM's, and flowbridge's own peak memory in bytes, on Linux.
func (p *process) stop() (cpu time.Duration, peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if line := peakMemoryLine.FindSubmatch(status); line != nil {
		peak, _ = strconv.Atoi(string(line[1]))
	}
	p.must(p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.Fatalf("flowbridge did not stop on SIGTERM")
	}
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), peak << 10
}

// time records a row for a flow. The clock runs from its connecting until the last of the messages that feed gives it
// has ended. The CPU time is that beyond an idle run's, so it includes connecting and any JVM's start.
func (t *trial) time(row, flow string, feed func(*process)) engine.FlowStatus {
	p := t.start(flow)
	start := time.Now()
	feed(p)
	status := p.awaitEnded(t.count)
	took := time.Since(start)
	cpu, peak := p.stop()
	count := float64(t.count)
	t.record(flowTable, row, fmt.Sprintf("%s/s, %s µs, %d MB", figure(count/took.Seconds()), figure(float64((cpu-t.idleCPU()).Microseconds())/count), peak/1e6))
	return status
}

// idleCPU is the least that it takes to start and stop.
func (t *trial) idleCPU() time.Duration {
	if t.idle == 0 {
		var runs []time.Duration
		t.must((&trial{survey: t.survey}).attempt(func(empty *trial) {
			for range 3 {
				cpu, _ := empty.start(anchor).stop()
				runs = append(runs, cpu)
			}
		}))
		t.idle = slices.Min(runs)
	}
	return t.idle
}

// piped feeds a flow through its standard input.
func (t *trial) piped(l *layout) func(*process) {
	lines := t.orders(l).lines
	return func(p *process) {
		go func() {
			_, _ = p.stdin.Write(lines) // a flow that stops reading never finishes
			_ = p.stdin.Close()
		}()
	}
}

// backlog is the feed of a flow whose messages are waiting for it.
func backlog(*process) {}
