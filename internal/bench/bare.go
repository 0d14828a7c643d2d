package main

import (
	"errors"
	"net/url"
	"strconv"

	"flowbridge/internal/testbroker"
)

// bareCommand makes this program the bare loop, so that it has a process to itself as flowbridge does.
const bareCommand = "bare-loop"

// A bareMessage holds no more than the benchmark's messages do.
type bareMessage struct {
	id, contentType string
	properties      map[string]any
	body            []byte
}

type bareSource interface {
	receive() (bareMessage, error)
	// acknowledge settles the oldest messages.
	acknowledge(count int) error
}

type bareTarget interface {
	// send does not wait for the broker.
	send(bareMessage) error
	// stored waits until the broker has stored more of the oldest messages, and counts them.
	stored() (int, error)
}

var (
	bareSources = map[testbroker.Protocol]func(broker *url.URL, queue string, window int) (bareSource, error){
		amqp091: openAMQPSource, stomp: openSTOMPSource,
	}
	bareTargets = map[testbroker.Protocol]func(broker *url.URL, queue string, window int) (bareTarget, error){
		amqp091: openAMQPTarget, amqp10: openAMQP10Target, stomp: openSTOMPTarget,
	}
)

// runBare is the least that a careful author would write: a connection each way, sends that do not wait for each other,
// and acknowledgements of what the target has stored. It returns only on failure.
func runBare(args []string) error {
	from, fromErr := url.Parse(args[0])
	to, toErr := url.Parse(args[2])
	window, err := strconv.Atoi(args[4])
	if err := errors.Join(fromErr, toErr, err); err != nil {
		return err
	}
	target, err := bareTargets[testbroker.Protocol(to.Scheme)](to, args[3], window)
	if err != nil {
		return err
	}
	source, err := bareSources[testbroker.Protocol(from.Scheme)](from, args[1], window)
	if err != nil {
		return err
	}
	failed := make(chan error)
	go func() { failed <- forward(source, target) }()
	go func() { failed <- acknowledge(source, target) }()
	return <-failed
}

func forward(source bareSource, target bareTarget) error {
	for {
		m, err := source.receive()
		if err == nil {
			err = target.send(m)
		}
		if err != nil {
			return err
		}
	}
}

func acknowledge(source bareSource, target bareTarget) error {
	for {
		count, err := target.stored()
		if err == nil {
			err = source.acknowledge(count)
		}
		if err != nil {
			return err
		}
	}
}

var errRefused = errors.New("the broker refused a message")
