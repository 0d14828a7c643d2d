package stomp

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/nodes/nodetest"
)

func TestAnEscapedPropertyCanTravel(t *testing.T) {
	anything := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		name, value := message.Escape(anything.Draw(t, "name"), anything.Draw(t, "value"))
		if activeMQ.needsEscaping("x"+name, value.(string)) {
			t.Fatalf("%q: %q still cannot travel", name, value)
		}
	})
}

func TestMapsRoundTrip(t *testing.T) {
	fields := everyMapValue()
	fields["infinite"], fields["tiny"], fields["&lt;"] = math.Inf(-1), 1e-300, "&#x41;"
	written, err := appendMap(nil, fields, true)
	if err != nil {
		t.Fatal(err)
	}
	got, err := parseMap(written)
	if diff := cmp.Diff(fields, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	_, err = parseMap([]byte("<map><entry><string>a</string><list><int>1</int></list></entry></map>"))
	nodetest.ErrorSays(t, err, "no simple value")
}
