package nodes

import (
	"flowbridge/internal/expression"
	"flowbridge/internal/message"
)

// CheckedAddress is AddressOf for a protocol that has rules for names. It checks a
// fixed name now, and a computed one for each message.
func (e Endpoint) CheckedAddress(load Load, name *expression.Text, check func(string) error) func(*expression.Run, *message.Message) (Address, error) {
	if fixed, isFixed := name.Fixed(); isFixed {
		if err := check(fixed); err != nil {
			load.Problem(e.Kind().String(), err.Error(), "")
		}
		return AddressOf(name)
	}
	return func(run *expression.Run, m *message.Message) (Address, error) {
		text, err := run.Render(name, m)
		if err == nil {
			err = check(text)
		}
		return Address{Name: text}, err
	}
}
