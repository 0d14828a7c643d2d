package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A mover is a contender at work.
type mover interface {
	// failure is nil while it is still running.
	failure() error
	usage() usage
	// stop returns what it printed.
	stop() (string, error)
}

// during stops the mover once the work is done, however that ends.
func during(m mover, work func() error) (err error) {
	defer func() {
		output, stopErr := m.stop()
		if err = errors.Join(err, stopErr); err != nil {
			err = fmt.Errorf("%w\n%.5000s", err, output)
		}
	}()
	return work()
}

// usage is what some processes have taken so far.
type usage struct {
	cpu            float64 // seconds
	resident, peak float64 // MB
	private        float64 // what is resident and not pages of files, such as the binary
}

var unknownUsage = usage{math.NaN(), math.NaN(), math.NaN(), math.NaN()}

// cpuSince is NaN where the kernel's ticks of 10 ms are too coarse to tell.
func (u usage) cpuSince(before usage) float64 {
	if taken := u.cpu - before.cpu; taken >= 0.05 {
		return taken
	}
	return math.NaN()
}

// usageOf adds up the processes and their children, such as the JVM of a jms connection.
func usageOf(pids ...int) (u usage) {
	all, err := procfs.AllProcs()
	if err != nil {
		return unknownUsage
	}
	for _, p := range all {
		stat, err := p.Stat() // fails for one that has just ended
		if err != nil || !slices.Contains(pids, stat.PID) && !slices.Contains(pids, stat.PPID) {
			continue
		}
		status, _ := p.NewStatus()
		u.cpu += stat.CPUTime()
		u.resident += float64(status.VmRSS) / 1e6
		u.peak += float64(status.VmHWM) / 1e6
		u.private += float64(status.RssAnon) / 1e6
	}
	return u
}

type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

// startProcess takes the results of a function that makes a command.
func startProcess(cmd *exec.Cmd, err error) (mover, error) {
	if err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // failure reads the outcome
		close(p.exited)
	}()
	return p, nil
}

func (p *process) failure() error {
	select {
	case <-p.exited:
		return fmt.Errorf("it ended early: %v", p.cmd.ProcessState)
	default:
		return nil
	}
}

func (p *process) usage() usage { return usageOf(p.cmd.Process.Pid) }

// suspendedFor keeps the process still during the work. The shell sends the signals, which Go lacks on some systems.
func (p *process) suspendedFor(work func() error) error {
	signal := func(name string) error {
		return exec.Command("sh", "-c", fmt.Sprintf("kill -s %s %d", name, p.cmd.Process.Pid)).Run()
	}
	return errors.Join(signal("STOP"), work(), signal("CONT"))
}

func (p *process) stop() (string, error) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has already ended
	select {
	case <-p.exited:
		return p.output.String(), nil
	case <-time.After(stallLimit):
		return "", errors.Join(errors.New("it did not stop on SIGTERM"), p.cmd.Process.Kill())
	}
}
