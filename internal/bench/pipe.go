package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A pipe is lines of JSON that go from stdin to stdout through a filter and a map that sets two fields and removes one.
type pipe struct {
	title        string
	lines, items int
	goal         float64 // times Bento's rate
}

var (
	smallLines = pipe{"Filter and map, small lines", 300_000, 1, 8}
	largeLines = pipe{"Filter and map, large lines", 20_000, 68, 12}
)

const pipeFlow = `nodes:
  - source: stdin
  - filter: body.qty > 0
  - map:
      body: {total: body.qty * body.price, desk: upper(body.region)}
      remove: [body.card]
  - sink: stdout
`

// Joining each batch into one message spares Bento a write for each line.
const bentoPipe = `input:
  batched: {child: {stdin: {}}, policy: {count: 500, period: 100ms}}
pipeline:
  processors:
    - mutation: |
        root.total = this.qty * this.price
        root.desk = this.region.uppercase()
        root.card = deleted()
        root = if this.qty <= 0 { deleted() }
    - archive: {format: lines}
output: {stdout: {}}
`

type order struct {
	ID       int               `json:"id"`
	Region   string            `json:"region"`
	Qty      int               `json:"qty"`
	Price    float64           `json:"price"`
	Card     json.RawMessage   `json:"card,omitempty"`
	Customer map[string]string `json:"customer"`
	Items    []item            `json:"items"`
	Total    float64           `json:"total,omitempty"`
	Desk     string            `json:"desk,omitempty"`
}

type item struct {
	SKU  string `json:"sku"`
	N    int    `json:"n"`
	Note string `json:"note"`
}

// input also returns what should come out.
func (p pipe) input(count int) (lines []byte, want []order) {
	random := rand.New(rand.NewPCG(1, 1))
	var text bytes.Buffer
	for id := range count {
		o := order{
			ID: id, Region: []string{"emea", "amer", "apac"}[random.IntN(3)], Qty: random.IntN(20), Price: float64(1+random.IntN(9999)) / 100,
			Card: []byte(`"4111111111111111"`), Customer: map[string]string{"name": fmt.Sprint("Customer ", id), "email": fmt.Sprintf("customer.%d@example.com", id)},
		}
		for range p.items {
			o.Items = append(o.Items, item{fmt.Sprintf("SKU-%05d", random.IntN(100_000)), 1 + random.IntN(9), "leave it at the back door"})
		}
		_ = json.NewEncoder(&text).Encode(o) // neither an order nor a buffer can fail
		if o.Qty > 0 {
			o.Card, o.Total, o.Desk = nil, float64(o.Qty)*o.Price, strings.ToUpper(o.Region)
			want = append(want, o)
		}
	}
	return text.Bytes(), want
}

// checkOrders fails unless every line that passes the filter is there once and mapped, and nothing else has changed.
func checkOrders(output []byte, want []order) (*tally, error) {
	arrived, count := newTally(len(want), 0), 0
	for line := range bytes.Lines(output) {
		var o order
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&o)
		n, found := slices.BinarySearchFunc(want, o.ID, func(o order, id int) int { return o.ID - id })
		if err != nil || !found || !reflect.DeepEqual(o, want[n]) {
			return nil, fmt.Errorf("it wrote %.300s", line)
		}
		if err := arrived.tickNumber(n); err != nil {
			return nil, err
		}
		count++
	}
	if count != len(want) {
		return nil, fmt.Errorf("it wrote %d lines, not %d", count, len(want))
	}
	return arrived, nil
}

type pipeRun struct {
	wall, cpu float64 // seconds
	late      float64 // a percentage
}

func (r pipeRun) String() string { return fmt.Sprintf("%.2f s, %.2f s of CPU", r.wall, r.cpu) }

// timePipe times a whole process, start-up included, from one file to another, and returns what it wrote.
func timePipe(cmd *exec.Cmd, dir string) (r pipeRun, output []byte, err error) {
	in, err := os.Open(filepath.Join(dir, "in"))
	if err != nil {
		return r, nil, err
	}
	defer in.Close()
	out, err := os.Create(filepath.Join(dir, "out"))
	if err != nil {
		return r, nil, err
	}
	defer out.Close()
	var problems bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &problems
	runtime.GC() // or the garbage of the last check would be collected on the contender's time
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return r, nil, fmt.Errorf("%w\n%s", err, &problems)
	}
	r.wall, r.cpu = time.Since(start).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	output, err = os.ReadFile(out.Name())
	return r, output, err
}

func (p pipe) measure(s settings) (section, error) {
	s = s.or(p.lines, 5)
	dir, err := os.MkdirTemp("", "flowbridge-bench-")
	if err != nil {
		return section{}, err
	}
	defer os.RemoveAll(dir)
	input, want := p.input(s.messages)
	if err := os.WriteFile(filepath.Join(dir, "in"), input, 0o600); err != nil {
		return section{}, err
	}
	field := s.entrants([]contender{flowbridge, tunedBento})
	runs, err := inTurns(s.runs, field, func(c contender) (pipeRun, error) {
		command, config := s.flowbridgeOn, pipeFlow
		if c.name == tunedBento.name {
			command, config = s.bentoOn, bentoPipe
		}
		cmd, err := command(dir, config)
		if err != nil {
			return pipeRun{}, err
		}
		r, output, err := timePipe(cmd, dir)
		if err != nil {
			return r, err
		}
		arrived, err := checkOrders(output, want)
		if err != nil {
			return r, err
		}
		r.late, err = arrived.lateness(c)
		return r, err
	})
	if err != nil {
		return section{}, err
	}

	seconds := func(c contender) float64 { return median(runs[c.name], func(r pipeRun) float64 { return r.wall }) }
	result := section{
		title: p.title,
		method: fmt.Sprintf("%s lines of %s bytes from stdin to stdout, start-up included; medians of %d runs.",
			whole(s.messages), whole(len(input)/s.messages), s.runs),
		columns: []string{"", "Lines/s", "Seconds", "CPU seconds", "Out of order"},
		targets: []target{fasterThan(tunedBento, seconds(tunedBento)/seconds(flowbridge), p.goal)},
	}
	for _, c := range field {
		rate := float64(s.messages) / seconds(c)
		cpu := median(runs[c.name], func(r pipeRun) float64 { return r.cpu })
		late := median(runs[c.name], func(r pipeRun) float64 { return r.late })
		result.rows = append(result.rows, []string{c.name, figure(rate), figure(seconds(c)), figure(cpu), percent(late)})
		result.bars = append(result.bars, bar{c.name, rate, late > 0})
	}
	return result, nil
}
