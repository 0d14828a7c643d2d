package stompclient

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

const testMaxBody = 16

func readAll(in io.Reader, version Version, nulInText bool) (frames []Frame, err error) {
	r := newReader(in, testMaxBody)
	r.version, r.nulInText = version, nulInText
	for {
		f, err := r.next()
		if err != nil {
			return frames, err
		}
		frames = append(frames, f)
	}
}

var goodStreams = []struct {
	name, wire string
	version    Version
	nulInText  bool
	want       []Frame
}{
	{"heartbeats", "\n\r\nA\n\n\x00\n\nB\n\nx\x00\n", V12, false, []Frame{{Command: "A"}, {Command: "B", Body: []byte("x")}}},
	{"CRLF", "A\r\nk:v\r\n\r\nx\x00", V12, false, []Frame{{Command: "A", Headers: []Header{{"k", "v"}}, Body: []byte("x")}}},
	{"1.0 has no escapes", "A\nk:a\\c:b\n\n\x00", V10, false, []Frame{{Command: "A", Headers: []Header{{"k", `a\c:b`}}}}},
	{"1.1 has no \\r", "A\nk:\\c\\r\r\n\n\x00", V11, false, []Frame{{Command: "A", Headers: []Header{{"k", ":\\r\r"}}}}},
	{"1.2", "A\nk\\c:\\\\n\\r\\n\\x\\\n\n\x00", V12, false, []Frame{{Command: "A", Headers: []Header{{"k:", "\\n\r\n\\x\\"}}}}},
	{"counted", "A\ncontent-length:3\n\na\x00b\x00", V12, false, []Frame{{Command: "A", Headers: []Header{{"content-length", "3"}}, Body: []byte("a\x00b")}}},
	{"NUL in text", "A\n\na\x00b\x00\x00\n", V12, true, []Frame{{Command: "A", Body: []byte("a\x00b\x00")}}},
	{"at the limit", "A\n\n0123456789abcdef\x00", V12, false, []Frame{{Command: "A", Body: []byte("0123456789abcdef")}}},
	{
		"past the limit", "A\n\n0123456789abcdefg\x00B\ncontent-length:17\n\n0123456789abcdefg\x00C\n\n\x00", V12, false,
		[]Frame{{Command: "A", Oversize: true}, {Command: "B", Headers: []Header{{"content-length", "17"}}, Oversize: true}, {Command: "C"}},
	},
}

func TestReader(t *testing.T) {
	for _, c := range goodStreams {
		for _, in := range []io.Reader{strings.NewReader(c.wire), iotest.OneByteReader(strings.NewReader(c.wire))} {
			got, err := readAll(in, c.version, c.nulInText)
			if diff := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); diff != "" || !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v\n%s", c.name, err, diff)
			}
		}
	}
}

var badStreams = map[string]string{
	"\x15\x03\x03":                  "does not speak STOMP",
	"A\nk:v":                        "unexpected EOF",
	"A\n\nbody":                     "unexpected EOF",
	"A\ncontent-length:-1\n\n\x00":  "content-length is",
	"A\ncontent-length:1\n\nab\x00": "past its content-length",
	"A\ncontent-length:999999999999\n\na\x00": "unexpected EOF",
}

func TestReaderRefuses(t *testing.T) {
	check := func(wire, want string) {
		if frames, err := readAll(strings.NewReader(wire), V12, false); len(frames) > 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %d frames and %v, want %q", wire, len(frames), err, want)
		}
	}
	for wire, want := range badStreams {
		check(wire, want)
	}
	check("A\nk:"+strings.Repeat("v", maxHead), "bytes of headers")
}

func TestWhatIsWrittenIsReadBackOrRefused(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune("ac nr:\\\r\n\x00é")))
	rapid.Check(t, func(t *rapid.T) {
		version := Version(rapid.IntRange(0, 2).Draw(t, "version"))
		h, body := Header{"k" + text.Draw(t, "name"), text.Draw(t, "value")}, rapid.SliceOfN(rapid.Byte(), 0, testMaxBody).Draw(t, "body")
		b := (&Conn{Version: version}).NewBatch()
		b.Start("SEND")
		b.Header(h.Name, h.Value)
		b.Number("content-length", int64(len(body)))
		var want []Frame
		if err := b.End(body); err == nil {
			want = []Frame{{Command: "SEND", Headers: []Header{h, {"content-length", strconv.Itoa(len(body))}}, Body: body}}
		} else if version != V10 && !strings.Contains(h.Name+h.Value, "\x00") {
			t.Fatal(err)
		}
		got, _ := readAll(bytes.NewReader(b.wire), version, false)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}

// FuzzReader checks that the limit holds, and that it does not matter how a stream is cut up.
func FuzzReader(f *testing.F) {
	for _, c := range goodStreams {
		f.Add([]byte(c.wire), uint8(c.version), c.nulInText)
	}
	for wire := range badStreams {
		f.Add([]byte(wire), uint8(V12), false)
	}
	f.Fuzz(func(t *testing.T, wire []byte, version uint8, nulInText bool) {
		whole, _ := readAll(bytes.NewReader(wire), Version(version%3), nulInText)
		for _, frame := range whole {
			if len(frame.Body) > testMaxBody || frame.Command == "" {
				t.Fatalf("got %+v", frame)
			}
			_ = serverError(&frame)
		}
		if nulInText {
			return // that looks ahead only as far as has arrived
		}
		pieces, _ := readAll(iotest.OneByteReader(bytes.NewReader(wire)), Version(version%3), false)
		if diff := cmp.Diff(whole, pieces); diff != "" {
			t.Fatal(diff)
		}
	})
}
