package mapping

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/nodes/steptest"
)

type bodyCase struct{ settings, in, want string }

// checkBodies compares the new body, or the error.
func checkBodies(t *testing.T, cases []bodyCase) {
	t.Helper()
	for _, c := range cases {
		in := &message.Message{Body: []byte(c.in)}
		result, err := steptest.Apply(t, Kind, c.settings, in)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = string(result.Message.Body)
		}
		if got != c.want || string(in.Body) != c.in {
			t.Errorf("%s on %.80s\n got %s\nwant %s", c.settings, c.in, got, c.want)
		}
	}
}

func TestJSON(t *testing.T) {
	checkBodies(t, []bodyCase{
		{`{headers: {priority: 9}}`, `{"z":1, "a":"<b>&"}`, `{"z":1, "a":"<b>&"}`},
		{`{headers: {priority: 9}}`, `not json`, `not json`},
		{`{body: {n: '"<&>"'}}`, `{"z":1.50, "a":"<b>&\u00e9"}`, `{"z":1.50, "a":"<b>&\u00e9", "n":"<&>"}`},
		{`{body: {a: body.b, b: body.a}}`, `{"a":1.0,"b":{"z":1,"y":2}}`, `{"a":{"z":1,"y":2},"b":1.0}`},
		{`{body: {o: {n: 1, p: {q: null}}, l: [1, {z: 1, a: 2}]}}`, `{"o":{"k":0}}`, `{"o":{"k":0,"n":1,"p":{"q":null}},"l":[1,{"z":1,"a":2}]}`},
		{`{body: {b: 2}}`, "\ufeff{\r\n  \"a\": 1\r\n}\r\n", "{\r\n  \"a\": 1,\r\n  \"b\":2\r\n}\r\n"},
		{`{body: {a: body.a + 1}}`, `{"a":1,"b":0,"\u0061":5}`, `{"b":0,"\u0061":6}`},
		{`{remove: [body.card]}`, `{"card":1,"x":2,"c\u0061rd":3,"card":4}`, `{"x":2}`},
		{`{remove: [body.p.card]}`, `{"p":{"card":1},"p":[{"card":2,"x":3}]}`, `{"p":{},"p":[{"x":3}]}`},
		{`{remove: ["body.l[*].card", body.tmp_*, "body.l[0]"]}`, `{"l":[1,{"card":2}],"tmp_a":1,"tmp":2}`, `{"l":[{}],"tmp":2}`},
		{`{remove: [body], body: {id: body.a}}`, `{"a":1}`, `{"id":1}`},
		{`{remove: [body]}`, `secret`, ``},
		{`{body: body.o}`, `{"o":{"z":1, "a":2}}`, `{"z":1, "a":2}`},
		{`{body: body.s}`, `{"s":"a\nb"}`, "a\nb"},
		{`{body: {a: body.a ?? 0, b: body.b ?? 0, c: 0.1234567890123456789}}`, `{"a":1.10,"b":null}`, `{"a":1.10,"b":0,"c":0.1234567890123456789}`},
		{`{body: "map(body, {z: .b, a: 1})"}`, `[{"b":2}]`, `[{"z":2,"a":1}]`},
		{`{body: upper(text)}`, `hi`, `HI`},
	})
}

func TestFailures(t *testing.T) {
	const card = `{remove: [body.card]}`
	checkBodies(t, []bodyCase{
		{card, `{"card":"4111"`, "the body is not valid JSON: it ends too soon"},
		{card, `{"a":1}{"card":"4111"}`, "the body is not valid JSON: something follows the first value"},
		{card, `card=4111`, "the body is not valid JSON: a value is missing, or is text with no double quotes"},
		{card, `{"a":{'card':4111}}`, "the body is not valid JSON: a key is missing, or has no double quotes"},
		{card, `{"card":4111,}`, "the body is not valid JSON: a key is missing, or has no double quotes"},
		{card, `{"card"=4111}`, "the body is not valid JSON: a key has no colon after it"},
		{card, `{"card":[4111}`, "the body is not valid JSON: what follows a value is neither a comma nor the right closing bracket"},
		{card, `{"card":4111.}`, "the body is not valid JSON: a number has no digit after its point or its e"},
		{card, `{"card":"C:\4111"}`, "the body is not valid JSON: a backslash starts no escape"},
		{card, "{\"card\":\"41\n11\"}", "the body is not valid JSON: a text holds a line break or another control character that is not escaped"},
		{card, ``, "the body is not valid JSON: it is empty"},
		{card, "{\"a\":\"\xe9\"}", "the body is not valid JSON: it is not UTF-8"},
		{card, "\xff\xfe{\x00}\x00", "the body is not valid JSON: it is UTF-16, and JSON must be UTF-8"},
		{card, strings.Repeat("[", 1<<20), "the body is nested more than 256 levels deep"},
		{card, strings.Repeat("<a>", 1<<20), "the body is nested more than 256 levels deep"},
		{card, `<a><card></a>`, "the body is not well-formed XML: an end tag does not match its start tag"},
		{card, `<!DOCTYPE a [<!ENTITY e SYSTEM "mapping_test.go">]><a>&e;</a>`, "the body is not well-formed XML: it holds a bare & or an entity other than XML's own five"},
		{`{properties: {q: body.qty}}`, `{"qty":1,"x":tru}`, "properties.q: the body is not valid JSON: a value is missing, or is text with no double quotes"},
		{`{body: {total: body.qty * body.price}}`, `{"qty":1}`, "body.total: body.qty * body.price: body.price is nil"},
		{`{body: {a: {b: 1}}}`, `{"a":"x"}`, "body.a.b: cannot be set inside a value that is not an object"},
		{`{headers: {priority: body.p}}`, `{"p":999}`, "headers.priority: must be a whole number from 0 to 255"},
		{`{as: xml}`, `{"a b":1}`, `as xml: "a b" cannot be a name in XML`},
		{`{as: xml}`, `{"p:a":1}`, `as xml: the XML prefix "p" is not declared; set "@xmlns:p" to its namespace`},
		{`{body: {"@p:a": 1}}`, `<r><c xmlns:p="urn:p"/></r>`, `the XML prefix "p" is not declared; set "@xmlns:p" to its namespace`},
		{`{as: text}`, "\xff", "as text: the body is not UTF-8, so it cannot be text"},
	})
}

func TestXML(t *testing.T) {
	checkBodies(t, []bodyCase{
		{
			`{body: {total: int(body.qty) * 2, price: '"<3"', "@id": 8}, remove: [body.card, body.@old]}`,
			"<?xml version='1.0'?>\n<o:r xmlns:o='urn:o' id='7' old='x'>\n <!-- c -->\n <o:qty><![CDATA[3]]></o:qty>\n <o:card/>\n <o:price cur='EUR'>1</o:price>\n <o:card>2</o:card>\n</o:r>",
			"<?xml version='1.0'?>\n<o:r xmlns:o='urn:o' id=\"8\">\n <!-- c -->\n <o:qty><![CDATA[3]]></o:qty>\n <o:price cur='EUR'>&lt;3</o:price>\n <o:total>6</o:total>\n</o:r>",
		},
		{`{body: {a: {b: [1, 2]}, c: {"@k": '"\""'}}}`, `<r><a /><c/></r>`, `<r><a ><b>1</b><b>2</b></a><c k="&quot;"/></r>`},
		{`{body: {a: [3]}}`, `<r><a xmlns="urn:a">1</a><a>2</a></r>`, `<r><a xmlns="urn:a">3</a></r>`},
		{`{body: {"p:a": 1, "@xmlns:p": '"urn:p"'}}`, `<r><q:b/></r>`, `<r xmlns:p="urn:p"><q:b/><p:a>1</p:a></r>`},
		{`{body: {a: "{z: 1, b: 2}"}}`, `<r><a/></r>`, `<r><a><z>1</z><b>2</b></a></r>`},
		{`{as: json}`, `<r xmlns:p="urn:p" id="1" p:id="2" p:n="3"/>`, `{"@id":"1","@p:id":"2","@n":"3"}`},
		{`{remove: ["body.i[*].card"]}`, `<r><i><card/><n/></i></r>`, `<r><i><n/></i></r>`},
		{`{remove: [body.i.*.card, "body.i[1]"]}`, `<r><i><card/></i><i>2</i></r>`, `<r><i></i></r>`},
		{`{body: {b: body.a}}`, "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><r><a>\xe9</a></r>", `<?xml version="1.0" encoding="UTF-8"?><r><a>é</a><b>é</b></r>`},
		{`{as: json}`, "\xff\xfe<\x00r\x00>\x00\xe9\x00<\x00/\x00r\x00>\x00", `"é"`},
		{`{as: json, body: {n: 1}}`, `<r id="1"><z>a</z><i>1</i><i>2</i></r>`, `{"@id":"1","z":"a","i":["1","2"],"n":1}`},
		{`{as: xml, root: r}`, `{"z":1.50,"@id":"a&b","i":[{"n":null},"<"]}`, `<r id="a&amp;b"><z>1.50</z><i><n/></i><i>&lt;</i></r>`},
		{`{remove: [body], body: {n: body.a}, as: xml}`, `<r><a>1</a></r>`, `<message><n>1</n></message>`},
	})
}

func checkMessage(t *testing.T, settings string, in func() *message.Message, want *message.Message) {
	t.Helper()
	given := in()
	result, err := steptest.Apply(t, Kind, settings, given)
	if err != nil {
		t.Fatalf("%s: %v", settings, err)
	}
	if diff := cmp.Diff(want, result.Message); diff != "" {
		t.Errorf("%s:\n%s", settings, diff)
	}
	if diff := cmp.Diff(in(), given); diff != "" {
		t.Errorf("%s changed the incoming message:\n%s", settings, diff)
	}
}

func TestHeadersPropertiesAndVendor(t *testing.T) {
	vendor := message.Properties{{Name: "JMS_X", Value: int32(1)}}
	in := func() *message.Message {
		return &message.Message{
			Headers:    message.Headers{MessageID: "m", Type: "t", AppID: "a"},
			Properties: message.Properties{{Name: "k", Value: "1"}, {Name: "debug_a", Value: true}, {Name: "gone", Value: "x"}, {Name: "b", Value: int8(2)}, {Name: "k", Value: "2"}},
			Vendor:     vendor,
		}
	}
	checkMessage(t, `{headers: {correlation_id: headers.message_id, type: headers.group_id}, vendor: vendor,
    properties: {k: properties.b, gone: properties.absent, big: 5000000000, was: properties.debug_a},
    remove: [properties.debug_*, headers.app_id]}`, in, &message.Message{
		Headers:    message.Headers{MessageID: "m", CorrelationID: "m"},
		Properties: message.Properties{{Name: "k", Value: int8(2)}, {Name: "b", Value: int8(2)}, {Name: "big", Value: int64(5000000000)}, {Name: "was", Value: true}},
		Vendor:     vendor, TargetVendor: vendor,
	})
}

func TestMapAndStreamBodiesKeepTheirTypes(t *testing.T) {
	fields := func() *message.Message {
		return &message.Message{BodyType: message.Map, Data: map[string]any{"qty": int16(2), "card": "x", "raw": []byte{1}}}
	}
	checkMessage(t, `{body: {copy: body.qty, n: int32(7)}, remove: [body.card]}`, fields,
		&message.Message{BodyType: message.Map, Data: map[string]any{"qty": int16(2), "copy": int16(2), "n": int32(7), "raw": []byte{1}}})
	checkMessage(t, `{as: json}`, fields, &message.Message{
		Headers: message.Headers{ContentType: "application/json"}, BodyType: message.Text, Body: []byte(`{"card":"x","qty":2,"raw":"AQ=="}`),
	})
	checkMessage(t, `{as: map, body: {n: int8(1)}}`, func() *message.Message { return steptest.Text(`<r><a>x</a></r>`) },
		&message.Message{BodyType: message.Map, Data: map[string]any{"a": "x", "n": int8(1)}})
	checkMessage(t, `{body: {"1": 'body[0]'}}`,
		func() *message.Message {
			return &message.Message{BodyType: message.Stream, Data: []any{float32(1), "x"}}
		},
		&message.Message{BodyType: message.Stream, Data: []any{float32(1), float32(1)}})
}

func TestMistakes(t *testing.T) {
	steptest.Refused(t, Kind, map[string]string{
		`{headers: {priorty: 1}}`:        "`priority`",
		`{headers: {redelivered: true}}`: "read-only",
		`{headers: {priority: 300}}`:     "0 to 255",
		`{properties: {region: emea}}`:   `'"emea"'`,
		`{properties: [1]}`:              "must be an object",
		`{remove: [card]}`:               "body.card",
		`{remove: [headers.typ]}`:        "`type`",
		`{remove: ["body.a["]}`:          "not a path",
		`{body: text, remove: [body.a]}`: "second map",
		`{root: r}`:                      "as: xml",
	})
}

func TestReshape(t *testing.T) {
	got := steptest.Step(t, Kind, `{body: {a: {b: 1}}, remove: ["body.l[*].c"]}`).(nodes.Reshaper).Reshape()
	if diff := cmp.Diff(nodes.Reshaping{Removed: [][]string{{"l", "[]", "c"}}, Set: [][]string{{"a", "b"}}}, got); diff != "" {
		t.Error(diff)
	}
}
