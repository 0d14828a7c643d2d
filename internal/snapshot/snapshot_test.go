package snapshot

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
	"flowbridge/schema"
)

var texts = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("aZ09 '\"\\#:,-{}[]&*!|>%@`$~<.\n\té\u0085\u2028\ufeff"))),
	rapid.SampledFrom([]string{"null", "True", "no", "007", "1e3", "<<", "2027-01-15", strings.Repeat("long ", 30)}))

func values(depth int) *rapid.Generator[*schema.Value] {
	return rapid.Custom(func(t *rapid.T) *schema.Value {
		switch rapid.IntRange(0, min(depth, 1)*2+1).Draw(t, "kind") {
		case 0:
			return Text(texts.Draw(t, "text"))
		case 1:
			return &schema.Value{Kind: schema.Number, Text: rapid.SampledFrom([]string{"0", "-1.50", "9007199254740993", "1e-7"}).Draw(t, "number")}
		case 2:
			return List(rapid.SliceOfN(values(depth-1), 0, 4).Draw(t, "items")...)
		}
		object := Object()
		for _, name := range rapid.SliceOfNDistinct(texts, 0, 4, rapid.ID).Draw(t, "names") {
			object.Fields = append(object.Fields, schema.Field{Name: name, Value: values(depth-1).Draw(t, "value")})
		}
		return object
	})
}

func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := Object(schema.Field{Name: "body", Value: values(3).Draw(t, "body")})
		text := strings.Join(Block(v), "\n")
		read, mistakes := schema.Parse("written.yaml", []byte(text))
		if mistakes != nil || !bytes.Equal(read.AppendJSON(nil), v.AppendJSON(nil)) || Compare("", v, read) != nil {
			t.Fatalf("%s was written as\n%s\n%v", v.AppendJSON(nil), text, mistakes)
		}
	})
}

func TestNumbersAreComparedExactly(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"12.50", "12.5"}: true, {"1e3", "1000"}: true, {"0.0", "-0"}: true, {"1e999", "10e998"}: true,
		{"10", "1"}: false, {"-1", "1"}: false, {"9007199254740993", "9007199254740992"}: false, {"1e999999999", "1"}: false,
	} {
		if sameNumber(pair[0], pair[1]) != same {
			t.Errorf("%v: want %t", pair, same)
		}
	}
}
