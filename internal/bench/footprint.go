package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"flowbridge/internal/testbroker"
)

const (
	idleFlows = 1000
	// restTime lets the work of starting end before idleTime begins.
	restTime, idleTime = 2 * time.Second, 10 * time.Second
	// tries is how many starts and saves each run times.
	tries = 5
	// probeLimit bounds the messages that are sent to see one save take effect.
	probeLimit = 10_000
)

// idleFlow takes a number and a version. Each flow has a file and two queues of its own.
const idleFlow = `import: [connections.yaml]
nodes:
  - source: {connection: rabbit, queue: bench.source.%[1]d}
  - map: {properties: {version: %[2]d}}
  - sink: {connection: rabbit, queue: bench.target.%[1]d}
`

// A footprint is the outcome of one run.
type footprint struct {
	firstMessage, allConsuming, reload float64 // milliseconds
	resident                           float64 // MB
	cpu                                float64 // a percentage of one core
	connections                        float64
}

func (f footprint) String() string {
	return fmt.Sprintf("start %.0f ms, reload %.0f ms, %.0f MB, %.1f%% CPU", f.firstMessage, f.reload, f.resident, f.cpu)
}

func measureFootprint(s settings) (section, error) {
	s, field := s.or(0, 3), s.entrants([]contender{flowbridge})
	if len(field) == 0 {
		return section{}, nil
	}
	j, err := newJob(s, testbroker.RabbitMQ, testbroker.RabbitMQ)
	if err != nil {
		return section{}, err
	}
	defer j.close()
	f := fleet{j, filepath.Join(j.dir, "flows")}
	if err := f.prepare(); err != nil {
		return section{}, err
	}
	runs, err := inTurns(s.runs, field, func(contender) (footprint, error) { return f.run() })
	if err != nil {
		return section{}, err
	}

	result := section{
		title: "Footprint",
		method: fmt.Sprintf("Flows from RabbitMQ to RabbitMQ, each with a file and two queues of its own; medians of %d runs, each of %d starts, %v idle and %d saves.",
			s.runs, tries, idleTime, tries),
		columns: []string{"", "flowbridge"},
	}
	add := func(what string, goal float64, of func(footprint) float64) {
		value := median(runs[flowbridge.name], of)
		result.rows = append(result.rows, []string{what, figure(value)})
		if goal > 0 {
			result.targets = append(result.targets, atMost(what, value, goal))
		}
	}
	add("One flow: from exec to the first message arriving, ms", 100, func(f footprint) float64 { return f.firstMessage })
	add("1,000 flows: from exec until all consume, ms", 0, func(f footprint) float64 { return f.allConsuming })
	add("1,000 idle flows: resident MB", 200, func(f footprint) float64 { return f.resident })
	add("1,000 idle flows: % of one core", 1, func(f footprint) float64 { return f.cpu })
	connections := median(runs[flowbridge.name], func(f footprint) float64 { return f.connections })
	result.rows = append(result.rows, []string{"1,000 idle flows: connections that the broker sees", whole(int(connections))})
	add("From saving one flow of 1,000 until a message shows the change, ms", 100, func(f footprint) float64 { return f.reload })
	return result, nil
}

// A fleet is a folder of idle flows.
type fleet struct {
	*job
	folder string
}

func (f fleet) prepare() error {
	if err := os.Mkdir(f.folder, 0o700); err != nil {
		return err
	}
	library := fmt.Appendf(nil, "connections: {rabbit: %q}\n", f.source.url(amqp091))
	if err := os.WriteFile(filepath.Join(f.folder, "connections.yaml"), library, 0o600); err != nil {
		return err
	}
	for flow := range idleFlows {
		source, target := f.queues(flow)
		if err := errors.Join(f.save(flow, 0), source.declare(false), target.declare(false)); err != nil {
			return err
		}
	}
	return nil
}

func (f fleet) queues(flow int) (source, target *rabbitClient) {
	suffix := fmt.Sprint(".", flow)
	return f.source.sibling(suffix).rabbit(), f.target.sibling(suffix).rabbit()
}

func (f fleet) save(flow, version int) error {
	return os.WriteFile(filepath.Join(f.folder, fmt.Sprintf("flow-%d.yaml", flow)), fmt.Appendf(nil, idleFlow, flow, version), 0o600)
}

func (f fleet) run() (p footprint, err error) {
	if p.firstMessage, err = medianTime(f.timeFirstMessage); err != nil {
		return p, fmt.Errorf("starting: %w", err)
	}
	before, err := f.connections()
	if err != nil {
		return p, err
	}
	start := time.Now()
	m, err := startProcess(f.flowbridgeRun(f.dir, f.folder))
	if err != nil {
		return p, err
	}
	err = during(m, func() error {
		if err := f.awaitConsumers(m); err != nil {
			return fmt.Errorf("waiting for every flow to consume: %w", err)
		}
		p.allConsuming = milliseconds(time.Since(start))
		time.Sleep(restTime)
		rested := m.usage()
		time.Sleep(idleTime)
		idle := m.usage()
		p.resident, p.cpu = idle.resident, 100*(idle.cpu-rested.cpu)/idleTime.Seconds()
		after, err := f.connections()
		if err != nil {
			return err
		}
		p.connections = float64(after - before)
		p.reload, err = medianTime(f.timeReload)
		return err
	})
	return p, err
}

func (f fleet) awaitConsumers(m mover) error {
	flow := 0
	return await(m, idleFlows, func() (int, error) {
		for ; flow < idleFlows; flow++ {
			source, _ := f.queues(flow)
			if state, err := source.state(); err != nil || state.Consumers == 0 {
				return flow, err
			}
		}
		return flow, nil
	})
}

func (f fleet) connections() (int, error) {
	value, err := f.source.broker.Eval("length(rabbit_networking:local_connections())")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(value)
}

func medianTime(try func(int) (time.Duration, error)) (_ float64, err error) {
	times := make([]time.Duration, tries)
	for i := 0; i < tries && err == nil; i++ {
		times[i], err = try(i)
	}
	return median(times, milliseconds), err
}

// timeFirstMessage starts one flow, with a new data folder and a message waiting.
func (f fleet) timeFirstMessage(int) (took time.Duration, err error) {
	sent := newTally(1, 256)
	if err := errors.Join(f.renew(false), f.source.fill(sent)); err != nil {
		return 0, err
	}
	arrivals, err := f.target.rabbit().subscribe()
	if err != nil {
		return 0, err
	}
	defer arrivals.Close()
	start := time.Now()
	m, err := flowbridge.start(f.job)
	if err != nil {
		return 0, err
	}
	err = during(m, func() error {
		_, err := arrivals.next(sent)
		took = time.Since(start)
		return err
	})
	return took, err
}

// timeReload saves a flow, and sends it one message after another until one comes out with the new version.
func (f fleet) timeReload(try int) (time.Duration, error) {
	flow, version := try*idleFlows/tries, int(time.Now().UnixMilli())
	source, target := f.queues(flow)
	arrivals, err := target.subscribe()
	if err != nil {
		return 0, err
	}
	defer arrivals.Close()
	time.Sleep(restTime / 4) // for what is left of the last reload
	sent, start := newTally(probeLimit, 256), time.Now()
	if err := f.save(flow, version); err != nil {
		return 0, err
	}
	for n := range sent.count() {
		if _, err := source.send(sent, n); err != nil {
			return 0, err
		}
		d, err := arrivals.next(sent)
		if err != nil || fmt.Sprint(d.Headers["version"]) == strconv.Itoa(version) {
			return time.Since(start), err
		}
		time.Sleep(pace)
	}
	return 0, fmt.Errorf("%d messages went through without showing the saved change", probeLimit)
}
