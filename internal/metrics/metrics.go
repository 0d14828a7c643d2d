// Package metrics shows an engine's status to Prometheus. It counts nothing
// itself, so messages pay nothing for it, and its labels come only from flow files.
package metrics

import (
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"flowbridge/engine"
)

// A Snapshot is what one scrape shows.
type Snapshot struct {
	Flows []engine.FlowStatus
	// DeadLetters and Parked count what the store holds of each flow, running or not, if StoreUp.
	DeadLetters, Parked map[string]int
	StoreUp             bool
	// Problems counts those in the flow files now.
	Problems      int
	RejectedSaves int64
}

// Handler takes a snapshot for each scrape.
func Handler(take func() Snapshot) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(take), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Scrapes need no token, so they may not pile up on the flows.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError})
}

type metric struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("flowbridge_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{gauge(name+"_total", help, labels...).Desc, prometheus.CounterValue}
}

var (
	storeUp       = gauge("store_up", "Whether the store answered.")
	problems      = gauge("flow_file_problems", "Problems in the flow files, which keep a save from being applied.")
	rejectedSaves = counter("rejected_saves", "Saves of the flow files that had problems.")

	flowState    = gauge("flow_state", "1 for the state that the flow is in, and 0 for the others.", "flow", "state")
	inFlight     = gauge("in_flight_messages", "Messages that have arrived and are not yet acknowledged.", "flow")
	deadLetters  = gauge("dead_letters", "Dead letters in the store.", "flow")
	parked       = gauge("parked_messages", "Parked messages in the store.", "flow")
	deadLettered = counter("dead_lettered", "Dead letters written.", "flow")
	reloads      = counter("reloads", "Saves that changed the flow.", "flow")
	latency      = gauge("message_duration_seconds", "Time from a message's arrival until its last copy has ended.", "flow").Desc

	ofNode     = []string{"flow", "node", "kind"}
	entered    = counter("messages_in", "Messages that reached the node.", ofNode...)
	left       = counter("messages_out", "Messages that the node passed on or, at a sink, that were confirmed.", ofNode...)
	dropped    = counter("messages_dropped", "Messages that the node dropped.", ofNode...)
	failed     = counter("messages_failed", "Messages that went to the node's on_error.", ofNode...)
	retried    = counter("retries", "Refused messages that were sent again.", ofNode...)
	waiting    = gauge("waiting_messages", "Messages that a source holds, or that wait at a sink or step.", ofNode...)
	outage     = gauge("node_outage", "Whether the node is waiting out an outage.", ofNode...)
	reconnects = counter("reconnects", "Connections made after the first.", ofNode...)
	notices    = counter("notices", "Warnings that status gives in full, as of messages that a broker dropped.", ofNode...)
)

// states always have a series, so that a rule can tell 0 from a flow that is gone.
var states = []engine.State{engine.Starting, engine.Running, engine.Waiting, engine.Paused, engine.Draining, engine.Standby, engine.Ended}

type collector func() Snapshot

// Describe is empty, as for any collector whose series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (take collector) Collect(to chan<- prometheus.Metric) {
	now, s := take(), scrape(to)
	s.add(storeUp, oneIf(now.StoreUp))
	s.add(problems, int64(now.Problems))
	s.add(rejectedSaves, now.RejectedSaves)
	for _, flow := range now.Flows {
		s.addFlow(flow)
	}
	if now.StoreUp {
		s.addStored(deadLetters, now.DeadLetters, now.Flows)
		s.addStored(parked, now.Parked, now.Flows)
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) add(m metric, value int64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.Desc, m.kind, float64(value), labels...)
	s.send(m.Desc, sample, err)
}

// send leaves out just the series of a flow whose file name is not UTF-8.
func (s scrape) send(desc *prometheus.Desc, sample prometheus.Metric, err error) {
	if err != nil {
		sample = prometheus.NewInvalidMetric(desc, err)
	}
	s <- sample
}

func (s scrape) addFlow(flow engine.FlowStatus) {
	s.add(flowState, 1, flow.Name, string(flow.State))
	for _, state := range states {
		if state != flow.State {
			s.add(flowState, 0, flow.Name, string(state))
		}
	}
	s.add(inFlight, int64(flow.InFlight), flow.Name)
	s.add(deadLettered, flow.DeadLettered, flow.Name)
	s.add(reloads, flow.Reloads, flow.Name)
	s.addLatency(flow.Name, flow.Latency)
	for _, node := range flow.Nodes {
		labels := []string{flow.Name, node.ID, node.Kind}
		s.add(entered, node.In, labels...)
		s.add(left, node.Out, labels...)
		s.add(dropped, node.Dropped, labels...)
		s.add(failed, node.Failed, labels...)
		if node.State != "" {
			s.add(retried, node.Retried, labels...)
			s.add(waiting, int64(node.Waiting), labels...)
			s.add(outage, oneIf(node.State == engine.Waiting), labels...)
			s.add(reconnects, node.Reconnects, labels...)
			s.add(notices, total(node.Notices), labels...)
		}
	}
}

func (s scrape) addLatency(flow string, l engine.Latency) {
	var count uint64
	upTo := map[float64]uint64{}
	for i, inBucket := range l.Buckets {
		if count += uint64(inBucket); i < len(engine.LatencyBounds) {
			upTo[engine.LatencyBounds[i].Seconds()] = count
		}
	}
	histogram, err := prometheus.NewConstHistogram(latency, count, l.Seconds, upTo, flow)
	s.send(latency, histogram, err)
}

func (s scrape) addStored(m metric, stored map[string]int, running []engine.FlowStatus) {
	counts := map[string]int{}
	for _, flow := range running {
		counts[flow.Name] = 0
	}
	maps.Copy(counts, stored)
	for flow, count := range counts {
		s.add(m, int64(count), flow)
	}
}

func total(counts map[string]int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
