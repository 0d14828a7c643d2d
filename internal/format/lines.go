package format

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// Each buffer is twice the last, so that a small input costs little and a long one comes in batches worth sharing among cores.
	firstBuffer, fullBuffer = 16 << 10, 512 << 10
	// keptOfTooLong is how much of what is too long goes into its dead letter.
	keptOfTooLong = 4 << 10
)

var (
	byteOrderMark = []byte("\ufeff")
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
)

// A Position is the end of a line. Its Sum covers all the lines up to there, so it
// tells one file from another however alike they start, and wherever they are moved.
type Position struct {
	Line int    `json:"line"`
	Sum  uint32 `json:"sum"`
}

func (p Position) after(text []byte) Position {
	return Position{p.Line + 1, crc32.Update(^p.Sum, castagnoli, text)}
}

// A line has no ending. Bodies point into its text, which is never written again.
type line struct {
	text []byte
	Position
	tooLong bool
}

// A scanner cuts its input into lines.
type scanner struct {
	input io.Reader
	limit int
	// loneCR says that a carriage return ends a line by itself, as in a Macintosh CSV.
	loneCR, afterCR bool

	// unsummed leaves the sums out of positions, where nobody keeps them.
	unsummed bool

	at Position
	// ahead holds lines that were put back.
	ahead []line
	// open is what has been read and not cut off. Its first searched bytes hold no ending.
	open       []byte
	searched   int
	bufferSize int
	err        error
}

func (l Layout) scan(input io.Reader, limit int) *scanner {
	return &scanner{input: l.decoded(input), limit: limit, loneCR: l.Format == CSV}
}

// decoded gives UTF-8. No UTF-8 starts as a UTF-16 byte-order mark does, so it is spared the copying.
func (l Layout) decoded(input io.Reader) io.Reader {
	if l.encoding != nil {
		return transform.NewReader(input, unicode.BOMOverride(l.encoding.NewDecoder()))
	}
	buffered := bufio.NewReaderSize(input, 16<<10)
	if first, err := buffered.Peek(1); err == nil && first[0] >= 0xfe {
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	return buffered
}

// next returns false at the end of the input, or at a failure.
func (s *scanner) next() (l line, ok bool) {
	if len(s.ahead) > 0 {
		l, s.ahead = s.ahead[0], s.ahead[1:]
		return l, true
	}
	for !s.ready() && s.err == nil {
		if len(s.open) > s.limit && !l.tooLong {
			l = line{text: bytes.Clone(s.open[:min(s.limit, keptOfTooLong)]), tooLong: true}
		}
		if l.tooLong {
			s.open, s.searched = s.open[len(s.open):], 0
		}
		s.read()
	}
	if !s.ready() && (s.failure() != nil || len(s.open) == 0 && !l.tooLong) {
		return l, false
	}
	text := s.open[:s.searched]
	s.afterCR = s.searched < len(s.open) && s.open[s.searched] == '\r'
	s.open, s.searched = s.open[min(s.searched+1, len(s.open)):], 0
	switch {
	case l.tooLong:
	case len(text) > s.limit:
		l = line{text: bytes.Clone(text[:min(s.limit, keptOfTooLong)]), tooLong: true}
	default:
		text = bytes.TrimPrefix(bytes.TrimSuffix(text, []byte{'\r'}), byteOrderMark)
		l.text = text[:len(text):len(text)]
	}
	if s.unsummed {
		s.at.Line++
	} else {
		s.at = s.at.after(l.text)
	}
	l.Position = s.at
	return l, true
}

// ready tells whether a line's ending has been read, and leaves searched at it.
func (s *scanner) ready() bool {
	if s.afterCR && len(s.open) > 0 {
		s.open, s.afterCR = bytes.TrimPrefix(s.open, []byte{'\n'}), false
	}
	if s.loneCR {
		for s.searched < len(s.open) && s.open[s.searched] != '\n' && s.open[s.searched] != '\r' {
			s.searched++
		}
	} else if i := bytes.IndexByte(s.open[s.searched:], '\n'); i >= 0 {
		s.searched += i
	} else {
		s.searched = len(s.open)
	}
	return s.searched < len(s.open)
}

func (s *scanner) read() {
	if len(s.open) == cap(s.open) {
		s.bufferSize = min(max(2*s.bufferSize, firstBuffer), fullBuffer)
		s.open = append(make([]byte, 0, max(s.bufferSize, min(2*len(s.open), s.limit+1))), s.open...)
	}
	var n int
	n, s.err = s.input.Read(s.open[len(s.open):cap(s.open)])
	s.open = s.open[:len(s.open)+n]
}

// failure is nil at the end of a sound input.
func (s *scanner) failure() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// skipTo leaves the line with the number as the last one read, and returns its end.
func (s *scanner) skipTo(number int) (at Position) {
	for len(s.ahead) > 0 && s.ahead[0].Line <= number || len(s.ahead) == 0 && s.at.Line < number {
		l, ok := s.next()
		if !ok {
			break
		}
		at = l.Position
	}
	return at
}
