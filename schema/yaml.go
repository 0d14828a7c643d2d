package schema

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const quoteBraces = "put the whole value in quotes, since YAML reads a bare { as the start of an object"

// noBreakSpace finds one where YAML needs a space: in an indent, or after a dash or a key.
var noBreakSpace = regexp.MustCompile(`^[ -]*([\w-]+:)?\x{a0}`)

const (
	noBreakMessage = "this line has a no-break space, which YAML does not take for a space"
	noBreakHint    = "type its spaces again; they come from copying out of a web page or a document"
)

type yamlParser struct {
	*parser
	// anchors holds nil for a value that is still being read.
	anchors   map[*yaml.Node]*Value
	aliasSize int
}

func (p *parser) parseYAML() (root *Value) {
	documents, _ := yaml.NewLoader(strings.NewReader(p.text)) // only options can be wrong
	y := yamlParser{parser: p, anchors: map[*yaml.Node]*Value{}}
	for !p.failed {
		var document yaml.Node
		if err := documents.Load(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			y.syntaxError(err)
			break
		}
		switch v := y.value(document.Content[0], 0); {
		case v.Kind == Null:
		case root == nil:
			root = v
		default:
			p.fail(y.position(&document), "a second YAML document starts here", "a file is one document; put several flows under `flows:`")
		}
	}
	return root
}

func (y *yamlParser) position(n *yaml.Node) Position { return Position{y.file, n.Line, n.Column} }

func (y *yamlParser) value(n *yaml.Node, depth int) *Value {
	v := &Value{At: y.position(n)}
	if y.tooDeep(v.At, depth) {
		return v
	}
	if n.Anchor != "" {
		y.anchors[n] = nil
		defer func() { y.anchors[n] = v }()
	}
	switch {
	case n.Style&yaml.TaggedStyle != 0 || n.Tag == "!":
		y.report(v.At, "YAML reads ! as a tag, and flow files have no tags", "to negate a condition write `not`; to start text with !, put it in quotes")
		v.unknown = true
	case n.Kind == yaml.AliasNode:
		return y.alias(n, depth)
	case n.Kind == yaml.SequenceNode:
		v.Kind = List
		for _, item := range n.Content {
			v.Items = append(v.Items, y.value(item, depth+1))
		}
	case n.Kind == yaml.MappingNode:
		y.object(v, n, depth)
	case n.Style == 0 && noBreakSpace.MatchString(n.Value):
		y.fail(v.At, noBreakMessage, noBreakHint)
	case n.Style == 0:
		v = unquoted(v.At, n.Value)
	default:
		v.Kind, v.Text = String, n.Value
	}
	return v
}

func (y *yamlParser) alias(n *yaml.Node, depth int) *Value {
	at, v := y.position(n), y.anchors[n.Alias]
	if v == nil {
		y.fail(at, "this alias is inside the value that it stands for", "")
		return &Value{At: at}
	}
	if y.aliasSize += v.Size(); y.aliasSize > MaxAliasSize {
		y.fail(at, fmt.Sprintf("aliases add more than the limit of %d MiB to this file", MaxAliasSize>>20), "use a template for what repeats")
	}
	y.tooDeep(at, depth+height(v))
	return v
}

func height(v *Value) (levels int) {
	for _, item := range v.Items {
		levels = max(levels, height(item)+1)
	}
	for _, field := range v.Fields {
		levels = max(levels, height(field.Value)+1)
	}
	return levels
}

func (y *yamlParser) object(v *Value, n *yaml.Node, depth int) {
	v.Kind, v.Fields = Object, make([]Field, 0, len(n.Content)/2)
	var merged []*Value
	for i := 0; i < len(n.Content); i += 2 {
		key, value := y.value(n.Content[i], depth+1), y.value(n.Content[i+1], depth+1)
		switch {
		case key.Kind == Object || key.Kind == List:
			y.report(v.At, "a value that starts with {{ needs quotes", quoteBraces)
			*v = Value{At: v.At, unknown: true}
			return
		case key.Text != "<<" || n.Content[i].Style != 0:
			v.Fields = append(v.Fields, Field{key.asWritten(), key.At, value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	if v.Fields = y.unique(v.Fields); merged != nil {
		y.merge(v, merged)
	}
}

// merge puts first the fields of `<<` that v lacks. The earliest object wins.
func (y *yamlParser) merge(v *Value, objects []*Value) {
	taken := map[string]bool{}
	for _, field := range v.Fields {
		taken[field.Name] = true
	}
	var inherited []Field
	for _, object := range objects {
		if object.Kind != Object {
			y.report(v.At, "`<<` merges only objects", "write `<<: *NAME`, where &NAME marks an object")
		}
		for _, field := range object.Fields {
			if !taken[field.Name] {
				taken[field.Name], inherited = true, append(inherited, field)
			}
		}
	}
	v.Fields = append(inherited, v.Fields...)
}

// syntaxHints go by the look of the line, since the parser's own words seldom name the cause.
var syntaxHints = []struct{ pattern, hint string }{
	{`^ *\t`, "indent with spaces; YAML does not allow tabs there"},
	{"^```", "remove the lines of backticks, which came from Markdown"},
	{`^(<{7}|={7}|>{7})`, "finish the merge that left this conflict marker"},
	{`: +!`, "YAML reads ! as a tag; to negate a condition write `not`"},
	{`(: +|[\[,] *)[^"' ]*(\$\{|\{\{)`, quoteBraces},
	{`: +("[^"]*"|'[^']*') *[^ ,}\]#]`, `a value that starts with a quote must end with it; wrap it whole, as in '"a" + body.b'`},
	{`: +(\{[^}]*|\[[^\]]*)$`, "close the bracket"},
	{`: +[^"'{\[ ].*: `, "put the whole value in quotes, since YAML reads `: ` as the end of a key"},
	{`: +[*&@%` + "`]", "put the value in quotes, since its first character means something to YAML"},
	{`"[^"]*\\`, "inside double quotes a backslash starts an escape; use single quotes"},
	{`^[^"]*"[^"]*$|^[^']*: '[^']*$`, "close the quote"},
	{`^[ -]*\w+:[^ ]`, "put a space after the colon"},
	{``, "check that this line is indented like its neighbours, and that each key ends in a colon"},
}

func (y *yamlParser) syntaxError(err error) {
	at, message := Position{y.file, 1, 1}, err.Error()
	if cause, ok := errors.AsType[*yaml.LoadError](err); ok {
		mark := cause.Mark
		// What was left open is noticed lines later, but is best shown where it starts.
		if cause.ContextMark.Line > 0 && cause.ContextMark.Line < mark.Line && !strings.Contains(cause.ContextMsg, "block") && !strings.Contains(cause.ContextMsg, "plain") {
			mark = cause.ContextMark
		}
		at.Line, at.Column, message = max(mark.Line, 1), max(mark.Column, 1), cause.Message
	}
	if strings.HasPrefix(message, "unknown anchor") {
		message = "no anchor has this name" // which may be a password that starts with *
	}
	lines := strings.Split(y.text, "\n")
	if i := slices.IndexFunc(lines[:min(at.Line, len(lines))], noBreakSpace.MatchString); i >= 0 {
		y.fail(Position{y.file, i + 1, 1}, noBreakMessage, noBreakHint)
		return
	}
	for _, known := range syntaxHints {
		if regexp.MustCompile(known.pattern).MatchString(lines[min(at.Line, len(lines))-1]) {
			y.fail(at, "this is not valid YAML: "+message, known.hint)
			return
		}
	}
}
