package jmsrules

import (
	"testing"

	"pgregory.net/rapid"

	_ "flowbridge/internal/seeded"
)

func TestJavaTextRoundTrips(t *testing.T) {
	if got := string(ToJavaText([]byte("😀\x00"))); got != "\xed\xa0\xbd\xed\xb8\x80\xc0\x80" {
		t.Errorf("got % x", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		if got := string(FromJavaText(ToJavaText([]byte(text)))); got != text {
			t.Fatalf("got %q", got)
		}
	})
}
