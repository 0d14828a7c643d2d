package expression

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/message"
)

var scope = Scope{
	Vars:       map[string]any{"desks": map[string]any{"emea": "LDN", "404": "lost"}},
	Params:     map[string]any{"origin": "rabbit"},
	Namespaces: map[string]string{"o": "urn:orders"},
}

func order() *message.Message {
	return &message.Message{
		Headers: message.Headers{MessageID: "m1"},
		Properties: message.Properties{
			{Name: "count", Value: "5"}, {Name: "empty", Value: ""}, {Name: "small", Value: int8(100)},
			{Name: "huge", Value: uint64(math.MaxUint64)}, {Name: "single", Value: float32(0.1)}, {Name: "raw", Value: []byte("emea")},
		},
		Body: []byte(`{"qty":3,"price":19.99,"n":9223372036854775807,"id":9007199254740993,"secret":"hunter2",
			"exact":12345678901234567.89,"vast":1e999999999,"items":[{"p":1},{"p":2}],"note":null}`),
	}
}

// outcome gives a result as JSON, or an error's text.
func outcome(t *testing.T, source string, m *message.Message) string {
	t.Helper()
	program, err := Compile(source, scope)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	value, err := new(Run).EvalOrdered(program, m)
	if err != nil {
		return err.Error()
	}
	text, err := message.AppendJSON(nil, value)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return string(text)
}

func check(t *testing.T, m *message.Message, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		if got := outcome(t, source, m); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestEveryFunctionGivesItsDocumentedResult(t *testing.T) {
	cases := map[string]string{}
	for _, f := range Functions() {
		cases[f.Example] = f.Result
	}
	check(t, &message.Message{Body: []byte("<order><item>a</item><item>b</item></order>")}, cases)
}

func TestResults(t *testing.T) {
	check(t, order(), map[string]string{
		`headers.correlation_id ?? headers.message_id`:                 `"m1"`,
		`[properties.absent ?? "d", properties.empty ?? "d"]`:          `["d",""]`,
		`[vars.desks[properties.raw], vars.desks[404], params.origin]`: `["LDN","lost","rabbit"]`,
		`[error, error.node, body.note == null, body.absent?.a.b]`:     `[null,null,true,null]`,
		`body.id == 9007199254740992 or body.id == 9007199254740992.0`: `false`,
		`body.id + 0.5`: `9007199254740993.5`,
		`[properties.huge > body.n, properties.huge - 1, -1 < properties.huge]`: `[true,18446744073709551614,true]`,
		`properties.small * properties.small`:                                   `10000`,
		`properties.single == 0.1`:                                              `true`,
		`decimal(body.price) * body.qty`:                                        `59.97`,
		`decimal("0.1") + 0.2 == 0.3`:                                           `true`,
		`body.exact + 1`:                                                        `12345678901234568.89`,
		`[body.qty / 2, body.qty % 2, body.qty ** 2, -body.qty]`:                `[1.5,1,9,-3]`,
		`1 < body.qty < 4 && body.qty in 1..3 && body.qty not in [1, 2]`:        `true`,
		`let q = body.qty; sum(body.items, .p * q + body.items[-1].p)`:          `13`,
		`body.secret matches "^h" ? "héllo"[1:3] : ""`:                          `"él"`,
		`date("2030-01-15") + duration("1h") * body.qty`:                        `"2030-01-15T03:00:00Z"`,
		`body.items | filter(.p > 1) | len()`:                                   `1`,
	})
}

func TestNoWrongAnswerInSilence(t *testing.T) {
	const convert = "; convert one with int(), decimal() or string()"
	const overflow = ": the result does not fit in a 64-bit integer; use decimal()"
	check(t, order(), map[string]string{
		`properties.count == 5`:        `properties.count == 5: cannot compare text with a number` + convert,
		`properties.count != 5`:        `properties.count != 5: cannot compare text with a number` + convert,
		`4 < properties.count`:         `4 < properties.count: cannot compare a number with text` + convert,
		`properties.count in [5, "a"]`: `properties.count in [5, "a"]: cannot compare text with a number` + convert,
		`[properties.count] == [5]`:    `[properties.count] == [5]: cannot compare text with a number` + convert,
		`properties.count + 1`:         `properties.count + 1: + does not apply to text and a number` + convert,
		`body.n + 1`:                   `body.n + 1` + overflow,
		`-2 - body.n`:                  `-2 - body.n` + overflow,
		`body.n * 2`:                   `body.n * 2` + overflow,
		`body.qty ** 40`:               `body.qty ** 40` + overflow,
		`sum([body.n, 1])`:             `sum([body.n, 1])` + overflow,
		`body.qty / 0`:                 `body.qty / 0: division by zero`,
		`body.qty % 0`:                 `body.qty % 0: division by zero`,
		`int32(body.id)`:               `int32(body.id): the value does not fit in int32`,
		`int(properties.huge)`:         `int(properties.huge): the value does not fit in int64`,
		`int(body.secret)`:             `int(body.secret): the text is not a number`,
		`date(body.secret)`:            `date(body.secret): the text is not a date in that layout and zone`,
		`body.absent > 0`:              `body.absent > 0: body.absent is nil`,
		`string(properties.absent)`:    `string(properties.absent): the value is nil; give a default with ??`,
		`upper(body.qty)`:              `upper(body.qty): body.qty is a number, not text`,
		`body.qty && true`:             `body.qty is a number, not true or false`,
		`body.absent.a`:                `body.absent.a: body.absent is nil; write ?. where a field may be missing`,
		`body.items.p`:                 `body.items.p: body.items is a list, not an object`,
		`body.items[2]`:                `body.items[2]: the list has no such item`,
		`body.vast`:                    `a number has more than 1000 digits`,
	})
}

func TestXML(t *testing.T) {
	m := &message.Message{Body: []byte(`<x:order xmlns:x="urn:orders" id="7"><x:qty>3</x:qty><line><p cur="EUR">2</p><q/></line></x:order>`)}
	check(t, m, map[string]string{
		`body`: `{"@id":"7","qty":"3","line":{"p":{"@cur":"EUR","#text":"2"},"q":""}}`,
		`[len(body.line), body.line[0].q, map(body.line, .q), count(body.absent)]`: `[1,"",[""],0]`,
		`[xpath("/o:order/o:qty"), xpath("//@cur"), xpath("/order")]`:              `["3","EUR",null]`,
	})
}

func TestWorkIsBounded(t *testing.T) {
	for source, want := range map[string]string{
		`1..body.n`:                                   "too much time",
		`reduce(1..99, [#acc, #acc], body.qty)`:       "too much time",
		`reduce(1..999, [#acc], body.qty)`:            "levels deep",
		`let l = 1..50000; map(l, body.qty in l)`:     "too much time",
		`repeat(repeat(body.secret, 999999), 999999)`: "too large",
		`decimal(body.qty) ** 999999999`:              "1000 digits",
	} {
		if got := outcome(t, source, order()); !strings.Contains(got, want) {
			t.Errorf("%s gave %.80s, want an error with %q", source, got, want)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for _, c := range []struct {
		source     string
		offset     int
		text, hint string
	}{
		{`emea`, 0, "unknown name", `'"emea"'`},
		{`replace`, 0, "is a function", `'"replace"'`},
		{`2027-11-15`, 0, "arithmetic", `'"2027-11-15"'`},
		{`body.day > 2027-11-15`, 11, "arithmetic", `date(`},
		{`007`, 0, "leading zeros", `'"007"'`},
		{`hello world`, 6, "unexpected `world`", `'"hello world"'`},
		{`text/plain`, 5, "unknown name", `'"text/plain"'`},
		{`"é" + bdoy.qty`, 7, "unknown name", "`body`"},
		{`headers.corelation_id`, 8, "unknown header", "`correlation_id`"},
		{`properties.x-trace`, 13, "unknown name", `["x-trace"]`},
		{`vars.desk`, 5, "has no `desk`", "`desks`"},
		{`params.orign`, 7, "has no `orign`", "`origin`"},
		{`uper(text)`, 0, "unknown function", "`upper`"},
		{`upper()`, 0, "number of arguments", "upper(text)"},
		{`body.qty = 1`, 9, "unexpected `=`", "=="},
		{`$env`, 0, "unknown name", ""},
		{`xpath("/p:a")`, 6, "bad XPath", "namespaces"},
		{`text matches "("`, 13, "missing closing", ""},
		{`int("abc")`, 0, "not a number", ""},
	} {
		_, err := Compile(c.source, scope)
		got, ok := errors.AsType[*CompileError](err)
		if !ok || got.Offset != c.offset || !strings.Contains(got.Message, c.text) || !strings.Contains(got.Hint, c.hint) {
			t.Errorf("%s: got %#v", c.source, err)
		}
	}
}

func TestClockAndIDsCanBeFixed(t *testing.T) {
	at := time.Date(2030, 1, 15, 0, 0, 0, 0, time.UTC)
	program, _ := Compile(`[now(), uuid()]`, scope)
	got, err := (&Run{Now: func() time.Time { return at }, NewID: func() string { return "id" }}).Eval(program, order())
	if !program.Varies() || !reflect.DeepEqual(got, []any{at, "id"}) {
		t.Errorf("got %v, %v; varies %v", got, err, program.Varies())
	}
}

func TestBodyReads(t *testing.T) {
	program, _ := Compile(`body.items[0].p + body.a[text].b`, scope)
	want := []BodyRead{{[]string{"items", Item, "p"}, []int{5, 11, 14}}, {[]string{"a"}, []int{23}}}
	if got := program.BodyReads(); !reflect.DeepEqual(got, want) || program.Varies() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestObjectsKeepTheirOrder(t *testing.T) {
	m := &message.Message{Body: []byte(`{"l":[{"z":1,"a":{"y":1,"b":2}}]}`), Properties: message.Properties{{Name: "z", Value: "1"}, {Name: "a", Value: "2"}}}
	check(t, m, map[string]string{
		`{z: 1, a: [{y: 1, b: {}}]}`:                                `{"z":1,"a":[{"y":1,"b":{}}]}`,
		`[map(body.l, {z: .z, "é": {a: 1}}), body.l | map({n: 1})]`: `[[{"z":1,"é":{"a":1}}],[{"n":1}]]`,
		`filter(body.l, .z > 0)`:                                    `[{"z":1,"a":{"y":1,"b":2}}]`,
		`merge(body.l[0].a, {c: 3, y: 0})`:                          `{"y":0,"b":2,"c":3}`,
		`[fromPairs(toPairs(properties)), vars.desks]`:              `[{"z":"1","a":"2"},{"404":"lost","emea":"LDN"}]`,
		`[{z: 1, a: 2} == {a: 2, z: 1}, "z" in {z: 1}]`:             `[true,true]`,
		`uniq([{z: 1, a: 2}, {a: 2, z: 1}])`:                        `[{"z":1,"a":2}]`,
		`[len({z: 1}), keys(fromJSON(toJSON(body.l[0])))]`:          `[1,["z","a"]]`,
	})
	for _, source := range []string{`[{z: {a: 1}}]`, `[{z: {a: body.l[0].z}}]`} {
		program, _ := Compile(source, scope)
		want := []any{map[string]any{"z": map[string]any{"a": int64(1)}}}
		if got, err := new(Run).Eval(program, m); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %#v, %v", source, got, err)
		}
	}
}

// checkFailures looks for a part of each error, be it at load or on the message.
func checkFailures(t *testing.T, m *message.Message, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		program, err := Compile(source, scope)
		if err == nil {
			_, err = new(Run).Eval(program, m)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", source, err, want)
		}
	}
}

func TestHabitsFromOtherLanguagesFail(t *testing.T) {
	checkFailures(t, order(), map[string]string{
		`now().Format("yyyy-MM-dd")`:                 "not a Go layout",
		`now().Format("%Y" + properties.count)`:      "not a Go layout",
		`date(text, "dd/MM/yyyy")`:                   "not a Go layout",
		`date("Tue, 15 Jan 2030 10:00:00 EST")`:      "abbreviation",
		`date("9999-01-01").Sub(date("0001-01-01"))`: "does not fit",
		`date("9999-01-01").UnixNano()`:              "does not fit",
		`body.qty // 2`:                              "starts a comment",
		`{a: 1, a: 2}`:                               "given twice",
		`properties.count > "10"`:                    "numbers held as text",
		`max(["10", "9"])`:                           "numbers held as text",
		`sort(["10", "9"])`:                          "numbers held as text",
		`body.items contains 1`:                      "ITEM in LIST",
	})
	check(t, order(), map[string]string{
		`date("Tue, 15 Jan 2030 10:00:00 GMT").Format("Mon 02 Jan")`:                    `"Tue 15 Jan"`,
		`date("2030-01-15 10:00 EST", "2006-01-02 15:04 MST", "America/New_York")`:      `"2030-01-15T15:00:00Z"`,
		`date("2030-01-15T10:00:00+00:00")`:                                             `"2030-01-15T10:00:00Z"`,
		`[properties.count < "7", "a10" < "a9", "010" < "9"] // 3 cases that are clear`: `[true,true,true]`,
		`[0.1234567890123456789012, 1_0.5, join([1, "a"], "-")]`:                        `[0.1234567890123456789012,10.5,"1-a"]`,
	})
}

func TestXPathFollowsTheStandard(t *testing.T) {
	m := &message.Message{Body: []byte(`<?note x?><r><i>1</i><i>2</i><i>3</i><c><![CDATA[<x>]]></c></r>`)}
	check(t, m, map[string]string{
		`[xpath("count(//i/..)"), xpath("count(//i/following-sibling::i) + count(//i)")]`:            `[1,5]`,
		`[xpath("/r/i[last()]"), xpath("(//i)[last()]"), xpath("//*[i[last()] = 3]/i[last() - 1]")]`: `["3","3","2"]`,
		`xpathAll("//i/following-sibling::i")`:                                                       `["2","3"]`,
		`[xpath("2 * sum(//i[. != 'sum(']) - 1"), xpath("sum(//none)")]`:                             `[11,0]`,
		`[xpath("//c/text()"), xpath("/"), xpath("name(/*)")]`:                                       `["<x>","123<x>","r"]`,
	})
	checkFailures(t, m, map[string]string{
		`xpath("sum(/r/*)")`:  "not a number",
		`xpath("/r/i]")`:      "follows the end",
		`xpath("/r/i) | (/")`: "follows the end",
	})
}

func TestWorkOfQueriesPatternsAndLookUps(t *testing.T) {
	m := &message.Message{Body: []byte("<r>" + strings.Repeat("<i>"+strings.Repeat("x", 2000)+"</i>", 1000) + "</r>")}
	checkFailures(t, m, map[string]string{
		`xpath("count(//i[.. = 'y'])")`:                errTooMuchWork.Error(),
		`count(1..10000, "a" matches "b" + string(#))`: errTooMuchWork.Error(),
	})
	check(t, m, map[string]string{
		`[xpath("string-length(/r/i[last()])"), xpath("count(/r/i[last()])")]`: `[2000,1]`,
		`let table = {a: text}; count(1..2000, "a" in table)`:                  `2000`,
		`count(1..10000, "a" matches vars.desks.emea)`:                         `0`,
	})
}

func TestATableIsNotCopiedForEachExpression(t *testing.T) {
	table := map[string]any{}
	for i := range 10_000 {
		table[strconv.Itoa(i)] = int64(i)
	}
	large := Scope{Vars: map[string]any{"table": table}}
	if made := testing.AllocsPerRun(1, func() { _, _ = Compile("vars.table[text]", large) }); made > 1000 {
		t.Errorf("%v allocations", made)
	}
}

func TestNearestFloatAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		d := decimal.New(random.Int64()>>random.IntN(63)*int64(1-2*random.IntN(2)), int32(3-random.IntN(30)))
		if got, want := nearestFloat(d), d.InexactFloat64(); got != want {
			t.Fatalf("%v became %v, want %v", d, got, want)
		}
	}
}
