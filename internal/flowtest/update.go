package flowtest

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"flowbridge/schema"
)

var errLayout = errors.New("it needs YAML with each setting of a case on a line of its own, and no anchor in an `expect` that changes")

// update rewrites the expectations that were not met, and no other line.
func (s *session) update(f *testFile, trials []*trial) {
	unmet := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return agree(t.matches) })
	if len(unmet) == 0 {
		return
	}
	content, err := restate(f, unmet)
	if err == nil {
		err = replaceFile(f.path, content)
	}
	for _, t := range unmet {
		if t.Updated = err == nil; !t.Updated {
			t.Failures = append(t.Failures, Failure{At: f.cases[t.index].written.At, Summary: "--update cannot rewrite this file: " + err.Error()})
		}
	}
}

func restate(f *testFile, unmet []*trial) ([]byte, error) {
	text := schema.PlainText(f.content)
	d := &draft{lines: strings.Split(text, "\n"), comments: map[string]bool{}}
	var document yaml.Node
	if err := yaml.Load([]byte(text), &document); err != nil {
		return nil, errLayout
	}
	d.noteComments(&document)
	// From the end, so that the lines still to be changed keep their numbers.
	for _, t := range slices.Backward(unmet) {
		if !d.restateCase(f.cases[t.index].written, t.matches) {
			return nil, errLayout
		}
	}
	content, err := savedLike(f.content, d.lines)
	if err != nil || !isFaithful(f, parse(f.path, content), unmet) {
		return nil, errLayout
	}
	return content, nil
}

var encodingByMark = map[string]encoding.Encoding{
	"\xef\xbb": unicode.UTF8BOM,
	"\xff\xfe": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// savedLike gives lines the encoding and the line endings of a file.
func savedLike(file []byte, lines []string) ([]byte, error) {
	saved, lineEnd := cmp.Or(encodingByMark[string(file[:2])], encoding.Nop), "\n"
	if text, err := saved.NewDecoder().Bytes(file); err == nil && bytes.Contains(text, []byte("\r\n")) {
		lineEnd = "\r\n"
	}
	return saved.NewEncoder().Bytes([]byte(strings.Join(lines, lineEnd)))
}

// isFaithful checks the edit by its meaning: the unmet cases now pass, and all else is as it was.
func isFaithful(old, edited *testFile, unmet []*trial) bool {
	if len(edited.mistakes) > 0 || len(edited.cases) != len(old.cases) {
		return false
	}
	restated := map[int]bool{}
	for _, t := range unmet {
		if matches, err := judge(edited.cases[t.index], t.outcomes); err != nil || !agree(matches) {
			return false
		}
		restated[t.index] = true
	}
	for i := range old.cases {
		rest := func(f *testFile) []byte {
			c := f.cases[i]
			return c.written.Without(func(name string) bool { return restated[i] && name == "expect" }).AppendJSON(c.subject.AppendJSON(nil))
		}
		if !bytes.Equal(rest(old), rest(edited)) {
			return false
		}
	}
	return true
}

// replaceFile never leaves half a file behind.
func replaceFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	next := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := os.WriteFile(next, content, info.Mode()); err != nil {
		return err
	}
	return os.Rename(next, path)
}
