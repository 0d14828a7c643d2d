package expression

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"flowbridge/internal/body"
)

var (
	errOverflow   = errors.New("the result does not fit in a 64-bit integer; use decimal()")
	errByZero     = errors.New("division by zero")
	errNotFinite  = errors.New("a number is infinite or not a number")
	errLongerTime = errors.New("the result does not fit in a duration")
)

// A number is any numeric value, on its way through an operator.
type number struct {
	form    form
	integer int64
	float   float64
	// large holds a decimal, or a uint64 beyond int64.
	large *decimal.Decimal
}

type form uint8

const (
	integerForm form = iota
	unsignedForm
	floatForm
	decimalForm
)

func asNumber(value any) (number, bool) {
	switch v := value.(type) {
	case int64:
		return number{integer: v}, true
	case float64:
		return number{form: floatForm, float: v}, true
	case float32:
		// By way of its digits, so that a float32 0.1 equals 0.1.
		f, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64)
		return number{form: floatForm, float: f}, true
	case decimal.Decimal:
		return number{form: decimalForm, large: new(v)}, true
	case uint64:
		if v > math.MaxInt64 {
			return number{form: unsignedForm, large: new(decimal.NewFromUint64(v))}, true
		}
	}
	n, ok := asInteger(value)
	return number{integer: n}, ok
}

func asInteger(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case int32:
		return int64(v), true
	case int16:
		return int64(v), true
	case int8:
		return int64(v), true
	case uint8:
		return int64(v), true
	case uint16:
		return int64(v), true
	case uint32:
		return int64(v), true
	case uint64:
		return int64(v), v <= math.MaxInt64
	}
	return 0, false
}

// asFloat says no where a float would lose digits.
func (n number) asFloat() (float64, bool) {
	if n.form == integerForm {
		return float64(n.integer), -1<<53 <= n.integer && n.integer <= 1<<53
	}
	return n.float, n.form == floatForm
}

func (n number) exact() (decimal.Decimal, error) {
	switch {
	case n.form == integerForm:
		return decimal.NewFromInt(n.integer), nil
	case n.form != floatForm:
		return *n.large, body.CheckDecimal(*n.large)
	case !isFinite(n.float):
		return decimal.Zero, errNotFinite
	}
	return body.DecimalOf(n.float), nil
}

// nearestFloat is the library's InexactFloat64, without its slow big fraction.
func nearestFloat(d decimal.Decimal) float64 {
	f, _ := strconv.ParseFloat(d.String(), 64) // one that is too large is infinite
	return f
}

func isFinite(f float64) bool { return f-f == 0 }

func floats(x, y number) (f, g float64, ok bool) {
	f, xFits := x.asFloat()
	g, yFits := y.asFloat()
	return f, g, xFits && yFits
}

func decimals(x, y number) (d, e decimal.Decimal, err error) {
	if d, err = x.exact(); err == nil {
		e, err = y.exact()
	}
	return d, e, err
}

func (n number) compare(other number) (int, error) {
	if n.form == integerForm && other.form == integerForm {
		return cmp.Compare(n.integer, other.integer), nil
	}
	if f, g, ok := floats(n, other); ok && !math.IsNaN(f) && !math.IsNaN(g) {
		return cmp.Compare(f, g), nil
	}
	d, e, err := decimals(n, other)
	if err != nil {
		return 0, err
	}
	return d.Cmp(e), nil
}

// An arithmetic is one operator for each form of number. Integers give an integer
// or fail. Floats are used when both values fit one, and decimals otherwise.
type arithmetic struct {
	// integers, if there is one, may give up; decimals then decides.
	integers func(x, y int64) (int64, bool)
	floats   func(x, y float64) float64
	decimals func(x, y decimal.Decimal) (decimal.Decimal, error)
}

func (op *arithmetic) apply(a, b any) (any, error) {
	x, aIsNumber := asNumber(a)
	y, bIsNumber := asNumber(b)
	if !aIsNumber || !bIsNumber {
		return nil, errKinds
	}
	whole := op.integers != nil && max(x.form, y.form) <= unsignedForm
	if whole && max(x.form, y.form) == integerForm {
		if result, ok := op.integers(x.integer, y.integer); ok {
			return result, nil
		}
	} else if f, g, ok := floats(x, y); ok {
		if result := op.floats(f, g); isFinite(result) {
			return result, nil
		}
	}
	d, e, err := decimals(x, y)
	if err == nil {
		d, err = op.decimals(d, e)
	}
	switch {
	case err != nil:
		return nil, err
	case !whole || !d.IsInteger():
		return d, body.CheckDecimal(d)
	case d.BigInt().IsInt64():
		return d.IntPart(), nil
	case d.BigInt().IsUint64() && max(x.form, y.form) == unsignedForm:
		return d.BigInt().Uint64(), nil
	}
	return nil, errOverflow
}

// quotientPlaces is how far a decimal division goes if it does not come out even.
const quotientPlaces = 20

var (
	addition = arithmetic{
		func(x, y int64) (int64, bool) { return x + y, (x+y > x) == (y > 0) },
		func(x, y float64) float64 { return x + y },
		func(x, y decimal.Decimal) (decimal.Decimal, error) { return x.Add(y), nil },
	}
	subtraction = arithmetic{
		func(x, y int64) (int64, bool) { return x - y, (x-y < x) == (y > 0) },
		func(x, y float64) float64 { return x - y },
		func(x, y decimal.Decimal) (decimal.Decimal, error) { return x.Sub(y), nil },
	}
	multiplication = arithmetic{
		func(x, y int64) (int64, bool) { return x * y, math.Abs(float64(x)*float64(y)) < 1<<62 },
		func(x, y float64) float64 { return x * y },
		func(x, y decimal.Decimal) (decimal.Decimal, error) { return x.Mul(y), nil },
	}
	division = arithmetic{nil, func(x, y float64) float64 { return x / y }, quotient}
	modulo   = arithmetic{
		func(x, y int64) (int64, bool) { return x % cmp.Or(y, 1), y != 0 },
		math.Mod,
		func(x, y decimal.Decimal) (decimal.Decimal, error) {
			if y.IsZero() {
				return y, errByZero
			}
			return x.Mod(y), nil
		},
	}
	exponentiation = arithmetic{func(_, _ int64) (int64, bool) { return 0, false }, math.Pow, raise}

	remainder, power = modulo.apply, exponentiation.apply
)

func quotient(x, y decimal.Decimal) (decimal.Decimal, error) {
	if y.IsZero() {
		return y, errByZero
	}
	smaller := int32(y.NumDigits()-x.NumDigits()) + y.Exponent() - x.Exponent()
	return decimal.NewFromString(x.DivRound(y, quotientPlaces+max(smaller-4, 0)).String()) // without trailing zeros
}

func raise(x, y decimal.Decimal) (decimal.Decimal, error) {
	if !y.IsInteger() {
		return y, errors.New("a fractional power needs a float that is not negative")
	}
	if y.Abs().GreaterThan(decimal.NewFromInt(body.MaxDigits)) {
		return y, body.ErrNumberRange
	}
	result := decimal.NewFromInt(1)
	for range y.Abs().IntPart() {
		result = result.Mul(x)
		if err := body.CheckDecimal(result); err != nil {
			return result, err
		}
	}
	if y.IsNegative() {
		return quotient(decimal.NewFromInt(1), result)
	}
	return result, nil
}

func add(a, b any) (any, error) {
	switch x := a.(type) {
	case int64, float64:
	case time.Time:
		if span, ok := b.(time.Duration); ok {
			return x.Add(span), nil
		}
	case time.Duration:
		if at, ok := b.(time.Time); ok {
			return at.Add(x), nil
		}
		if y, ok := b.(time.Duration); ok {
			return toDuration(addition.apply(int64(x), int64(y)))
		}
	default:
		if x, y, ok := both[[]byte](a, b); ok {
			return append(x[:len(x):len(x)], y...), nil
		}
		if x, ok := asText(a); ok {
			if y, ok := asText(b); ok {
				return x + y, nil
			}
		}
	}
	return addition.apply(a, b)
}

func subtract(a, b any) (any, error) {
	if span, ok := b.(time.Duration); ok {
		return add(a, -span)
	}
	if x, y, ok := both[time.Time](a, b); ok {
		if !y.Add(x.Sub(y)).Equal(x) {
			return nil, errLongerTime
		}
		return x.Sub(y), nil
	}
	return subtraction.apply(a, b)
}

func multiply(a, b any) (any, error) {
	if span, ok := a.(time.Duration); ok {
		return toDuration(multiplication.apply(int64(span), b))
	}
	if span, ok := b.(time.Duration); ok {
		return toDuration(multiplication.apply(a, int64(span)))
	}
	return multiplication.apply(a, b)
}

func divide(a, b any) (any, error) {
	if x, y, ok := both[time.Duration](a, b); ok {
		a, b = int64(x), int64(y)
	} else if span, ok := a.(time.Duration); ok {
		return toDuration(division.apply(int64(span), b))
	}
	return division.apply(a, b)
}

func toDuration(nanoseconds any, err error) (any, error) {
	if errors.Is(err, errKinds) || errors.Is(err, errByZero) {
		return nil, err
	}
	if err == nil {
		nanoseconds, err = toInteger[int64](nanoseconds, true)
	}
	if err != nil {
		return nil, errLongerTime
	}
	return time.Duration(nanoseconds.(int64)), nil
}
