package schema

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one file.
const (
	MaxFileSize = 16 << 20
	MaxDepth    = 100
	// MaxAliasSize bounds what YAML aliases add to a file, as Value.Size counts it.
	MaxAliasSize = 16 << 20
)

// ReadFile reads a file of at most MaxFileSize.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Read(file)
}

// Read is ReadFile for a stream.
func Read(from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, MaxFileSize+1))
	if len(content) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return content, err
}

// Parse reads a file as JSON if its name says so, and else as YAML. The value is
// nil if the file is empty or cannot be understood.
func Parse(file string, content []byte) (*Value, []Mistake) {
	p := &parser{file: file, text: PlainText(content)}
	var root *Value
	switch {
	case len(content) > MaxFileSize:
		p.fail(Position{file, 1, 1}, fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20), "split it into several files")
	case strings.ContainsRune(p.text, 0):
		p.fail(p.at(strings.IndexByte(p.text, 0)), "the file holds a NUL byte: it is binary, or UTF-16 with no byte-order mark", "save it as UTF-8")
	case !utf8.ValidString(p.text):
		p.fail(p.at(validPrefix(p.text)), "the file is not UTF-8", "save it as UTF-8")
	case strings.TrimSpace(p.text) == "":
	case strings.HasPrefix(strings.ToLower(filepath.Ext(file)), ".json"): // .jsonl too, for an exported message
		root = p.parseJSON()
	default:
		root = p.parseYAML()
	}
	if p.failed {
		return nil, p.mistakes
	}
	return root, p.mistakes
}

// PlainText gives a file's text as positions count it: UTF-8, with no byte-order
// mark, and with lines that end in LF.
func PlainText(content []byte) string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = decoded
	}
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	return strings.ReplaceAll(string(content), "\r", "\n")
}

func validPrefix(text string) int {
	for i, c := range text {
		if c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return i
		}
	}
	return len(text)
}

type parser struct {
	file, text string
	mistakes   []Mistake
	failed     bool
	// offset, line and column are where the last call of at stopped, counted from 0.
	offset, line, column int
}

// report notes a mistake after which the rest of the file is still worth checking.
func (p *parser) report(at Position, message, hint string) {
	if !p.failed {
		p.mistakes = append(p.mistakes, Mistake{at, message, hint})
	}
}

func (p *parser) fail(at Position, message, hint string) {
	p.report(at, message, hint)
	p.failed = true
}

// at gives the position of a byte. Offsets must not decrease from call to call.
func (p *parser) at(offset int) Position {
	for _, c := range p.text[p.offset:offset] {
		if p.column++; c == '\n' {
			p.line, p.column = p.line+1, 0
		}
	}
	p.offset = offset
	return Position{p.file, p.line + 1, p.column + 1}
}

func (p *parser) tooDeep(at Position, depth int) bool {
	if depth > MaxDepth {
		p.fail(at, fmt.Sprintf("values are nested deeper than the limit of %d levels", MaxDepth), "")
	}
	return p.failed
}

// unique drops, and reports, each field that repeats an earlier one's name.
func (p *parser) unique(fields []Field) []Field {
	first := make(map[string]int, min(len(fields), 8))
	kept := fields[:0]
	for _, field := range fields {
		if line, repeated := first[field.Name]; repeated {
			p.report(field.At, fmt.Sprintf("`%s` is set twice, first on line %d", field.Name, line), "remove one; if a new list item starts here, mark it as one")
			continue
		}
		first[field.Name] = field.At.Line
		kept = append(kept, field)
	}
	return kept
}

// numberPattern is JSON's, so that 007, 0x1F and 1_000 stay the text that they look like.
var numberPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)

// unquoted gives the meaning of a scalar that has no quotes.
func unquoted(at Position, text string) *Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return &Value{At: at, Kind: Null, Text: "null", written: text}
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return &Value{At: at, Kind: Bool, Text: strings.ToLower(text), written: text}
	}
	if text[0] <= '9' && numberPattern.MatchString(text) {
		return &Value{At: at, Kind: Number, Text: text}
	}
	return &Value{At: at, Kind: String, Text: text}
}
