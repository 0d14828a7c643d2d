package main

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"flowbridge/internal/testbroker"
)

// A contender moves messages from a job's source to its target, and acknowledges each only once the target has stored it.
type contender struct {
	name  string
	start starter
	// unordered excuses a contender that was tuned at the cost of order.
	unordered bool
	// share divides the number of messages, for one that is slow.
	share int
	// staysWarm keeps one that has a JVM running between its runs, with the code that it has compiled.
	staysWarm bool
}

type starter func(*job) (mover, error)

func startBare(from, to testbroker.Protocol) starter {
	return func(j *job) (mover, error) {
		self, err := os.Executable()
		return startProcess(exec.Command(self, bareCommand, j.source.url(from), j.source.queue, j.target.url(to), j.target.queue, strconv.Itoa(j.window)), err)
	}
}

// The flow leaves every setting at its default.
const flowFile = `connections:
  from: %s
  to: %s
nodes:
  - source: {connection: from, queue: %s}
  - sink: {connection: to, queue: %s}
`

func startFlowbridge(from, to testbroker.Protocol) starter {
	return func(j *job) (mover, error) {
		return startProcess(j.flowbridgeOn(j.dir, fmt.Sprintf(flowFile, j.source.connection(from), j.target.connection(to), j.source.queue, j.target.queue)))
	}
}

// connection is how a flow file reaches the end.
func (e *end) connection(p testbroker.Protocol) string {
	if p != jms {
		return e.url(p)
	}
	provider := e.broker.Provider(untilExit{})
	jars, _ := json.Marshal(provider.Jars)
	return fmt.Sprintf("{username: %s, password: %s, jms: {jars: %s, factory: {class: %s, properties: {brokerURL: %q}}}}",
		testbroker.User, testbroker.Password, jars, provider.Factory, provider.URL)
}

func (s settings) flowbridgeOn(dir, flow string) (*exec.Cmd, error) {
	file := filepath.Join(dir, "bench.yaml")
	if err := os.WriteFile(file, []byte(flow), 0o600); err != nil {
		return nil, err
	}
	return s.flowbridgeRun(dir, file)
}

// flowbridgeRun gives each run a new data folder within dir.
func (s settings) flowbridgeRun(dir, path string) (*exec.Cmd, error) {
	data := filepath.Join(dir, "data")
	return exec.Command(s.flowbridge, "run", path, "--data", data), os.RemoveAll(data)
}

func (s settings) bentoOn(dir, config string) (*exec.Cmd, error) {
	file := filepath.Join(dir, "bento.yaml")
	return exec.Command(s.bento, "-c", file), os.WriteFile(file, []byte("http: {enabled: false}\nlogger: {level: error}\n"+config), 0o600)
}

// Unless they are excluded, Bento sends on what it knows of each delivery as headers, which no other contender has to carry.
const bentoBridge = `input:
  amqp_0_9: {urls: [%q], queue: %s, prefetch_count: %d}
output:
  amqp_0_9:
    {urls: [%q], exchange: "", key: %s, persistent: true, max_in_flight: %d, content_type: application/json,
     message_id: '${! meta("amqp_message_id") }', metadata: {exclude_prefixes: [amqp_]}}
`

// startBento lets it send up to a number of messages at once, or with 0 the whole window.
func startBento(inFlight int) starter {
	return func(j *job) (mover, error) {
		config := fmt.Sprintf(bentoBridge, j.source.url(amqp091), j.source.queue, j.window, j.target.url(amqp091), j.target.queue, cmp.Or(inFlight, j.window))
		return startProcess(j.bentoOn(j.dir, config))
	}
}

//go:embed java/*.java
var javaPeers embed.FS

// startJava runs a class of the java folder. Ends.java reads the arguments.
func startJava(class string) starter {
	return func(j *job) (mover, error) {
		cmd, err := testbroker.JavaCommand(javaPeers, "peers", class, "Ends")
		if err != nil {
			return nil, fmt.Errorf("%w; `make bench` installs the peers' jars", err)
		}
		cmd.Args = append(cmd.Args, testbroker.User, testbroker.Password, strconv.Itoa(j.window))
		for _, e := range []*end{j.source, j.target} {
			protocol := jms
			if e.broker.Kind == testbroker.RabbitMQ {
				protocol = amqp091
			}
			cmd.Args = append(cmd.Args, string(e.broker.Kind), e.broker.Addr(protocol), e.queue)
		}
		return startProcess(cmd, nil)
	}
}

// runningShovel is part of the source's broker, and so has no usage of its own.
type runningShovel struct{ broker *testbroker.Broker }

func startShovel(j *job) (mover, error)       { return startShovelTo(j, j.target.url(amqp091)) }
func startDirectShovel(j *job) (mover, error) { return startShovelTo(j, "") }

func startShovelTo(j *job, url string) (mover, error) {
	return runningShovel{j.source.broker}, j.source.broker.StartShovel("bench", j.source.queue, url, j.target.queue, j.window)
}

func (runningShovel) failure() error          { return nil }
func (runningShovel) usage() usage            { return unknownUsage }
func (s runningShovel) stop() (string, error) { return "", s.broker.StopShovel("bench") }
