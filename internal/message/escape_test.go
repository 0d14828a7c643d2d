package message

import (
	"reflect"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

func TestAnEscapedPropertyIsRestored(t *testing.T) {
	anything := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		want := Property{anything.Draw(t, "name"), rapid.OneOf(anything.AsAny(), rapid.Int8().AsAny()).Draw(t, "value")}
		var m Message
		if m.Accept(Escape(want.Name, want.Value)); !reflect.DeepEqual(m.Properties, Properties{want}) {
			t.Fatalf("got %#v", m)
		}
	})
}

func TestEscapingCannotSmuggleAnOrderToTheNextBroker(t *testing.T) {
	var m Message
	if m.Accept(Escape("AMQ_SCHEDULED_DELAY", "5")); len(m.Properties) > 0 || len(m.Vendor) != 1 {
		t.Errorf("got %+v", m)
	}
}

func TestOutgoingOnceGivesEachNameOnce(t *testing.T) {
	for _, others := range []int{0, 100} {
		var padding Properties
		for i := range others {
			padding = append(padding, Property{strconv.Itoa(i), nil})
		}
		m := Message{Properties: append(Properties{{"k", "1"}, {"v", "mine"}, {"k", "2"}}, padding...)}
		want := append(Properties{{"k", []any{"1", "2"}}, {"v", "mine"}}, padding...)
		for range 2 {
			var got Properties
			for name, value := range m.OutgoingOnce(0) {
				got = append(got, Property{name, value})
			}
			if !reflect.DeepEqual(got, append(want, Property{HopsProperty, int32(1)})) {
				t.Errorf("got %v", got)
			}
			m.TargetVendor = Properties{{"v", "the broker's"}}
			want = append(append(Properties{want[0]}, padding...), m.TargetVendor...)
		}
	}
}
