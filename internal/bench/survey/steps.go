package main

import (
	"bytes"
	"cmp"
	"fmt"
)

// A step is timed between stdin and stdout.
type step struct {
	name string
	// nodes are the items of a YAML list, and settings are the flow's other keys.
	nodes, settings string
	input           *layout
	share           int
	// lines is how many should come out, if not one for each that went in.
	lines func(*trial) int
}

const (
	orderSchema = `{type: object, required: [id, region, items], properties: {id: {type: integer}, region: {enum: [emea, amer, apac]},
    items: {type: array, items: {type: object, required: [sku, n], properties: {sku: {type: string, pattern: "^S-"}, n: {minimum: 1}}}}}}`
	templates = `templates:
  priced:
    params: {least: {type: integer}, desk: {type: string}}
    nodes: [{filter: body.qty >= params.least}, {map: {body: {desk: params.desk}}}, {use: stamp, with: {origin: survey}}]`
)

func eachItem(t *trial) int { return t.orders(asJSON).items }

var steps = []step{
	{name: "none"},
	{name: "filter", nodes: `{filter: body.qty > 0 and body.card != ""}`},
	{name: "filter, over a list", nodes: `{filter: 'all(body.items, .n > 0)'}`},
	{name: "map, fields", nodes: `{map: {body: {total: body.qty * body.price, desk: upper(body.region)}, remove: [body.card]}}`},
	{name: "map, headers", nodes: `{map: {headers: {correlation_id: uuid()}, properties: {region: body.region, seen: now()}}}`},
	{name: "map, decimals", nodes: `{map: {body: {total: 'round(decimal(body.price) * body.qty, 2)'}}}`},
	{name: "map, new body", nodes: `{map: {body: '{id: body.id, lines: map(body.items, {code: lower(.sku), n: .n})}'}}`, share: 2},
	{name: "map, remove in a list", nodes: `{map: {remove: ["body.items[*].note"]}}`},
	{name: "map, JSON to XML", nodes: `{map: {as: xml}}`, share: 2},
	{name: "map, JSON to map and back", nodes: `{map: {as: map}}, {map: {as: json}}`, share: 2},
	{name: "route", nodes: `{route: [{when: body.region == "emea", to: out}, {when: body.qty > 250, to: out}, {to: out}]}`},
	{name: "validate", nodes: `{validate: {schema: ` + orderSchema + `}}`, share: 4},
	{name: "split", nodes: `{split: body.items}`, share: 2, lines: eachItem},
	{name: "dedupe", nodes: `{dedupe: {key: body.id}}`, share: 2},
	{name: "throttle", nodes: `{throttle: 10000000/s}`},
	{name: "log", nodes: `{log: "order {{ body.id }} from {{ body.region }}"}`},
	{name: "template", nodes: `{use: priced, with: {least: 1, desk: LDN}}`, settings: templates},
	{
		name: "fan-out to 4", lines: func(t *trial) int { return 4 * t.count }, share: 2,
		nodes: `{filter: "true", to: [a, b, c, out]}, {id: a, sink: stdout}, {id: b, sink: stdout}, {id: c, map: {body: {copy: "true"}}}`,
	},
	{name: "error path", nodes: `{filter: body.missing > 0, on_error: {then: {to: out}}}`},
	{name: "XML filter", nodes: `{filter: int(body.qty) > 0}`, input: asXML, share: 4},
	{name: "XML xpath", nodes: `{filter: 'len(xpathAll("//items[n > 0]/@sku")) > 0'}`, input: asXML, share: 4},
	{name: "XML edit", nodes: `{map: {body: {desk: upper(body.region)}, remove: [body.card]}}`, input: asXML, share: 4},
	{name: "XML split", nodes: `{split: body.items}`, input: asXML, share: 4, lines: eachItem},
	{name: "XML to JSON", nodes: `{map: {as: json}}`, input: asXML, share: 4},
}

func stepSubjects() (all []subject) {
	for _, s := range steps {
		all = append(all, subject{name: "step " + s.name, share: s.share, run: s.run})
	}
	return all
}

func (s step) run(t *trial) {
	if s.nodes != "" {
		s.nodes += ","
	}
	t.time("step "+s.name, fmt.Sprintf("%s\nnodes: [{source: stdin}, %s {id: out, sink: stdout}]", s.settings, s.nodes), t.piped(cmp.Or(s.input, asJSON)))
	want := t.count
	if s.lines != nil {
		want = s.lines(t)
	}
	t.expectLines("stdout", want)
}

func (t *trial) expectLines(pattern string, want int) {
	t.expect("lines in "+pattern, bytes.Count(t.read(pattern), []byte("\n")), want)
}
