package flows

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"flowbridge/schema"
)

var (
	placeholder    = regexp.MustCompile(`^\$\{(?:file:([^}]+)|([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?)\}`)
	paramReference = regexp.MustCompile(`^\{\{\s*params\.([\pL\pN_.-]+)\s*\}\}`)
)

func (r *report) decoder() schema.Decoder {
	return schema.Decoder{Fill: r.fill, Report: func(m schema.Mistake) { r.add(m) }}
}

// fill gives the text of a setting that holds no expression.
func (r *report) fill(v *schema.Value, form schema.Form) (string, bool) {
	text, known := r.fillPart(v, 0, len(v.Text), form)
	if form == schema.FormSecret && known {
		r.secrets = append(r.secrets, text)
	}
	return text, known
}

// fillPart fills in some bytes of v, in one pass, so that nothing put in is read again.
func (r *report) fillPart(v *schema.Value, from, to int, form schema.Form) (string, bool) {
	if !strings.Contains(v.Text[from:to], "{") {
		return v.Text[from:to], true
	}
	var text strings.Builder
	known := true
	for from < to {
		piece, length, ok := r.fillNext(v, from, to, form)
		if text.WriteString(piece); text.Len() > schema.MaxFileSize {
			r.problem(v.At, fmt.Sprintf("this text grows past the limit of %d MiB", schema.MaxFileSize>>20), "")
			return "", false
		}
		from, known = from+length, known && ok
	}
	return text.String(), known
}

// fillNext gives what the next length bytes stand for. What cannot be filled in stands for itself.
func (r *report) fillNext(v *schema.Value, from, to int, form schema.Form) (piece string, length int, known bool) {
	switch rest := v.Text[from:to]; {
	case strings.HasPrefix(rest, "$${"):
		return "${", 3, true
	case strings.HasPrefix(rest, "${"):
		match := placeholder.FindStringSubmatch(rest)
		if match == nil || strings.Contains(match[3], "${") {
			hint := "write `$${` for a literal `${`"
			if name, _, _ := strings.Cut(rest[2:], "}"); strings.Contains(name, ".") && match == nil {
				hint = "for an expression, write {{ }}; " + hint
			}
			r.problem(r.within(v, from), "`${` must start ${NAME}, ${NAME:-default} or ${file:path}", hint)
			return rest, len(rest), false
		}
		if piece, known = r.lookUp(v, from, match); !known {
			piece = match[0]
		}
		return piece, len(match[0]), known
	case strings.HasPrefix(rest, "{{"):
		if match := paramReference.FindStringSubmatch(rest); match != nil {
			piece, known = r.paramText(v, from, match[1])
			return piece, len(match[0]), known
		}
		if form != schema.FormLiteral && form != schema.FormSecret && strings.Contains(rest, "}}") {
			r.problem(r.within(v, from), "this setting is fixed text, and cannot hold {{ }}", "only destinations, file paths, URLs and log lines are computed for each message")
			return rest, len(rest), false
		}
	}
	return v.Text[from : from+1], 1, true
}

func (r *report) lookUp(v *schema.Value, offset int, match []string) (string, bool) {
	path, name, fallback := match[1], match[2], match[3]
	if r.trial {
		return "", false
	}
	if path != "" {
		content, ok := r.readSecret(r.within(v, offset), v.At.Resolve(path))
		value := strings.TrimRight(schema.PlainText(content), " \t\n")
		r.noteFilling(value, match[0])
		return value, ok
	}
	switch value, set := r.pass.options.LookupEnv(name); {
	case value == "" && fallback != "":
		return strings.TrimPrefix(fallback, ":-"), true
	case set:
		r.noteFilling(value, "${"+name+"}")
		return value, true
	case r.pass.options.AllowUnset:
		r.unset = append(r.unset, name)
	default:
		r.problem(r.within(v, offset), name+" is not set in the environment", "set it, or give a default, as in ${"+name+":-value}")
	}
	return "", false
}

// readSecret reads a file that may be absent where flows are only checked.
func (r *report) readSecret(at schema.Position, path string) ([]byte, bool) {
	content, err := r.read(path)
	switch {
	case r.pass.options.AllowUnset && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)):
		r.unset = append(r.unset, "file:"+path)
	case err != nil:
		r.problem(at, err.Error(), pathHint(path))
	}
	return content, err == nil
}
