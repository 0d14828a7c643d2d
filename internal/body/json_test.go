package body

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line may still override.
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }

var wide = `{"a":[1],` + strings.Repeat(`"k":0,"ab":{"c":1},`, wideObject) + `"a\u0062":{"a":2},"c":[3]}`

// drawJSON favours what is awkward: repeated and escaped keys, and loose spacing.
func drawJSON(t *rapid.T, depth int) string {
	space := func() string { return pick(t, "", "", " ", "\r\n\t") }
	kind := pick(t, "{}", "{}", "[]", "scalar")
	if depth == 0 || kind == "scalar" {
		return pick(t, "null", "true", "0", "-12", "1.50", "0.1", "-2.5E-3", "123456.789012345678e2", "9007199254740993", `""`,
			`"a \"long\" text with \\ and é and \ud83d\ude00"`, `"}],:"`, `"half \ud83d, \ude00\ud83d\n"`,
			// What is long is scanned only once, and what is wide gets an index.
			`"`+strings.Repeat("long ", 300)+`"`, wide)
	}
	members := make([]string, rapid.IntRange(0, 4).Draw(t, ""))
	for i := range members {
		if kind == "{}" {
			members[i] = space() + pick(t, `"a"`, `"\u0061"`, `"ab"`, `"a\u0062"`, `"c"`, `""`) + space() + ":"
		}
		members[i] += space() + drawJSON(t, depth-1) + space()
	}
	return kind[:1] + strings.Join(members, ",") + space() + kind[1:]
}

func drawPath(t *rapid.T, steps ...string) Path {
	path, _ := ParsePath("body" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(steps), 1, 3).Draw(t, ""), ""))
	return path[1:]
}

func drawFields(t *rapid.T, depth int) (fields []Field) {
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "ab", "new", "0"}), 2-depth, 2, rapid.ID).Draw(t, "") {
		field := Field{Name: name, Value: len(fields), Nested: depth > 1 && rapid.Bool().Draw(t, "")}
		if field.Nested {
			field.Fields = drawFields(t, depth-1)
		}
		fields = append(fields, field)
	}
	return fields
}

// plain is the standard library's reading of JSON text, or of a value written as such.
func plain(t *rapid.T, value any) (decoded any) {
	text, _ := message.AppendJSON(nil, value)
	if err := json.Unmarshal(text, &decoded); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return decoded
}

func TestLazyReadEqualsPlainDecode(t *testing.T) {
	var reader Reader
	rapid.Check(t, func(t *rapid.T) {
		m := &message.Message{Body: []byte(drawJSON(t, 3))}
		whole := plain(t, json.RawMessage(m.Body))
		// Enough searches for each wide object to get its index, or none.
		for range rapid.SampledFrom([]int{0, searchesBeforeIndex}).Draw(t, "") {
			for _, path := range []Path{{{Name: "zz"}}, {{Name: "a"}, {Name: "zz"}}, {{Item: true}, {Name: "zz"}}} {
				reader.Raw(m, path)
			}
		}
		for range 3 {
			path := drawPath(t, ".a", ".ab", ".c", "[0]", "[-1]", "[2]")
			want, steps := whole, 0
			for _, step := range path {
				list, _ := want.([]any)
				if object, ok := want.(map[string]any); ok && !step.Item {
					want = object[step.Name]
				} else if i, ok := step.position(len(list)); ok && step.Item {
					want = list[i]
				} else {
					break
				}
				steps++
			}
			wantList, wantsList := want.([]any)
			if length, isList := reader.Length(m, path); isList != (wantsList && steps == len(path)) || isList && length != len(wantList) {
				t.Fatalf("%v in %s: got the length %d, %v", path, m.Body, length, isList)
			}
			got, taken, err := reader.descend(m, path, rapid.Bool().Draw(t, "ordered"))
			if err != nil || taken != steps || !reflect.DeepEqual(plain(t, got), want) {
				t.Fatalf("%v in %s: got %v after %d steps, %v; want %v after %d", path, m.Body, got, taken, err, want, steps)
			}
		}
	})
}

func TestSpliceEqualsEditOfPlainDecode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawJSON(t, 3)
		edit := &Edit{Set: drawFields(t, 2)}
		for range rapid.IntRange(0, 2).Draw(t, "") {
			edit.Remove = append(edit.Remove, drawPath(t, ".a", ".c", ".a*", ".*", "[*]", "[0]", "[-1]"))
		}
		for i := range rapid.SampledFrom([]int{0, 0, 0, 2 * wideObject}).Draw(t, "") {
			edit.Set = append(edit.Set, Field{Name: "k" + strings.Repeat("x", i)})
		}
		values := []any{"x", json.RawMessage(`{"z": 1}`)}
		want, wantErr := editData(plain(t, json.RawMessage(text)), edit.Remove, edit.Set, values)
		m := &message.Message{Body: []byte(text)}
		err := new(Reader).Edit(m, edit, values)
		if (err != nil) != (wantErr != nil) || err == nil && !reflect.DeepEqual(plain(t, json.RawMessage(m.Body)), plain(t, want)) {
			t.Fatalf("%+v on %s: got %s, %v; want %v, %v", edit, text, m.Body, err, want, wantErr)
		}
	})
}

func TestEditThatMatchesNothingKeepsEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := " " + drawJSON(t, 3) + "\n"
		m := &message.Message{Body: []byte(text)}
		path := append(drawPath(t, ".*", ".a"), Step{Name: "zz"})
		if err := new(Reader).Edit(m, &Edit{Remove: []Path{path}}, nil); err != nil || string(m.Body) != text {
			t.Fatalf("%q became %q, %v", text, m.Body, err)
		}
	})
}

func TestValidityAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Without the long parts, in which most faults would land.
		text := []byte(strings.NewReplacer("long ", "", wide, "[[], {}]").Replace(drawJSON(t, 3)))
		i := rapid.IntRange(0, len(text)-1).Draw(t, "")
		rest := text[min(len(text), i+rapid.SampledFrom([]int{0, 1, 999}).Draw(t, "")):]
		text = bytes.Join([][]byte{text[:i], rest}, []byte(pick(t, "", ",", `"`, `\`, "0", "e", ".", "-", "{", "[", "}", "]", ":", " ", "\x00", "\n", "\xff")))
		if err := new(document).load(text); (err == nil) != (json.Valid(text) && utf8.Valid(text)) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}

func TestNumbersKeepEveryDigit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[1-9][0-9]{0,21}(\.[0-9]{0,12}[1-9])?`).Draw(t, "")
		value, err := DecodeJSON([]byte(text))
		got, _ := message.Format(value)
		if f, ok := value.(float64); ok {
			got = strconv.FormatFloat(f, 'f', -1, 64)
		}
		if err != nil || got != text {
			t.Fatalf("%s became %s, %v", text, got, err)
		}
	})
}

func TestNestingIsRefusedOnlyPastTheLimit(t *testing.T) {
	for depth, want := range map[int]error{message.MaxDepth: nil, message.MaxDepth + 2: ErrTooDeep} {
		text := strings.Repeat(`{"a":[`, depth/2) + strings.Repeat("]}", depth/2)
		if err := new(document).load([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%d levels gave %v, want %v", depth, err, want)
		}
	}
}

func TestDecimalOfAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "")
		if got, want := DecimalOf(f), decimal.NewFromFloat(f); !got.Equal(want) || got.Exponent() != want.Exponent() {
			t.Fatalf("%v became %v, want %v", f, got, want)
		}
	})
}
