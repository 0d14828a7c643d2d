package main

import (
	"errors"
	"os"

	"flowbridge/internal/testbroker"
)

// A job is the two ends that contenders move messages between.
type job struct {
	settings
	source, target *end
	brokers        []*testbroker.Broker
	dir            string // for the contenders' files
}

// An end is a queue on a broker.
type end struct {
	client
	broker *testbroker.Broker
	queue  string
	link   *testbroker.Proxy // if set, contenders go through it
}

// A client works on one queue, over a connection that no contender uses.
type client interface {
	// on is the same client for another queue.
	on(queue string) client
	// renew leaves the queue empty, whatever the run before left behind in the broker.
	renew(quorum bool) error
	// fill returns once the queue holds every message of the tally.
	fill(*tally) error
	depth() (int, error)
	// drain takes as many messages as the tally has, and ticks each one off.
	drain(*tally) error
}

// newJob starts one broker of each kind.
func newJob(s settings, from, to testbroker.Kind) (_ *job, err error) {
	j := &job{settings: s}
	if j.dir, err = os.MkdirTemp("", "flowbridge-bench-"); err != nil {
		return nil, err
	}
	var targetErr error
	j.source, err = j.newEnd(from, "bench.source")
	j.target, targetErr = j.newEnd(to, "bench.target")
	if err := errors.Join(err, targetErr); err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *job) newEnd(kind testbroker.Kind, queue string) (_ *end, err error) {
	if len(j.brokers) == 0 || j.brokers[0].Kind != kind {
		broker, err := testbroker.Launch(kind, testbroker.Options{FullSpeed: true})
		if err != nil {
			return nil, err
		}
		j.brokers = append(j.brokers, broker)
	}
	e := &end{broker: j.brokers[len(j.brokers)-1], queue: queue}
	if kind == testbroker.RabbitMQ {
		e.client, err = newRabbitClient(e.broker, queue)
	} else {
		e.client = jmsClient{e.broker.JMS(untilExit{}), e.broker, queue}
	}
	return e, err
}

func (j *job) close() {
	for _, broker := range j.brokers {
		broker.Close()
	}
	os.RemoveAll(j.dir)
}

func (j *job) renew(quorum bool) error {
	return errors.Join(j.source.renew(quorum), j.target.renew(quorum))
}

func (j *job) brokerUsage() usage {
	var pids []int
	for _, broker := range j.brokers {
		pids = append(pids, broker.PID())
	}
	return usageOf(pids...)
}

// sibling is a queue beside this one.
func (e *end) sibling(suffix string) *end {
	return &end{e.on(e.queue + suffix), e.broker, e.queue + suffix, e.link}
}

// rabbit is for the workloads that run only on RabbitMQ.
func (e *end) rabbit() *rabbitClient { return e.client.(*rabbitClient) }

func (e *end) url(p testbroker.Protocol) string {
	if e.link != nil {
		return e.link.URL(p)
	}
	return e.broker.URL(p)
}
