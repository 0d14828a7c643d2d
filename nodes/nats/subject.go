package nats

import (
	"fmt"
	"strings"
	"unicode"

	"flowbridge/internal/expression"
	"flowbridge/nodes"
)

// maxSubject keeps a protocol line within what a server reads by default.
const maxSubject = 1024

var topicPrefix = nodes.ReplyPrefixes[nodes.Topic]

// oneToken keeps a computed value from adding a token or a wildcard, or leading to the server's own subjects.
var oneToken = expression.Forbid(". *>$")

// checkPattern allows wildcards.
func checkPattern(pattern string) error {
	for token := range strings.SplitSeq(pattern, ".") {
		if token == "" || len(pattern) > maxSubject || strings.ContainsFunc(token, isBlank) {
			return fmt.Errorf("%.100q is no NATS subject, which is words joined by dots, with no spaces, in up to %d bytes", pattern, maxSubject)
		}
	}
	if strings.Contains("."+pattern, ".>.") {
		return fmt.Errorf("in %q, > must come last", pattern)
	}
	return nil
}

func checkSubject(subject string) error {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "*" || token == ">" {
			return fmt.Errorf("cannot publish to %q, which holds a wildcard", subject)
		}
	}
	return checkPattern(subject)
}

func isBlank(c rune) bool { return c == ' ' || unicode.IsControl(c) }

// covers tells whether a pattern matches a subject, or all that another pattern does.
func covers(pattern, subject string) bool {
	for pattern != "" && subject != "" {
		var want, token string
		want, pattern, _ = strings.Cut(pattern, ".")
		token, subject, _ = strings.Cut(subject, ".")
		if want == ">" {
			return true
		}
		if want != token && (want != "*" || token == ">") {
			return false
		}
	}
	return pattern == subject
}

// patternOf puts a wildcard for each token that is computed.
func patternOf(name *expression.Text) string {
	const computed = "\x00"
	var text strings.Builder
	for _, part := range name.Parts {
		if part.Program != nil {
			text.WriteString(computed)
		} else {
			text.WriteString(part.Literal)
		}
	}
	tokens := strings.Split(text.String(), ".")
	for i, token := range tokens {
		if strings.Contains(token, computed) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}
