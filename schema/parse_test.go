package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

func mustParse(t *testing.T, file, text string) *Value {
	t.Helper()
	v, mistakes := Parse(file, []byte(text))
	if v == nil || mistakes != nil {
		t.Fatalf("Parse(%q) = %v, %v", text, v, mistakes)
	}
	return v
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const yaml, asJSON = "a:\n  größe: [1, 'x/😀']\n", "{\"a\":\n\t{\"größe\": [1, \"x\\/\\ud83d\\ude00\"]}}\n"
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, text := range map[string]string{
		"clean.yaml": yaml, "tabs.JSON": asJSON,
		"bom.yaml": "\ufeff" + yaml, "bom.json": "\ufeff" + asJSON,
		"crlf.yaml": strings.ReplaceAll(yaml, "\n", "\r\n"), "cr.json": strings.ReplaceAll(asJSON, "\n", "\r"),
		"little.yaml": utf16(unicode.LittleEndian, yaml), "big.json": utf16(unicode.BigEndian, asJSON),
		"markers.yaml": "--- # a comment\n" + yaml[:2] + " {größe: [1, x/😀]}\n---\n",
		"merged.yaml":  "a:\n  <<: [{größe: [1, x/😀]}, {größe: 2}]",
	} {
		v := mustParse(t, name, text)
		if got := string(v.AppendJSON(nil)); got != `{"a":{"größe":[1,"x/😀"]}}` {
			t.Errorf("%s: got %s", name, got)
		}
		if at := v.Get("a").Get("größe").At; at.Line != 2 {
			t.Errorf("%s: the list is at %v, not on line 2", name, at)
		}
	}
}

func TestOnlyJSONSpellingsAreNumbers(t *testing.T) {
	v := mustParse(t, "f.yaml", `[007, 0x1F, 1_000, no, 2027-01-15, 1.10, -3, 1e3, True, ~, "5", 99999999999999999999]`)
	got := fmt.Sprintf("%#v", v.Data().([]any)[:11])
	if want := `[]interface {}{"007", "0x1F", "1_000", "no", "2027-01-15", 1.1, -3, 1000, true, interface {}(nil), "5"}`; got != want {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(v.Items[11].Data()); got != "99999999999999999999" {
		t.Errorf("a large number became %s", got)
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 8))
	}
	nested := func(inner string, levels int) string {
		return strings.Repeat("[", levels) + inner + strings.Repeat("]", levels)
	}
	for _, test := range []struct{ file, text, want string }{
		{"f.yaml", "a: 1\nb: caf\xe9", "2:7: the file is not UTF-8"},
		{"f.yaml", "a\x00:\x00", "1:2: the file holds a NUL byte"},
		{"f.yaml", "a: 1\na: 2", "2:1: `a` is set twice, first on line 1"},
		{"f.json", `{"é": 1, "é": 2}`, "1:10: `é` is set twice"},
		{"f.json", "{\"a\": 1,\n}", "2:1: this is not valid JSON"},
		{"f.json", `{"a": "é`, "1:8: this is not valid JSON"},
		{"f.yaml", "a: 1\n---\nb: 2", "2:1: a second YAML document"},
		{"f.yaml", "a: ! body.ok", "1:4: YAML reads ! as a tag"},
		{"f.yaml", "a: !!str 1", "1:4: YAML reads ! as a tag"},
		{"f.yaml", "a: &a [*a]", "1:8: this alias is inside"},
		{"f.yaml", bomb, "aliases add more than the limit"},
		{"f.yaml", nested("1", 101), "nested deeper than the limit"},
		{"f.json", nested("1", 101), "nested deeper than the limit"},
		{"f.yaml", "a: &a " + nested("1", 60) + "\nb: " + nested("*a", 60), "nested deeper than the limit"},
		{"f.yaml", strings.Repeat("#", MaxFileSize+1), "larger than the limit"},
	} {
		_, mistakes := Parse(test.file, []byte(test.text))
		if len(mistakes) != 1 || !strings.Contains(fmt.Sprintf("%v: %s", mistakes[0].At, mistakes[0].Message), test.want) {
			t.Errorf("%.40q: got %v, want %s", test.text, mistakes, test.want)
		}
	}
}

func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	var anything func(depth int) *rapid.Generator[any]
	anything = func(depth int) *rapid.Generator[any] {
		scalar := rapid.OneOf(rapid.String().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil))
		if depth == 0 {
			return scalar
		}
		return rapid.OneOf(scalar, rapid.SliceOfN(anything(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), anything(depth-1), 0, 3).AsAny())
	}
	rapid.Check(t, func(t *rapid.T) {
		want := anything(3).Draw(t, "value")
		text, _ := json.MarshalIndent(want, "", "\t")
		v, mistakes := Parse("f.json", text)
		var got any
		if mistakes != nil || json.Unmarshal(v.AppendJSON(nil), &got) != nil || !cmp.Equal(got, want) {
			t.Fatalf("%s became %v, %v", text, got, mistakes)
		}
	})
}
