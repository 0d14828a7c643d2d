package flows

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"flowbridge/nodes"
	"flowbridge/schema"
)

// localName is the connection that needs no declaring, and its scheme.
const localName = "local"

// A connection's Connector is nil if its URL is wrong or unset.
type connection struct {
	*nodes.Connection
	value *schema.Value
	// usable says that nothing in it is wrong or unset.
	usable bool
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

func (r *report) connection(field schema.Field) *connection {
	problems, unset := len(r.problems), len(r.unset)
	decoded := r.decoder().Decode(field.Name, field.Value, r.pass.grammar.connection)
	settings, own := schema.Split[connectionSettings](decoded.Settings)
	c := &connection{value: decoded.Value, Connection: &nodes.Connection{
		Name: field.Name, Username: settings.Username, Password: settings.Password, Heartbeat: settings.Heartbeat,
	}}
	for _, address := range itemsOf(c.value.Get("url")) {
		r.addServer(c, address)
	}
	if len(settings.URL) == 0 {
		for name := range own {
			if connector := r.pass.grammar.connectors[name]; len(connector.Schemes) == 0 {
				c.Connector = connector
			}
		}
		if c.Connector == nil && len(r.problems) == problems {
			r.problem(field.At, fmt.Sprintf("the connection `%s` needs a `url`", field.Name), "for example, `url: amqp://localhost:5672/`")
		}
	}
	if c.Connector != nil {
		c.Own = r.ownSettings(c.Connector.Name, c.Connector.Connection, own, c.value)
	}
	meaning := c.value.AppendJSON([]byte(field.Name))
	if settings.TLS != nil {
		meaning = append(meaning, r.secure(c, settings.TLS)...)
	}
	c.Fingerprint, c.usable = digest(meaning), len(r.problems) == problems && len(r.unset) == unset
	return c
}

// ownSettings picks a connector's settings from those given, and refuses any other's.
func (r *report) ownSettings(connector string, zero any, given map[string]any, in *schema.Value) any {
	for name := range given {
		if name != connector && name != replyName {
			r.problem(in.KeyAt(name), fmt.Sprintf("`%s` settings do not apply here, since this is `%s`", name, connector), "remove them")
		}
	}
	if zero == nil {
		return nil
	}
	if own := given[connector]; own != nil {
		return own
	}
	return r.decoder().Decode(connector, &schema.Value{At: in.At}, zero).Settings
}

// addServer never quotes the URL, which may hold a password.
func (r *report) addServer(c *connection, address *schema.Value) {
	if address.Kind != schema.String {
		return
	}
	text := strings.TrimSpace(address.Text)
	if text == localName || text == localName+":" {
		text = localName + "://"
	}
	name, _, found := strings.Cut(text, "://")
	name = strings.ToLower(name)
	connector := r.pass.grammar.schemes[name]
	switch {
	case connector == nil && address.Unknown():
		return
	case connector == nil:
		r.unknownScheme(address.At, name, found)
		return
	case cmp.Or(c.Connector, connector) != connector:
		r.problem(address.At, fmt.Sprintf("this URL is for `%s`, but the first is for `%s`", connector.Name, c.Connector.Name), "a failover list holds servers of one protocol")
		return
	}
	c.Connector = connector
	scheme := connector.Schemes[slices.IndexFunc(connector.Schemes, func(s nodes.Scheme) bool { return s.Name == name })]
	parsed, message, hint := parseURL(text, scheme)
	if parsed == nil {
		if !address.Unknown() {
			r.problem(address.At, message, hint)
		}
		parsed = &url.URL{Scheme: name} // so that the nodes on this connection are still checked
	}
	r.takeCredentials(c, parsed, address)
	server := nodes.Server{URL: parsed}
	if scheme.TLS {
		server.TLS = &tls.Config{ServerName: parsed.Hostname(), MinVersion: tls.VersionTLS12}
	}
	c.Servers = append(c.Servers, server)
}

func (r *report) unknownScheme(at schema.Position, name string, found bool) {
	schemes := slices.Sorted(maps.Keys(r.pass.grammar.schemes))
	if !found || strings.ContainsAny(name, ":@") {
		r.problem(at, "a URL starts with a scheme, as in amqp://localhost:5672/", "the schemes are "+schema.Join("and", schemes)+"; for failover, give a list of URLs")
		return
	}
	hint := schema.Suggest(name, schemes)
	switch name {
	case "tcp", "ssl", "t3":
		hint = "that is a JMS client's URL: give it to a `jms` connection, or use the broker's stomp:// or amqp10:// port"
	case "http", "https":
		hint = "a web service needs no connection: write `sink: {http: URL}`; for a broker, give its messaging port and not its console's, as in amqp://localhost:5672/"
	}
	r.problem(at, fmt.Sprintf("no connector has the scheme `%s`", name), hint)
}

func parseURL(text string, scheme nodes.Scheme) (parsed *url.URL, message, hint string) {
	parsed, err := url.Parse(text)
	switch {
	case strings.Count(text, "://") > 1 || err == nil && strings.Contains(parsed.Host, ","):
		return nil, "this is more than one URL", "for failover, write a list: `url: [first, second]`"
	case err != nil || strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.Fragment, "@"):
		return nil, "this is not a valid URL", "write it as in amqp://localhost:5672/; a password with special characters goes in `password`, or is percent-encoded"
	case scheme.Port == 0:
		return parsed, "", ""
	case parsed.Hostname() == "":
		return nil, "this URL names no host", "for example, " + scheme.Name + "://localhost"
	}
	port := cmp.Or(parsed.Port(), strconv.Itoa(scheme.Port))
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return nil, "this URL's port must be from 1 to 65535", ""
	}
	parsed.Host = net.JoinHostPort(parsed.Hostname(), port)
	return parsed, "", ""
}

func (r *report) takeCredentials(c *connection, from *url.URL, address *schema.Value) {
	password, _ := from.User.Password()
	take := func(setting, current, found string) string {
		if found != "" && current != "" && found != current && c.value.Get(setting) == nil {
			r.problem(address.At, "the URLs of a failover list must share one "+setting, "set `username` and `password` once, beside `url`")
		}
		return cmp.Or(current, found)
	}
	c.Username = take("username", c.Username, from.User.Username())
	c.Password = schema.Secret(take("password", string(c.Password), password))
	if from.User = nil; password != "" {
		r.secrets = append(r.secrets, password)
	}
}
