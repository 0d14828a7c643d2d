package message

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var errNotUTF8 = errors.New("text that is not UTF-8 cannot be written as JSON")

// escapeOf gives the letter that follows a backslash for each byte that needs one.
var escapeOf = func() (escapes [256]byte) {
	for c := range ' ' {
		escapes[c] = 'u'
	}
	escapes['"'], escapes['\\'], escapes['\n'], escapes['\r'], escapes['\t'] = '"', '\\', 'n', 'r', 't'
	return escapes
}()

// meaningOf gives the byte that a backslash and a letter stand for.
var meaningOf = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// AppendJSONString escapes only what JSON requires, so that <, > and & stay
// readable, and refuses bytes that are not UTF-8 instead of replacing them.
func AppendJSONString(dst []byte, text string) ([]byte, error) {
	plain := 0
	for plain < len(text) && text[plain] < utf8.RuneSelf && escapeOf[text[plain]] == 0 {
		plain++
	}
	if plain == len(text) {
		return append(append(append(dst, '"'), text...), '"'), nil
	}
	if !utf8.ValidString(text[plain:]) {
		return dst, errNotUTF8
	}
	// Byte by byte, since the text is often JSON itself, with a quote every few bytes.
	dst = append(append(slices.Grow(dst, len(text)+len(text)/4), '"'), text[:plain]...)
	for _, c := range []byte(text[plain:]) {
		switch letter := escapeOf[c]; letter {
		case 0:
			dst = append(dst, c)
		case 'u':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, '\\', letter)
		}
	}
	return append(dst, '"'), nil
}

// AppendUnescaped takes what lies between the quotes of a JSON string. It stops
// at an escape that stands for no character, and returns the rest from there.
func AppendUnescaped(dst, text []byte) (_, rest []byte) {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c != '\\' {
			dst = append(dst, c)
		} else if c = meaningOf[text[i+1]]; c != 0 {
			dst, i = append(dst, c), i+1
		} else if character, size := escapedRune(text[i:]); size > 0 {
			dst, i = utf8.AppendRune(dst, character), i+size-1
		} else {
			return dst, text[i:]
		}
	}
	return dst, nil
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
