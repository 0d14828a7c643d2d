package flows

import (
	"regexp"
	"slices"
	"strings"

	"flowbridge/internal/urlsecrets"
	"flowbridge/schema"
)

// Secrets are found by their look as well as by their setting, since a file
// with a problem may not parse, or may have `password` misspelt.
var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|pwd|secret|token|credential|authorization|api[-_]?key|jaas|cookie|-(key|auth)$|(^|[-_.])(pass|pw)$`)
	// assignment matches `name:`, `"name":` and `name=`, and a lone first word.
	assignment = regexp.MustCompile(`([\w.-]+)["']?\s*[:=]\s*|^[\s-]*([\w.-]+)\s+`)
	quoted     = regexp.MustCompile(`^("(\\.|[^"\\])*"|'(''|[^'])*')\s*([,}\]]|$)`)
	nextField  = regexp.MustCompile(`,\s*["']?[\w.-]+["']?:\s|[}\]\s]*$`)
	// reference matches a value that only says where the secret is kept.
	reference = regexp.MustCompile(`^["']?(\$\{(\w+|file:[^}]*)\}?|\{\{\s*params\.[\w.]+\s*\}\})["']?$`)
	// urlPassword runs to the last @, since a password may hold one.
	urlPassword = regexp.MustCompile(`//[^:/\s]*:(.+)@|\w:([^\s/"'{\[]\S*)@|//[^:/\s\[]*:(\d*[^\d\s$/"',}\];)?` + "`" + `][^\s"']*)`)
	scheme      = regexp.MustCompile(`[\s,"'\[]\w+://`)
)

// isSecretSetting remembers its answers, since every node repeats the same few names.
func (p *pass) isSecretSetting(name string) bool {
	if _, known := p.secretNames[name]; !known {
		p.secretNames[name] = isSecretName(name)
	}
	return p.secretNames[name]
}

func isSecretName(name string) bool {
	return secretName.MatchString(name) || schema.Closest(name, []string{"password"}) != ""
}

// A mask marks the bytes of a text that are to be hidden.
type mask struct {
	text   string
	hidden []bool
}

func newMask(text string, secrets []string) mask {
	m := mask{text, make([]bool, len(text))}
	start := 0
	for _, next := range append(scheme.FindAllStringIndex(text, -1), []int{len(text)}) {
		for _, match := range urlPassword.FindAllStringSubmatchIndex(text[start:next[0]], -1) {
			m.hide(start+max(match[2], match[4], match[6]), start+max(match[3], match[5], match[7]))
		}
		start = next[0]
	}
	for _, span := range urlsecrets.Find(text) {
		m.hide(span.From, span.To)
	}
	for _, secret := range secrets {
		// Hiding every "a" or "password" would give the secret away, and garble the text.
		if len(secret) < 4 || secret == "password" {
			continue
		}
		for from := 0; strings.Contains(text[from:], secret); {
			from += strings.Index(text[from:], secret) + len(secret)
			m.hide(from-len(secret), from)
		}
	}
	return m
}

func (m mask) hide(from, to int) {
	if !reference.MatchString(m.text[from:to]) {
		for i := from; i < to; i++ {
			m.hidden[i] = true
		}
	}
}

func (m mask) hideAssignments() {
	for _, match := range assignment.FindAllStringSubmatchIndex(m.text, -1) {
		if !isSecretName(m.text[max(match[2], match[4]):max(match[3], match[5])]) {
			continue
		}
		value := m.text[match[1]:]
		if end := quoted.FindStringSubmatchIndex(value); end != nil {
			value = value[:end[3]]
		} else if strings.Contains(m.text[:match[0]], "{") {
			value = value[:nextField.FindStringIndex(value)[0]]
		}
		m.hide(match[1], match[1]+len(value))
	}
}

// apply gives the text with stars for each hidden run, and moves an offset along.
func (m mask) apply(offset int) (string, int) {
	var shown []byte
	moved := -1
	for i, hidden := range m.hidden {
		if !hidden {
			shown = append(shown, m.text[i])
		} else if i == 0 || !m.hidden[i-1] {
			shown = append(shown, schema.Hidden...)
		}
		if i == offset {
			if moved = len(shown) - 1; hidden {
				moved = len(shown) - len(schema.Hidden)
			}
		}
	}
	if moved < 0 {
		moved = len(shown)
	}
	return string(shown), moved
}

func hideInMessage(message string, secrets []string) string {
	shown, _ := newMask(message, secrets).apply(0)
	return shown
}

func hideInLine(lines []string, index, offset int, secrets []string) (string, int) {
	m := newMask(lines[index], secrets)
	m.hideAssignments()
	if continuesSecret(lines, index) {
		m.hide(indentOf(m.text), len(m.text))
	}
	return m.apply(offset)
}

var openKey = regexp.MustCompile(`([\w.-]+)["']?:\s*([|>][-+\d]*|"[^"]*|'[^']*)?$`)

// continuesSecret tells whether a line is part of a secret whose name is on an earlier one.
func continuesSecret(lines []string, index int) bool {
	const reach = 200
	for _, line := range slices.Backward(lines[max(index-reach, 0):index]) {
		if strings.TrimSpace(line) != "" && indentOf(line) < indentOf(lines[index]) {
			key := openKey.FindStringSubmatch(line)
			return key != nil && isSecretName(key[1])
		}
	}
	return false
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// shownSettings copies settings as they were written, so that `${NAME}` stays a
// name, and hides the secrets that were written out.
func (p *pass) shownSettings(name string, v *schema.Value, secrets map[schema.Position]bool) *schema.Value {
	shown := v.Map(func(inner string, child *schema.Value) *schema.Value {
		if inner == "" {
			inner = name
		}
		return p.shownSettings(inner, child, secrets)
	})
	switch {
	case v.Kind == schema.Object || v.Kind == schema.List || v.Kind == schema.Null || reference.MatchString(v.Text):
	case secrets[v.At] || p.isSecretSetting(name):
		shown.Kind, shown.Text = schema.String, schema.Hidden
	case strings.ContainsAny(v.Text, ":="):
		m := newMask(v.Text, nil)
		m.hideAssignments()
		shown.Text, _ = m.apply(0)
	}
	return shown
}
