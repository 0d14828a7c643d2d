package message

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var errNotUTF8 = errors.New("text that is not UTF-8 cannot be written as JSON")

// plainInJSON is true of the ASCII characters that need no escape.
var plainInJSON = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// AppendJSONString escapes only what JSON requires, so that <, > and & stay
// readable, and refuses bytes that are not UTF-8 instead of replacing them.
func AppendJSONString(dst []byte, text string) ([]byte, error) {
	out, start, checked := append(dst, '"'), 0, false
	for i := range len(text) {
		c := text[i]
		if plainInJSON[c] {
			continue
		}
		if c >= utf8.RuneSelf {
			if checked = checked || utf8.ValidString(text[i:]); !checked {
				return dst, errNotUTF8
			}
			continue
		}
		out, start = append(out, text[start:i]...), i+1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		case '\t':
			out = append(out, `\t`...)
		default:
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(append(out, text[start:]...), '"'), nil
}

// AppendUnescaped takes what lies between the quotes of a JSON string. It stops
// at an escape that stands for no character, and returns the rest from there.
func AppendUnescaped(dst, text []byte) (_, rest []byte) {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...), nil
		}
		dst, text = append(dst, text[:at]...), text[at:]
		if short := strings.IndexByte(`"\/bfnrt`, text[1]); short >= 0 {
			dst, text = append(dst, "\"\\/\b\f\n\r\t"[short]), text[2:]
		} else if c, size := escapedRune(text); size > 0 {
			dst, text = utf8.AppendRune(dst, c), text[size:]
		} else {
			return dst, text
		}
	}
}

// escapedRune reads \uXXXX, or a surrogate pair of them. The size is 0 for anything else.
func escapedRune(text []byte) (c rune, size int) {
	unit := func(at int) rune {
		if len(text) < at+6 || string(text[at:at+2]) != `\u` {
			return -1
		}
		n, err := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		if err != nil {
			return -1
		}
		return rune(n)
	}
	if c = unit(0); utf8.ValidRune(c) {
		return c, 6
	}
	if c = utf16.DecodeRune(c, unit(6)); c != utf8.RuneError {
		return c, 12
	}
	return 0, 0
}
