package body

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/shopspring/decimal"
)

// MaxDigits bounds a number's digits and its exponent, since exact arithmetic on
// 1e999999999 would never end.
const MaxDigits = 1000

var (
	// ErrNumberRange refuses a number beyond MaxDigits.
	ErrNumberRange = errors.New("a number has more than 1000 digits")
	errNotNumber   = errors.New("the text is not a number")
)

// number gives the first of int64, uint64, float64 and decimal that keeps every digit.
func number(digits []byte) (any, error) {
	if value, ok := shortNumber(digits); ok {
		return value, nil
	}
	text := string(digits)
	whole := !bytes.ContainsAny(digits, ".eE")
	if whole {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n, nil
		}
		return ParseDecimal(text)
	}
	f, floatErr := strconv.ParseFloat(text, 64)
	if floatErr == nil && string(strconv.AppendFloat(make([]byte, 0, 32), f, 'f', -1, 64)) == text {
		return f, nil
	}
	exact, err := ParseDecimal(text)
	if err != nil {
		return nil, ErrNumberRange // the syntax has been checked
	}
	if floatErr == nil && DecimalOf(f).Equal(exact) {
		return f, nil
	}
	return exact, nil
}

// shortNumber reads up to 15 digits with no exponent. A float holds these and
// their power of ten exactly, so one division rounds correctly.
func shortNumber(digits []byte) (any, bool) {
	sign := int64(1)
	if digits[0] == '-' {
		sign, digits = -1, digits[1:]
	}
	if len(digits) > 15 {
		return nil, false
	}
	var n, scale int64
	for _, c := range digits {
		switch {
		case c == '.':
			scale = 1
		case c-'0' > 9:
			return nil, false
		default:
			n, scale = n*10+int64(c-'0'), scale*10
		}
	}
	if scale == 0 {
		return sign * n, true
	}
	return float64(sign) * float64(n) / float64(scale), true
}

// ParseDecimal reads a number exactly. Its error does not quote the text.
func ParseDecimal(text string) (decimal.Decimal, error) {
	if len(text) > MaxDigits {
		return decimal.Zero, ErrNumberRange
	}
	exact, err := decimal.NewFromString(text)
	if err != nil {
		return decimal.Zero, errNotNumber
	}
	return exact, CheckDecimal(exact)
}

// CheckDecimal refuses a number beyond MaxDigits.
func CheckDecimal(d decimal.Decimal) error {
	if exponent := d.Exponent(); exponent > MaxDigits || exponent < -MaxDigits || d.NumDigits() > MaxDigits {
		return ErrNumberRange
	}
	return nil
}

// DecimalOf gives the shortest decimal that reads back as f, which must be finite.
// The library's NewFromFloat gives the same, several times more slowly.
func DecimalOf(f float64) decimal.Decimal {
	return decimal.RequireFromString(strconv.FormatFloat(f, 'e', -1, 64))
}
