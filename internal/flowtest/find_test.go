package flowtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"flowbridge/internal/store"
	"flowbridge/nodes"
	"flowbridge/nodes/discard"
	"flowbridge/nodes/local"
)

func TestAFolderIsNotListedAgainForEachTest(t *testing.T) {
	const tests, bystanders = 40, 500
	folder := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	options := Options{Kinds: func(s *store.Store) nodes.Kinds {
		return nodes.Kinds{Connectors: []nodes.Connector{local.Connector(s), discard.Connector}}
	}}
	for n := range tests {
		options.Paths = append(options.Paths, write(fmt.Sprint(n, ".yaml"), "nodes: [source: {connection: local, queue: in}, sink: discard]"))
		write(fmt.Sprint(n, ".test.yaml"), "cases: [{name: a, input: [body: b], expect: [sink: sink]}]")
	}
	run := func() {
		if report, err := Run(t.Context(), options); err != nil || !report.Passed() || len(report.Cases) != tests {
			t.Fatal(report, err)
		}
	}
	alone := testing.AllocsPerRun(1, run)
	for n := range bystanders {
		write(fmt.Sprint(n, ".txt"), "")
	}
	if each := (testing.AllocsPerRun(1, run) - alone) / bystanders; each > tests {
		t.Errorf("each other file in the folder costs %.0f allocations", each)
	}
}
