// Package seeded makes the property tests of a package that imports it draw the same cases on every run.
// The command line is parsed later, so -rapid.seed picks others.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // declares the flags
)

func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
