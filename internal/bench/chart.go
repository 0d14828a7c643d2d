package main

import (
	"bytes"
	"fmt"
	"html"
	"strings"
)

// A bar is a contender's rate.
type bar struct {
	name      string
	rate      float64
	unordered bool
}

// The chart's layout, in pixels.
const (
	chartWidth   = 760
	margin       = 20
	barsStart    = 260
	longestBar   = 350
	rowHeight    = 22
	headingSpace = 36
)

// The chart brings its own background, since an image cannot know the colour of the page that shows it.
const chartFrame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Messages a second, by workload and contender</title>
<style>
svg { font: 13px system-ui, sans-serif; --page: #fff; --text: #1f2328; --peer: #a5aeb8; --ours: #0969da }
@media (prefers-color-scheme: dark) { svg { --page: #0d1117; --text: #e6edf3; --peer: #59636e; --ours: #4493f8 } }
text { fill: var(--text) } rect { fill: var(--peer) } .page { fill: var(--page) }
.ours rect { fill: var(--ours) } .ours text, .heading { font-weight: 600 } .heading { font-size: 15px }
</style>
<rect class="page" width="100%%" height="100%%" rx="6"/>
<text x="%[3]d" y="28">Messages a second; longer is better. Each group has its own scale.</text>
%[4]s</svg>
`

// chart draws a group of bars for each section that has any.
func chart(sections []section) []byte {
	var groups bytes.Buffer
	y := 28
	for _, s := range sections {
		if len(s.bars) == 0 {
			continue
		}
		y += headingSpace
		fmt.Fprintf(&groups, "<text class=\"heading\" x=\"%d\" y=\"%d\">%s</text>\n", margin, y, html.EscapeString(s.title))
		rates := sorted(s.bars, func(b bar) float64 { return b.rate })
		for _, b := range s.bars {
			y += rowHeight
			b.draw(&groups, y, max(1, longestBar*b.rate/rates[len(rates)-1]))
		}
	}
	return fmt.Appendf(nil, chartFrame, chartWidth, y+margin, margin, &groups)
}

func (b bar) draw(svg *bytes.Buffer, baseline int, length float64) {
	class, label := "peer", figure(b.rate)
	if strings.HasPrefix(b.name, flowbridge.name) {
		class = "ours"
	}
	if b.unordered {
		label += ", out of order"
	}
	fmt.Fprintf(svg, `<g class="%s" transform="translate(%d %d)"><text x="-10" text-anchor="end">%s</text>`, class, barsStart, baseline, html.EscapeString(b.name))
	fmt.Fprintf(svg, `<rect y="-12" width="%.0f" height="15" rx="2"/><text x="%.0f">%s</text></g>`+"\n", length, length+6, label)
}
