package expression

import (
	"errors"
	"fmt"
	"time"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// Work is counted in bytes built or gone through. One evaluation may do maxWork,
// which is four bodies of the largest size, or eight million turns of a loop.
const (
	maxWork   = 4 * message.MaxSize
	turnWork  = 64
	valueWork = 16
	// patternWork is for compiling a regular expression.
	patternWork = 64 << 10
)

var errTooMuchWork = errors.New("the expression needs too much time or memory")

func (r *Run) spend(work int) {
	if r.work += work; r.work > maxWork {
		panic(errTooMuchWork)
	}
}

// turn charges for one turn of a loop, whose result is the value.
func (r *Run) turn(value any) any {
	r.spend(turnWork)
	return value
}

// built charges for a new value in full, shared parts too, so that no value is
// ever larger or deeper than what can be compared or written in bounded time.
func (r *Run) built(value any) any {
	r.spend(mustWeigh(value))
	return value
}

// visited charges for going through a value, which is cheaper than building it.
func (r *Run) visited(value any) any {
	r.spend(mustWeigh(value) / 4)
	return value
}

// searched charges for looking for something in a value. An object is not gone through.
func (r *Run) searched(value any) any {
	if KindOf(value) == kindObject {
		return value
	}
	return r.visited(value)
}

func mustWeigh(value any) int {
	s := scale{most: maxWork, perValue: valueWork}
	if s.add(value, 0); s.tooDeep {
		panic(fmt.Errorf("a value is %w", body.ErrTooDeep))
	}
	return s.weight
}

// A scale stops weighing once it has passed most.
type scale struct {
	most, perValue, weight int
	tooDeep                bool
	// passing is the kind of a value that exists only within an expression.
	passing string
}

func (s *scale) add(value any, depth int) {
	if s.tooDeep = s.tooDeep || depth > message.MaxDepth; s.tooDeep || s.weight > s.most {
		return
	}
	s.weight += s.perValue
	switch v := value.(type) {
	case string:
		s.weight += len(v)
	case []byte:
		s.weight += len(v)
	case []any:
		for _, item := range v {
			s.add(item, depth+1)
		}
	case message.Ordered:
		for _, field := range v.Fields {
			s.weight += len(field.Name)
			s.add(field.Value, depth+1)
		}
	case map[string]any:
		for name, field := range v {
			s.weight += len(name)
			s.add(field, depth+1)
		}
	case time.Duration, *time.Location:
		s.passing = KindOf(value)
	}
}

func checkResult(value any) error {
	switch value.(type) {
	case bool, int64, float64:
		return nil
	}
	s := scale{most: message.MaxSize + 1, perValue: 1}
	switch s.add(value, 0); {
	case s.weight > s.most:
		return fmt.Errorf("the result is %w", body.ErrTooLarge)
	case s.passing != "":
		return fmt.Errorf("a message cannot hold %s; convert it with string()", s.passing)
	}
	return nil
}
