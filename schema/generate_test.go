package schema

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// everyForm adds to sample the forms that it lacks.
type everyForm struct {
	sample
	Share       float64         `json:"share" min:"0" max:"1"`
	Modes       []string        `json:"modes" enum:"fast,safe"`
	Waits       []time.Duration `json:"waits"`
	Counts      OneOrMore[int]  `json:"counts" min:"1"`
	Needed      *binding        `json:"needed"`
	Text        Text            `json:"text"`
	Expression  Expression      `json:"expression"`
	Expressions Expressions     `json:"expressions"`
	Literal     Literal         `json:"literal"`
	Raw         Raw             `json:"raw"`
}

// Editors check the generated JSON Schema, and the decoder checks the struct itself.
func TestEditorsAndTheDecoderGiveTheSameVerdicts(t *testing.T) {
	editor := jsonschema.MustCompileString("sample.json", string(Document("sample", Describe(everyForm{}), JSON{})))
	values := []string{
		`null`, `true`, `0`, `1`, `-1`, `9`, `10`, `0.5`, `1.5`, `""`, `word`, `fast`, `5s`, `1h30m`, `2d`, `-5s`, `64KiB`, `1.5 MB`,
		`[]`, `[1]`, `[0]`, `[fast]`, `[word]`, `[5s]`, `[null]`, `[[fast]]`, `[{exchange: x}]`, `[{key: k}]`,
		`{}`, `{stray: 1}`, `{stray: [1]}`, `{mode: fast}`, `{mode: word}`, `{ratio: 2}`, `{ratio: word}`, `{exchange: x}`, `{key: k}`,
	}
	for _, setting := range ShapeOf(everyForm{}).Settings {
		for _, value := range values {
			if setting.Name == "wait" && value == "0" {
				continue // JSON Schema has no bounds for a duration
			}
			v := mustParse(t, "f.yaml", fmt.Sprintf("{%s: %s}", setting.Name, value))
			var mistakes []Mistake
			Decoder{Report: func(m Mistake) { mistakes = append(mistakes, m) }}.Decode("sample", v, everyForm{})
			err := editor.Validate(v.convert(func(digits string) any { return json.Number(digits) }))
			if (err == nil) != (mistakes == nil) {
				t.Errorf("%s: %s\neditors: %v\ndecoder: %v", setting.Name, value, err, mistakes)
			}
		}
	}
}
