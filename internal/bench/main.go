// Command bench measures flowbridge beside its peers, on throwaway brokers, and prints Markdown. `make bench` runs it.
//
// Every run checks what arrived. Contenders take turns, so that a machine that slows down or warms up favours none.
// It reads CPU time and memory from /proc, and so needs Linux.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"flowbridge/flows"
)

// A workload is one thing to measure, and makes one section of the report.
type workload struct {
	name    string
	measure func(settings) (section, error)
}

var workloads = []workload{
	{"copy", rabbitCopy.measure},
	{"quorum", rabbitQuorum.measure},
	{"large", rabbitLarge.measure},
	{"far", rabbitFar.measure},
	{"activemq-artemis", activeMQToArtemis.measure},
	{"rabbitmq-activemq", rabbitToActiveMQ.measure},
	{"pipe-small", smallLines.measure},
	{"pipe-large", largeLines.measure},
	{"latency", measureLatency},
	{"footprint", measureFootprint},
}

// withTargets matches the workloads that run by default.
const withTargets = "copy|far|activemq|pipe|latency|footprint"

type settings struct {
	flowbridge, bento, chart string
	messages, runs           int // zero leaves it to the workload
	window                   int
	workloads, contenders    *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == bareCommand {
		log.Fatal(runBare(os.Args[2:]))
	}
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	s := settings{workloads: regexp.MustCompile(withTargets), contenders: regexp.MustCompile(""), bento: os.Getenv("BENTO")}
	flag.StringVar(&s.flowbridge, "flowbridge", "bin/flowbridge", "the binary to measure")
	flag.StringVar(&s.chart, "chart", "", "a `file` to draw the rates in, as SVG")
	flag.IntVar(&s.messages, "messages", 0, "messages in each run, in place of the workload's own number")
	flag.IntVar(&s.runs, "runs", 0, "runs of each contender, in place of the workload's own number")
	flag.IntVar(&s.window, "window", flows.DefaultWindow, "messages that the peers may have in flight; the default is flowbridge's")
	flag.TextVar(s.workloads, "workloads", s.workloads, "a `pattern` for the workloads to run, of: "+strings.Join(names, ", "))
	flag.TextVar(s.contenders, "contenders", s.contenders, "a `pattern` for the contenders to run")
	flag.Parse()
	switch {
	case s.messages < 0 || s.runs < 0 || s.window < 1:
		log.Fatal("-messages, -runs and -window must be at least 1")
	case !slices.ContainsFunc(names, s.workloads.MatchString):
		log.Fatalf("no workload matches %q; they are %s", s.workloads, strings.Join(names, ", "))
	}
	if err := bench(s); err != nil {
		log.Fatal(err)
	}
}

func bench(s settings) error {
	fmt.Printf("Measured on %s/%s with %s, on %d cores that the brokers share.\n", runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.NumCPU())
	fmt.Println("Peak memory counts the pages of the program's own files; private memory, taken at the end of a run, does not.")
	if s.bento == "" {
		fmt.Println("Bento's rows are left out. To measure it, set BENTO to the path of its binary.")
	}
	var sections []section
	for _, w := range workloads {
		if !s.workloads.MatchString(w.name) {
			continue
		}
		start := time.Now()
		result, err := w.measure(s)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		log.Printf("%s took %v", w.name, time.Since(start).Round(time.Second))
		fmt.Print(result)
		sections = append(sections, result)
	}
	fmt.Print(targetsOf(sections))
	if s.chart == "" {
		return nil
	}
	return os.WriteFile(s.chart, chart(sections), 0o644)
}

// or fills in what the flags left to the workload.
func (s settings) or(messages, runs int) settings {
	s.messages, s.runs = cmp.Or(s.messages, messages), cmp.Or(s.runs, runs)
	return s
}

// entrants leaves out the contenders that were not asked for, or cannot run.
func (s settings) entrants(field []contender) []contender {
	return slices.DeleteFunc(slices.Clone(field), func(c contender) bool {
		return !s.contenders.MatchString(c.name) || s.bento == "" && strings.HasPrefix(c.name, "Bento")
	})
}

// inTurns runs each contender once a round, and begins each round with another. It returns the runs by contender.
func inTurns[Run any](rounds int, field []contender, run func(contender) (Run, error)) (map[string][]Run, error) {
	runs := map[string][]Run{}
	for round := range rounds {
		for i := range field {
			c := field[(round+i)%len(field)]
			r, err := run(c)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("run %d of %s: %v", round+1, c.name, r)
			runs[c.name] = append(runs[c.name], r)
		}
	}
	return runs, nil
}

// untilExit stands in for a test, for what lasts as long as this program. It panics so that contenders are stopped.
type untilExit struct{}

func (untilExit) Helper()                           {}
func (untilExit) Cleanup(func())                    {}
func (untilExit) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
