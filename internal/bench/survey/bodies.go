package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"strings"
)

// An order is the content of a body. It grows by its items, of which the smallest has one.
type order struct {
	ID     int     `json:"id" xml:"id,attr"`
	Region string  `json:"region" xml:"region"`
	Qty    int     `json:"qty" xml:"qty"`
	Price  float64 `json:"price" xml:"price"`
	Items  []item  `json:"items" xml:"items"`
	Card   string  `json:"card" xml:"card"`
}

type item struct {
	SKU  string   `json:"sku" xml:"sku,attr"`
	N    int      `json:"n" xml:"n"`
	Note string   `json:"note,omitempty" xml:"note,omitempty"`
	Tags []string `json:"tags,omitempty" xml:"tag"`
}

var (
	regions = []string{"emea", "amer", "apac"}
	words   = strings.Fields(`leave it at the back door before noon please call first fragile gift wrap replaces an earlier
		order ring twice Müller café 東京 Łódź R&D "urgent" 3/4 <5kg C:\dock no. 12, invoice follows by post`)
)

// A layout writes an order on one line.
type layout struct {
	name, header string
	encode       func(order) ([]byte, error)
}

var (
	asJSON = &layout{name: "json", encode: func(o order) ([]byte, error) { return json.Marshal(o) }}
	asXML  = &layout{name: "xml", encode: func(o order) ([]byte, error) { return xml.Marshal(o) }}
	asCSV  = &layout{name: "csv", header: "id,region,qty,price,items,card\n", encode: func(o order) ([]byte, error) {
		items := strings.ReplaceAll(fmt.Sprint(o.Items), `"`, `""`)
		return fmt.Appendf(nil, `%d,%s,%d,%g,"%s",%s`, o.ID, o.Region, o.Qty, o.Price, items, o.Card), nil
	}}
	asEnvelope = &layout{name: "envelope", encode: func(o order) ([]byte, error) {
		body, err := json.Marshal(o)
		if err != nil {
			return nil, err
		}
		return json.Marshal(map[string]any{
			"headers":    map[string]any{"message_id": fmt.Sprint("order-", o.ID), "content_type": "application/json"},
			"properties": map[string]any{"region": o.Region, "qty": o.Qty},
			"body":       string(body),
		})
	}}
)

// A batch is the input of a trial.
type batch struct {
	lines []byte
	items int
}

type batchKey struct {
	layout      *layout
	size, count int
}

var batches = map[batchKey]batch{}

// orders returns the same ones at each call. Their JSON has about the trial's size.
func (t *trial) orders(l *layout) batch {
	key := batchKey{l, t.size, t.count}
	if b, made := batches[key]; made {
		return b
	}
	random := rand.New(rand.NewPCG(1, uint64(t.size)))
	b := batch{lines: []byte(l.header)}
	for id := range t.count {
		o := newOrder(random, id, t.size)
		line, err := l.encode(o)
		t.must(err)
		b.lines, b.items = append(append(b.lines, line...), '\n'), b.items+len(o.Items)
	}
	batches[key] = b
	return b
}

func (b batch) bodies() [][]byte { return bytes.Split(bytes.TrimSpace(b.lines), []byte("\n")) }

func newOrder(random *rand.Rand, id, size int) order {
	const smallest = 100
	o := order{
		ID: id, Region: regions[random.IntN(len(regions))], Qty: 1 + random.IntN(500),
		Price: float64(1+random.IntN(99_999)) / 100, Card: fmt.Sprintf("%04d", random.IntN(10_000)),
	}
	newItem := func() item { return item{SKU: fmt.Sprintf("S-%05d", random.IntN(100_000)), N: 1 + random.IntN(9)} }
	phrase := func(most int) (picked []string) {
		for range random.IntN(most + 1) {
			picked = append(picked, words[random.IntN(len(words))])
		}
		return picked
	}
	o.Items = append(o.Items, newItem())
	for room := size - smallest; room > smallest; {
		next := newItem()
		next.Note, next.Tags = strings.Join(phrase(16), " "), phrase(3)
		text, _ := json.Marshal(next) // it is plain data
		o.Items, room = append(o.Items, next), room-len(text)-1
	}
	return o
}
