// Command survey times every connector, step, command and API call through the built binary, with default settings,
// to find the one whose cost is out of line with its work. `make survey` runs it, and it prints Markdown.
//
// Each case runs once for each size of body, and fails unless every message arrived. To time more, add a row to the
// table in steps.go, connectors.go or calls.go.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"flowbridge/internal/testbroker"
)

type survey struct {
	binary string
	chosen *regexp.Regexp
	scale  float64
	sizes  []int
	idle   time.Duration // of CPU, once it is known
	failed bool
}

// A subject is one case of the survey.
type subject struct {
	name string
	// broker is the one that it needs, if any.
	broker testbroker.Kind
	// share divides the usual number of messages, for a case in which each costs much.
	share int
	// bodiless marks one that runs for the first size alone.
	bodiless bool
	run      func(*trial)
}

func main() {
	log.SetFlags(0)
	s := survey{chosen: regexp.MustCompile("")}
	binary := flag.String("flowbridge", "bin/flowbridge", "the binary to measure")
	sizes := flag.String("bodies", "100B,10kB,1MB", "the sizes of the bodies")
	list := flag.Bool("list", false, "name the cases, and run none")
	flag.TextVar(s.chosen, "cases", s.chosen, "a pattern for the cases to run")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies the numbers of messages and flows")
	flag.Parse()

	var err error
	if s.binary, err = filepath.Abs(*binary); err != nil {
		log.Fatal(err)
	}
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 {
			log.Fatalf("-bodies takes sizes such as 100B,10kB, not %q", text)
		}
		s.sizes = append(s.sizes, int(size))
	}
	subjects := slices.DeleteFunc(slices.Concat(stepSubjects(), connectorSubjects(), callSubjects()),
		func(c subject) bool { return !s.chosen.MatchString(c.name) })
	switch {
	case len(subjects) == 0:
		log.Fatalf("no case matches %q; -list names them", s.chosen)
	case *list:
		for _, c := range subjects {
			fmt.Println(c.name)
		}
	default:
		s.run(subjects)
	}
	if s.failed {
		os.Exit(1)
	}
}

func (s *survey) run(subjects []subject) {
	var found report
	var broker *testbroker.Broker
	for i, c := range subjects {
		if c.broker != "" && broker == nil {
			var err error
			if broker, err = testbroker.Launch(c.broker, brokerOptions[c.broker]); err != nil {
				s.fail(c.name, err)
				continue
			}
		}
		for column, size := range s.sizes {
			if c.bodiless && column > 0 {
				break
			}
			t := &trial{survey: s, broker: broker, size: size, count: s.scaled(usualCount(size, max(1, c.share)))}
			t.record = func(table, row, cell string) { found.set(table, row, column, cell) }
			if err := t.attempt(c.run); err != nil {
				s.fail(fmt.Sprintf("%s with %s", c.name, humanize.Bytes(uint64(size))), err)
			}
		}
		if broker != nil && (i+1 == len(subjects) || subjects[i+1].broker != c.broker) {
			broker.Close()
			broker = nil
		}
	}
	found.print(os.Stdout, s.sizes)
}

func (s *survey) fail(what string, err error) {
	log.Printf("%s: %v", what, err)
	s.failed = true
}

// usualCount gives the cheapest flows about a tenth of a second's work. What a share stands for
// weighs less on large bodies, of which too few would be left.
func usualCount(size, share int) int { return min(50_000/share, 20_000_000/size/min(share, 3)) }

func (s *survey) scaled(usual int) int { return max(2, int(math.Round(float64(usual)*s.scale))) }
