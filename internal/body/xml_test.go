package body

import (
	"fmt"
	"testing"

	"flowbridge/internal/message"
)

func TestXPathSeesTheNodesOfItsStandard(t *testing.T) {
	m := &message.Message{Body: []byte(`<?xml version="1.0"?>
<r xmlns="urn:a" xmlns:p="urn:p" p:id="1" xml:lang="en"><t>x<![CDATA[<y]]>z</t><s><b/> <b/></s><p:n xmlns:p="urn:b"/><p:n>2</p:n><u xmlns="">3<!--c--></u></r>
`)}
	for query, want := range map[string]string{
		`//a:t/text()`:                 "[x<yz]",
		`//a:s/text()`:                 "[ ]",
		`count(/node())`:               "[1]",
		`/a:r/@*`:                      "[1 en]",
		`/a:r/@q:id`:                   "[1]",
		`//q:n`:                        "[2]",
		`//u | //comment()`:            "[3 c]",
		`namespace-uri(//u)`:           "[]",
		`name(//u/preceding::*[1]/..)`: "[r]",
	} {
		compiled, err := CompileQuery(query, map[string]string{"a": "urn:a", "q": "urn:p"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := new(Reader).Select(m, compiled, 9, func(int) {}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s gave %v, %v; want %s", query, got, err, want)
		}
	}
}

func TestRepeatedElementsAreOneListWhereverTheyStand(t *testing.T) {
	for _, between := range []int{0, 1, 2 * wideObject} {
		var others, fields string
		for i := range between {
			others, fields = others+fmt.Sprintf("<b%d/>", i), fields+fmt.Sprintf(`,"b%d":""`, i)
		}
		got, err := new(Reader).JSON(&message.Message{Body: []byte("<r><a>1</a>" + others + "<a>2</a></r>")})
		if want := `{"a":["1","2"]` + fields + "}"; err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
