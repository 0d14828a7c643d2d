package body

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"flowbridge/internal/message"
)

// drawXML gives tokens in any order, most of them sound.
func drawXML(t *rapid.T) string {
	name := func() string {
		return pick(t, "a", "a", "a", "_b-1.", "p:a", "p:a", "größe", "größe", "p:é", ":a", "a:", "p:q:a", "p:1", "1a", "a×", "::a", "")
	}
	text := func() string {
		pieces := []string{"x", "x", " ", "é", "\r\n", "\r", "\t", "&amp;", "&lt;", "&gt;", "&quot;", "&apos;", "lt;", "&#13;", "&#x41;", "]]", ">", `"`, "'", "/"}
		if rapid.IntRange(0, 9).Draw(t, "") == 9 {
			pieces = append(pieces, "&", "&e;", "&#0;", "\x01", "\x7f", "\xff", "\ufffd", "\uffff", "<")
		}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, ""), "")
	}
	var source string
	for range rapid.IntRange(1, 6).Draw(t, "") {
		switch pick(t, "start", "start", "end", "text", "other") {
		case "start":
			source += "<" + name()
			for range rapid.IntRange(0, 2).Draw(t, "") {
				quote := pick(t, `"`, "'")
				source += pick(t, " ", "\r\n\t", "") + name() + pick(t, "=", "=", "=", " = ", "") + quote + text() + quote
			}
			source += pick(t, ">", "/>", " >", " />", "/ >", "")
		case "end":
			source += "</" + name() + pick(t, ">", ">", " >", "")
		case "text":
			source += text()
		default:
			source += pick(t, "<!-- c -->", "<![CDATA[<&]]>", "<?pi x?>", "<!DOCTYPE a>")
		}
	}
	return source
}

func TestXMLScannerAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := xmlScanner{source: drawXML(t)}
		decoder := xml.NewDecoder(strings.NewReader(s.source))
		for {
			want, wantErr := decoder.RawToken()
			err := s.next()
			if errors.Is(wantErr, io.EOF) && err == nil && s.kind == endOfXML || wantErr != nil && fmt.Sprint(err) == xmlFault(wantErr).Error() {
				return
			}
			same := false
			switch want := want.(type) {
			case xml.StartElement:
				same = s.kind == startTag && s.name == want.Name && slices.Equal(s.attributes, want.Attr)
			case xml.EndElement:
				same = s.kind == endTag && s.name == want.Name
			case xml.CharData:
				same = s.kind == characters && s.text == string(want)
			case xml.Comment, xml.ProcInst, xml.Directive:
				same = s.kind >= comment
			}
			if !same || err != nil || s.end != int(decoder.InputOffset()) {
				t.Fatalf("got %+v, %v; want %+v, %v", s, err, want, wantErr)
			}
		}
	})
}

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
