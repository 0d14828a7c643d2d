package codec_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/nodes/amqp10/codec"
)

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestDecodeWhatGoAMQPCannot(t *testing.T) {
	for wire, want := range map[string]any{
		"73 0001f600":                         message.Char('😀'),
		"a1 0a 61 eda0bdedb880 c080 ff":       "a😀\x00\xff",
		"e0 04 02 51 01ff":                    []byte{1, 255},
		"74 3180007d":                         decimal.RequireFromString("1.25"),
		"74 6cb8967f":                         decimal.RequireFromString("9999999"),
		"84 b180000000000271":                 decimal.RequireFromString("-6.25"),
		"94 303c0000000000000000000000003039": decimal.RequireFromString("123.45"),
		"e0 04 02 45 0000":                    []any{[]any{}, []any{}},
		"e0 07 02 00 5307 54 ff 01":           []any{codec.Described{Descriptor: uint64(7), Value: int32(-1)}, codec.Described{Descriptor: uint64(7), Value: int32(1)}},
		"c1 05 02 a001ff 41":                  codec.Map{{Key: []byte{0xff}, Value: true}},
	} {
		got, rest, err := codec.Decode(fromHex(t, wire))
		if diff := cmp.Diff(want, got); err != nil || len(rest) > 0 || diff != "" {
			t.Errorf("%s: error %v, %d bytes left\n%s", wire, err, len(rest), diff)
		}
	}
}

func TestDecodeRefusesBadInput(t *testing.T) {
	for wire, want := range map[string]string{
		"":                         "cut short",
		"b1 7fffffff 61":           "cut short",
		"d0 00000004 7fffffff":     "claims 2147483647 items",
		"f0 00000005 7fffffff 40":  "claims 2147483647 items",
		"c1 02 01 40":              "claims 1 items",
		"74 78000000":              "infinite",
		"21":                       "not an AMQP type",
		strings.Repeat("00", 9999): "nest more than",
	} {
		if _, _, err := codec.Decode(fromHex(t, wire)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", wire, err, want)
		}
	}
}

func TestLongListsAreRead(t *testing.T) {
	encoded, _ := codec.Append(nil, make([]any, 200_000))
	if got, _, err := codec.Decode(encoded); err != nil || len(got.([]any)) != 200_000 {
		t.Fatal(err)
	}
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(), rapid.StringN(250, 260, -1).AsAny(),
		rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(), rapid.Int64().AsAny(),
		rapid.Uint8().AsAny(), rapid.Uint16().AsAny(), rapid.Uint32().AsAny(), rapid.Uint64().AsAny(),
		rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.SliceOfN(rapid.Byte(), 1, 300).AsAny(),
		rapid.Map(rapid.Int64Range(-1e13, 1e13), time.UnixMilli).AsAny(),
	}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(values(depth-1), 1, 5).AsAny())
	}
	return rapid.OneOf(choices...)
}

// go-amqp's codec is the independent one, for the types that it knows.
func TestAgreesWithGoAMQP(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOfN(values(2), 1, 8).Draw(t, "list")
		section := codec.Described{Descriptor: uint64(0x77), Value: list}
		theirs, _ := (&amqp.Message{Value: list}).MarshalBinary()
		read, _, err := codec.Decode(theirs)
		if diff := cmp.Diff(section, read); err != nil || diff != "" {
			t.Fatalf("reading: %v\n%s", err, diff)
		}
		ours, _ := codec.Append(nil, section)
		var written amqp.Message
		if err := written.UnmarshalBinary(ours); err != nil || !cmp.Equal(written.Value, any(list)) {
			t.Fatalf("writing: %v\n%s", err, cmp.Diff(list, written.Value))
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xc1\x05\x02\xa0\x01\xff\x41"))
	f.Add([]byte("\xe0\x07\x02\x00\x53\x07\x54\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, _, err := codec.Decode(data)
		if err != nil {
			return
		}
		if first, err := codec.Append(nil, value); err == nil {
			value, _, _ = codec.Decode(first)
			if second, _ := codec.Append(nil, value); !bytes.Equal(first, second) {
				t.Fatalf("% x became % x", first, second)
			}
		}
	})
}
