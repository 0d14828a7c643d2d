package expression

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// unary adapts a function of one value.
func unary[In, Out any](f func(In) (Out, error)) implementation {
	return func(_ *Run, arguments []any) (any, error) {
		value, _ := arguments[0].(In) // only nil fails, where In is any
		return f(value)
	}
}

func toDecimal(value any) (decimal.Decimal, error) {
	if text, ok := asText(value); ok {
		return body.ParseDecimal(strings.TrimSpace(text))
	}
	if n, ok := asNumber(value); ok {
		return n.exact()
	}
	return decimal.Zero, fmt.Errorf("the value is %s, not a number", KindOf(value))
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// toInteger drops a fraction only if told to, and never from text.
func toInteger[T integer](value any, truncate bool) (any, error) {
	n, ok := asInteger(value)
	if text, isString := value.(string); isString && isDigits(text) {
		var err error
		n, err = strconv.ParseInt(text, 10, 64)
		ok = err == nil
	}
	if ok && n >= 0 && int64(T(n)) == n {
		return T(n), nil
	}
	exact, err := toDecimal(value)
	if err != nil {
		return nil, err
	}
	if _, isText := asText(value); !exact.IsInteger() && (isText || !truncate) {
		return nil, errors.New("the value is not a whole number")
	}
	switch n := exact.BigInt(); {
	case n.IsUint64() && T(n.Uint64()) >= 0 && uint64(T(n.Uint64())) == n.Uint64():
		return T(n.Uint64()), nil
	case n.IsInt64() && T(n.Int64()) < 0 && int64(T(n.Int64())) == n.Int64():
		return T(n.Int64()), nil
	}
	return nil, fmt.Errorf("the value does not fit in %T", T(0))
}

func sized[T integer](_ *Run, arguments []any) (any, error) { return toInteger[T](arguments[0], false) }

func toInt(value any) (any, error) { return toInteger[int64](value, true) }

func toFloat[T float32 | float64](value any) (T, error) {
	if f, ok := value.(T); ok {
		return f, nil
	}
	exact, err := toDecimal(value)
	f := T(nearestFloat(exact))
	if math.IsInf(float64(f), 0) {
		return 0, fmt.Errorf("the value does not fit in %T", f)
	}
	return f, err
}

func toBool(value any) (bool, error) {
	text, _ := asText(value)
	switch text = strings.ToLower(strings.TrimSpace(text)); {
	case value == true || text == "true":
		return true, nil
	case value == false || text == "false":
		return false, nil
	}
	return false, errors.New("the value is neither true nor false")
}

func toString(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", errors.New("the value is nil; give a default with ??")
	case []byte:
		return string(v), nil
	case time.Duration, *time.Location:
		return fmt.Sprint(v), nil
	}
	return message.Format(value)
}

func toBytes(text string) ([]byte, error) { return []byte(text), nil }

func toChar(text string) (message.Char, error) {
	if characters := []rune(text); len(characters) == 1 && characters[0] <= math.MaxUint16 {
		return message.Char(characters[0]), nil
	}
	return 0, errors.New("the text is not one 16-bit character")
}

var typeNames = map[string]string{kindNil: "nil", kindNumber: "int", kindText: "string", kindBytes: "bytes",
	kindList: "array", kindObject: "map", kindTime: "time", kindDuration: "duration", kindZone: "zone"}

func typeOf(value any) (string, error) {
	switch value.(type) {
	case float32, float64:
		return "float", nil
	case decimal.Decimal:
		return "decimal", nil
	}
	if name, ok := typeNames[KindOf(value)]; ok {
		return name, nil
	}
	return reflect.TypeOf(value).String(), nil
}

func toJSON(value any) (string, error) {
	text, err := message.AppendJSON(nil, value)
	return string(text), err
}

func fromJSON(text string) (any, error) {
	value, err := body.DecodeOrdered([]byte(text))
	if err != nil && !errors.Is(err, body.ErrNumberRange) {
		err = fmt.Errorf("the text is %w", err)
	}
	return value, err
}

func toBase64(text string) (string, error) {
	return base64.StdEncoding.EncodeToString([]byte(text)), nil
}

func toHex(text string) (string, error) { return hex.EncodeToString([]byte(text)), nil }

func digest(newHash func() hash.Hash) implementation {
	return unary(func(text string) (string, error) { return hexSum(newHash(), text), nil })
}

func hmacSHA256(_ *Run, arguments []any) (any, error) {
	return hexSum(hmac.New(sha256.New, []byte(arguments[1].(string))), arguments[0].(string)), nil
}

func hexSum(h hash.Hash, text string) string {
	h.Write([]byte(text))
	return hex.EncodeToString(h.Sum(nil))
}

func newID(r *Run, _ []any) (any, error) {
	if r.NewID != nil {
		return r.NewID(), nil
	}
	return uuid.NewString(), nil
}

func now(r *Run, _ []any) (any, error) {
	if r.Now != nil {
		return r.Now().UTC(), nil
	}
	return time.Now().UTC(), nil
}

func fromUnixMilli(milliseconds int64) (time.Time, error) {
	at := time.UnixMilli(milliseconds).UTC()
	if at.Year() < 1 || at.Year() > 9999 {
		return at, errors.New("the time is outside the years 1 to 9999")
	}
	return at, nil
}

// rounding keeps a float a float, and gives a decimal exactly the places asked for.
func rounding(round func(decimal.Decimal, int32) decimal.Decimal) implementation {
	return func(_ *Run, arguments []any) (any, error) {
		var places int64
		if len(arguments) > 1 {
			places = arguments[1].(int64)
		}
		if places < -body.MaxDigits || places > body.MaxDigits {
			return nil, body.ErrNumberRange
		}
		n, _ := asNumber(arguments[0])
		exact, err := n.exact()
		switch exact = round(exact, int32(places)).Round(int32(places)); {
		case err != nil:
			return nil, err
		case n.form == decimalForm:
			return exact, nil
		case n.form == floatForm:
			return nearestFloat(exact), nil
		case n.form == unsignedForm:
			return toInteger[uint64](exact, false)
		}
		return toInteger[int64](exact, false)
	}
}

func absolute(value any) (any, error) {
	if sign, err := compare(value, int64(0)); err != nil || sign >= 0 {
		return value, err
	}
	return multiply(value, int64(-1))
}

func log2(value any) (float64, error) {
	f, err := toFloat[float64](value)
	if err == nil && f <= 0 {
		err = errors.New("the number is not above zero")
	}
	return math.Log2(f), err
}
