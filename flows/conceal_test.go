package flows

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoProblemShowsWhatWasFilledIn(t *testing.T) {
	for _, nodes := range []string{
		`source: "${PW}", sink: out`,
		`source: {connection: "${PW}", queue: a}, sink: out`,
		`{source: in, to: "${PW}"}, sink: out`,
		`source: in, use: "${PW}"`,
		`source: {in: {}, schema: "keys/${PW}.json"}, sink: out`,
	} {
		shown := rendered(load("nodes: [" + nodes + "]").Problems)
		if first, _, _ := strings.Cut(shown, "\n"); strings.Contains(shown, "hunter2") || !strings.Contains(first, "${PW}") {
			t.Errorf("%s gave\n%s", nodes, shown)
		}
	}
}

func TestAFlowConcealsWhatWasFilledIn(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "key"), "a \"long\" key/with 2 lines\nand more\n")
	write(t, filepath.Join(folder, "lib.yaml"), "vars: {key: '${file:key}', count: '${N}', plain: '${ABSENT:-fallback}'}")
	write(t, filepath.Join(folder, "a.yaml"), `
import: lib.yaml
flows:
  a: {nodes: [source: in, sink: {connection: local, queue: "${QUEUE}"}]}
  b: {nodes: [source: in, sink: {connection: local, queue: "${PW}"}]}`)
	node := good(t, testLoader(false).Load(filepath.Join(folder, "a.yaml"))).Nodes[0]
	for text, want := range map[string]string{
		"no queue `orders`, nor orders.old":               "no queue `${QUEUE}`, nor ${QUEUE}.old",
		`not "a \"long\" key/with 2 lines\nand more"`:     `not "${file:key}"`,
		`clipped: a "long" key/with 2…`:                   "clipped: ${file:key}…",
		"?k=a+%22long%22+key%2Fwith+2+lines%0Aand+more&x": "?k=${file:key}&x",
		"borders, 7, fallback, hunter2":                   "borders, 7, fallback, hunter2",
	} {
		same(t, node.Conceal(text), want)
	}
	err := node.ConcealIn(fmt.Errorf("orders: %w", io.EOF))
	same(t, fmt.Sprint(err, errors.Is(err, io.EOF)), "${QUEUE}: EOF true")
}
