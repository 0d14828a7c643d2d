package testbroker

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
)

var jvms lazy[Kind, *jvm]

// jvm is a running JmsClient.java. Requests and answers are lines of JSON, matched by id so that calls can overlap.
type jvm struct {
	process *process // held so that the garbage collector does not close its tether

	mu       sync.Mutex
	requests *json.Encoder
	lastID   int64
	waiting  sync.Map // id to chan answer
	ended    chan struct{}
}

type answer struct {
	ID     int64
	Result json.RawMessage
	Error  string
}

func startJVM(provider Provider) (*jvm, error) {
	program := javaProgram{
		sources: javaSources,
		classes: []string{"JmsClient", "JmsMessages"},
		jars:    slices.Concat(provider.Jars, mavenJars("gson")),
		javax:   !provider.Jakarta,
	}
	cmd, err := program.command(append(Options{}.jvmFlags(), "-Dorg.apache.activemq.SERIALIZABLE_PACKAGES=java.lang,java.util"))
	if err != nil {
		return nil, err
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOutput.Close()
	cmd.Stdout, cmd.Stderr = childOutput, os.Stderr
	vm := &jvm{requests: json.NewEncoder(input), ended: make(chan struct{})}
	if vm.process, err = startProcess(cmd); err != nil {
		return nil, err
	}
	go vm.readAnswers(json.NewDecoder(output))
	return vm, nil
}

func (vm *jvm) readAnswers(answers *json.Decoder) {
	defer close(vm.ended)
	for {
		var a answer
		if answers.Decode(&a) != nil {
			return
		}
		if caller, ok := vm.waiting.LoadAndDelete(a.ID); ok {
			caller.(chan answer) <- a
		}
	}
}

func (vm *jvm) call(r request, result any) error {
	answered := make(chan answer, 1)
	vm.mu.Lock()
	vm.lastID++
	r["id"] = vm.lastID
	vm.waiting.Store(vm.lastID, answered)
	err := vm.requests.Encode(r)
	vm.mu.Unlock()
	if err != nil {
		return fmt.Errorf("JMS %s: %w", r["operation"], err)
	}
	select {
	case <-vm.ended:
		return fmt.Errorf("JMS %s: the client's JVM has ended", r["operation"])
	case a := <-answered:
		switch {
		case a.Error != "":
			return fmt.Errorf("JMS %s: %s", r["operation"], a.Error)
		case result == nil:
			return nil
		}
		return json.Unmarshal(a.Result, result)
	}
}
