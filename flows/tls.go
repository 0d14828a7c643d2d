package flows

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"flowbridge/schema"
)

// certificates reads the `tls` settings that stand at a place, and returns the files that they name too.
func (r *report) certificates(given *schema.Value, at schema.Position) (authorities *x509.CertPool, identity []tls.Certificate, files []byte) {
	named := func(setting string) bool { return given.Get(setting) != nil && given.Get(setting).Text != "" }
	read := func(setting string) []byte {
		path := given.Get(setting)
		if path == nil || path.Kind != schema.String || path.Text == "" || path.Unknown() {
			return nil
		}
		content, ok := r.readSecret(path.At, path.Text)
		if files = append(files, content...); !ok {
			return nil
		}
		return []byte(schema.PlainText(content) + "\n")
	}
	if pem := read("ca"); pem != nil {
		if authorities = x509.NewCertPool(); !authorities.AppendCertsFromPEM(pem) {
			r.problem(given.Get("ca").At, fmt.Sprintf("%s holds no PEM certificate", given.Get("ca").Text), "convert DER or a Java keystore to PEM")
		}
	}
	if named("cert") != named("key") {
		r.problem(at, "`cert` and `key` go together", "if one file holds both, name it twice")
	} else if cert, key := read("cert"), read("key"); cert != nil && key != nil {
		pair, err := tls.X509KeyPair(cert, key)
		if identity = append(identity, pair); err != nil {
			r.problem(given.Get("cert").At, "cannot use `cert` and `key`: "+strings.TrimPrefix(err.Error(), "tls: "), "both must be PEM, and the key must not be encrypted")
		}
	}
	return authorities, identity, files
}

// secure applies the `tls` settings, and returns the files that they name.
func (r *report) secure(c *connection, settings *tlsSettings) []byte {
	authorities, identity, files := r.certificates(c.value.Get("tls"), c.value.KeyAt("tls"))
	if c.Connector != nil && len(c.Connector.Schemes) == 0 {
		r.problem(c.value.KeyAt("tls"), fmt.Sprintf("`tls` does not apply to `%s`, whose client makes its own connections", c.Connector.Name), "set up TLS in the client's own settings")
	}
	for _, server := range c.Servers {
		if server.TLS == nil {
			r.problem(c.value.KeyAt("tls"), fmt.Sprintf("`tls` is set, but %s:// is not encrypted", server.URL.Scheme), "use the scheme that ends in s, or remove `tls`")
			continue
		}
		server.TLS.RootCAs, server.TLS.Certificates = authorities, identity
		server.TLS.ServerName = cmp.Or(settings.ServerName, server.TLS.ServerName)
	}
	return files
}
