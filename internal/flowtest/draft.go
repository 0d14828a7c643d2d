package flowtest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"flowbridge/internal/snapshot"
	"flowbridge/schema"
)

// A draft is a test file's lines, counted from 0, while they are edited.
type draft struct {
	lines []string
	// comments tells a comment from a # in a value.
	comments map[string]bool
}

func (d *draft) noteComments(n *yaml.Node) {
	for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
		d.comments[strings.TrimSpace(line)] = true
	}
	for _, child := range n.Content {
		d.noteComments(child)
	}
}

func (d *draft) restateCase(c *schema.Value, matches []match) bool {
	last, key, expect := c.Fields[len(c.Fields)-1].At, c.KeyAt("expect"), c.Get("expect")
	if expect == nil {
		key = last
	}
	if key.Line < c.At.Line || strings.Trim(prefix(d.lines[key.Line-1], key.Column-1), " -") != "" {
		return false
	}
	indent := key.Column - 1
	end := d.end(key.Line-1, indent, true)
	if expect != nil && len(expect.Items) > 0 && !slices.ContainsFunc(expect.Items, func(item *schema.Value) bool {
		return item.At.Line <= key.Line || strings.TrimSpace(prefix(d.lines[item.At.Line-1], item.At.Column-1)) != "-"
	}) {
		d.restateItems(end, matches)
		return true
	}
	lines := snapshot.Indented(indent, append([]string{"expect:"}, snapshot.Indented(2, statements(matches))...))
	if expect == nil {
		d.replace(end, end, indent, lines)
	} else {
		lines[0] = prefix(d.lines[key.Line-1], indent) + "expect:"
		d.replace(key.Line-1, end, indent, lines)
	}
	return true
}

func (d *draft) restateItems(end int, matches []match) {
	indent := indentOf(d.lines[matches[0].expected.written.At.Line-1])
	for _, m := range slices.Backward(matches) {
		from, to := end, end
		if m.expected != nil {
			from = m.expected.written.At.Line - 1
			to = d.end(from, indent, false)
		}
		if m.failure != nil {
			d.replace(from, to, indent, snapshot.Indented(indent, statements([]match{m})))
		}
	}
}

func statements(matches []match) (lines []string) {
	for _, m := range matches {
		if m.got != nil && m.expected != nil {
			lines = append(lines, snapshot.Item(m.expected.restated(m.got))...)
		} else if m.got != nil {
			lines = append(lines, snapshot.Item(m.got.stated())...)
		}
	}
	return lines
}

// end finds the line after the last of a key or an item. A key's list need not be indented.
func (d *draft) end(start, indent int, isKey bool) int {
	end := start + 1
	for i := end; i < len(d.lines); i++ {
		switch text, depth := strings.TrimSpace(d.lines[i]), indentOf(d.lines[i]); {
		case text == "" || text[0] == '#' && d.comments[text]:
		case depth > indent || depth == indent && (isKey && text[0] == '-' || text[0] == ']' || text[0] == '}'):
			end = i + 1
		default:
			return end
		}
	}
	return end
}

// replace keeps the comments of the lines that go, above those that come.
func (d *draft) replace(from, to, indent int, lines []string) {
	var kept []string
	for _, line := range d.lines[from:to] {
		for i, c := range line {
			if c == '#' && d.comments[strings.TrimSpace(line[i:])] {
				kept = append(kept, line[i:])
				break
			}
		}
	}
	d.lines = slices.Replace(d.lines, from, to, append(snapshot.Indented(indent, kept), lines...)...)
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func prefix(line string, length int) string { return line[:min(length, len(line))] }
