package fidelity

import (
	"fmt"
	"slices"
	"strings"
)

const introduction = `# Fidelity

What becomes of each header, property and body in a flow with no ` + "`map`" + `. A test writes this page, by sending each case
through flowbridge between real brokers. The clients at both ends are amqp091-go on RabbitMQ, franz-go, paho and nats.go
on Kafka, Mosquitto and NATS, and the broker's own Java JMS client elsewhere. To write it again, run ` + "`go test ./internal/fidelity -update`" + `.

| Cell | Means |
|---|---|
| kept | It arrives with the same value and type. |
| A rule's name | It arrives as that [rule](#rules) says. |
| refused | The message is not delivered. It is a dead letter, or whole in the source broker's own dead-letter queue. |
| withheld | The source broker leaves this header out. The source [stops when it finds one](connectors/stomp.md#message-groups), unless told to go without. Read such a queue with ` + "`jms` or `amqp10`" + `. |

Each table's heading names its connector's broker, which is also the one behind that connector's column. The connectors'
pages have their limits, and the ways of other brokers.
`

// repeatsAsList has no cell yet, since no probe repeats a name.
const repeatsAsList = "| `repeats-as-list` | The values of a property name that occurs more than once, as it can in an envelope, become one list. |\n"

// render takes each pair's cells in the order of probes.
func render(cells map[[2]string][]string) string {
	var page strings.Builder
	page.WriteString(introduction)
	for _, from := range ends {
		renderSource(&page, from, cells)
	}
	page.WriteString("\n## Rules\n\n| Rule | What happens |\n|---|---|\n")
	rules := []string{repeatsAsList}
	for _, e := range ends {
		for _, r := range slices.Concat(e.reading, e.writing) {
			rules = append(rules, fmt.Sprintf("| `%s` | %s |\n", r.name, r.doc))
		}
	}
	slices.Sort(rules)
	return page.String() + strings.Join(slices.Compact(rules), "")
}

// A row holds the probes of one part that fare alike.
type row struct {
	part   part
	cells  string
	labels []string
}

func renderSource(page *strings.Builder, from end, cells map[[2]string][]string) {
	var rows []row
	for i, p := range probes {
		var across string
		for _, to := range ends {
			if cell := cells[[2]string{from.connector, to.connector}][i]; cell != unsent {
				across += " " + cell + " |"
			}
		}
		at := slices.IndexFunc(rows, func(r row) bool { return r.part == p.part && r.cells == across })
		if at < 0 {
			at, rows = len(rows), append(rows, row{part: p.part, cells: across})
		}
		rows[at].labels = append(rows[at].labels, p.label)
	}

	fmt.Fprintf(page, "\n## From `%s` on %s\n\n| Part | Case |", from.connector, from.brokerName())
	for _, to := range ends {
		fmt.Fprintf(page, " To `%s` |", to.connector)
	}
	fmt.Fprintf(page, "\n|---|---|%s\n", strings.Repeat("---|", len(ends)))
	var unsendable string
	for _, r := range rows {
		if labels := strings.Join(r.labels, ", "); r.cells == unsent {
			unsendable += fmt.Sprintf("- %s: %s\n", r.part, labels)
		} else {
			fmt.Fprintf(page, "| %s | %s |%s\n", r.part, labels, r.cells)
		}
	}
	fmt.Fprintf(page, "\nCannot be sent by this source's client:\n\n%s", unsendable)
}

func (e end) brokerName() string { return strings.TrimRight(string(e.broker), "0123456789") }
