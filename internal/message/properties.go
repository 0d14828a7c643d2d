package message

// A Property is a named value. Here and in map and stream bodies a value is
// nil, bool, string, []byte, int8 to int64, uint8 to uint64, float32, float64,
// time.Time, decimal.Decimal, Char, []any or map[string]any; never a bare int.
type Property struct {
	Name  string
	Value any
}

// Properties keep their order, and may repeat a name as Kafka's headers do.
type Properties []Property

// Char is a JMS char in a map or stream body.
type Char rune

// Get returns the last value with the name.
func (ps Properties) Get(name string) (any, bool) {
	for i := len(ps) - 1; i >= 0; i-- {
		if ps[i].Name == name {
			return ps[i].Value, true
		}
	}
	return nil, false
}

// fewProperties are searched faster than a map of them is made.
const fewProperties = 32

// mayRepeat spares the usual few properties a map, and does not look at many.
func (ps Properties) mayRepeat() bool {
	if len(ps) > fewProperties {
		return true
	}
	for i, p := range ps {
		if _, repeated := ps[:i].Get(p.Name); repeated {
			return true
		}
	}
	return false
}
