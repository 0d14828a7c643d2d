package nats

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"flowbridge/nodes"
)

var errNoCredentials = errors.New("nats.credentials holds no user's NKey seed; it takes a file's content, as in ${file:user.creds}")

// login takes a password with no user for a token.
func login(c *nodes.Connection) (nats.Option, error) {
	if credentials := c.Own.(*ConnectionSettings).Credentials; credentials != "" {
		return signedLogin([]byte(credentials))
	}
	if c.Username == "" {
		return nats.Token(string(c.Password)), nil
	}
	return nats.UserInfo(c.Username, string(c.Password)), nil
}

// signedLogin takes a JWT with its seed, or a seed alone.
func signedLogin(credentials []byte) (nats.Option, error) {
	key, err := nkeys.ParseDecoratedUserNKey(credentials)
	if err != nil {
		return nil, errNoCredentials
	}
	// With no JWT to find, the library would send the whole text in its place, seed and all.
	if token, _ := nkeys.ParseDecoratedJWT(credentials); strings.Count(token, ".") == 2 && !strings.ContainsAny(token, " \n") {
		return nats.UserJWT(func() (string, error) { return token, nil }, key.Sign), nil
	}
	user, err := key.PublicKey()
	return nats.Nkey(user, key.Sign), err
}
