package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestTallyCatchesEachWayToArriveWrong(t *testing.T) {
	body := newTally(3, 64).body
	for want, second := range map[string]struct {
		body       []byte
		persistent bool
	}{
		"":                    {body(2), true},
		"twice":               {body(1), true},
		"never sent":          {body(3), true},
		"damaged":             {body(2)[:63], true},
		"not as a persistent": {body(2), false},
		"out of order":        {body(0), true},
	} {
		sent := newTally(3, 64)
		wantError(t, sent.tick(body(1), true), "")
		err := sent.tick(second.body, second.persistent)
		if err == nil {
			_, err = sent.lateness(flowbridge)
		}
		wantError(t, err, want)
	}
}

func TestPipeCheckCatchesEachWayToGoWrong(t *testing.T) {
	input, orders := smallLines.input(50)
	var lines [][]byte
	for _, o := range orders {
		line, _ := json.Marshal(o)
		lines = append(lines, append(line, '\n'))
	}
	right := slices.Concat(lines...)
	for want, output := range map[string][]byte{
		"":           right,
		"lines, not": slices.Concat(lines[1:]...),
		"twice":      slices.Concat(right, lines[0]),
		`"card"`:     input,
		`"card":""`:  bytes.Replace(right, []byte(`"qty"`), []byte(`"card":"","qty"`), 1),
		`"extra"`:    bytes.Replace(right, []byte(`"qty"`), []byte(`"extra":1,"qty"`), 1),
		"front door": bytes.Replace(right, []byte("back door"), []byte("front door"), 1),
	} {
		_, err := checkOrders(output, orders)
		wantError(t, err, want)
	}
}

func TestTargetsAreRatiosOfMediansAndNeedBothSides(t *testing.T) {
	b := activeMQToArtemis
	b.field = []contender{b.field[1], camel, jmsBridge}
	result := b.report(settings{}, map[string][]haul{
		b.field[0].name: {{rate: 100}, {rate: 9000}, {rate: 3000}},
		camel.name:      {{rate: 2000}},
		jmsBridge.name:  {{rate: 1000}},
	})
	want := [][]string{{b.title, "Rate ÷ that of Camel", "1.50", "2 or more", "No"}}
	if got := targetsOf([]section{result}).rows; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFiguresKeepThreeDigits(t *testing.T) {
	for value, want := range map[float64]string{0.987: "0.99", 41.26: "41.3", 163.4: "163", 25_649: "25,600", math.NaN(): ""} {
		if got := figure(value); got != want {
			t.Errorf("%v is shown as %q, want %q", value, got, want)
		}
	}
}

func TestChartScalesEachGroupToItsLongestBar(t *testing.T) {
	type rect struct {
		Width float64 `xml:"width,attr"`
	}
	var svg struct {
		Bars []rect `xml:"g>rect"`
	}
	wantError(t, xml.Unmarshal(chart([]section{
		{title: "a < b", bars: []bar{{name: "R&D", rate: 50}, {name: "flowbridge", rate: 100}}},
		{title: "no rates"},
		{title: "c", bars: []bar{{name: "flowbridge", rate: 7}}},
	}), &svg), "")
	if want := []rect{{longestBar / 2}, {longestBar}, {longestBar}}; !slices.Equal(svg.Bars, want) {
		t.Errorf("the bars are %v, want %v", svg.Bars, want)
	}
}
