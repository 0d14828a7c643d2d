package http

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"flowbridge/internal/body"
	"flowbridge/internal/message"
)

// A role says how far a header may travel by itself.
type role uint8

const (
	// application headers are properties.
	application role = iota
	// exchange headers describe one request, so they are readable and not forwarded.
	exchange
	// credential headers travel only where the flow names them.
	credential
	// framing headers belong to one connection, and never travel.
	framing
)

var (
	roles = func() map[string]role {
		roles := map[string]role{}
		for role, names := range map[role]string{
			framing: "connection content-length expect http2-settings keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding upgrade",
			exchange: "accept cache-control date dnt forwarded from host max-forwards origin pragma priority range referer upgrade-insecure-requests user-agent via " +
				"x-http-method x-http-method-override x-method-override x-original-url x-real-ip x-rewrite-url",
		} {
			for name := range strings.FieldsSeq(names) {
				roles[name] = role
			}
		}
		return roles
	}()
	exchangePrefixes = []string{"accept-", "content-", "if-", "sec-", "x-forwarded-"}
	credentialWords  = []string{"authorization", "authenticat", "cookie", "credential", "passw", "secret", "token", "jwt", "apikey", "api-key", "access-key", "subscription-key", "functions-key"}
)

func roleOf(name string) role {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-") // many servers take the two for one
	if role, listed := roles[name]; listed {
		return role
	}
	for _, word := range credentialWords {
		if strings.Contains(name, word) {
			return credential
		}
	}
	if strings.Contains("-"+name+"-", "-auth-") {
		return credential
	}
	for _, prefix := range exchangePrefixes {
		if strings.HasPrefix(name, prefix) {
			return exchange
		}
	}
	return application
}

func fitsHeader(value string) bool {
	return httpguts.ValidHeaderFieldValue(value) && strings.Trim(value, " \t") == value
}

// escape percent-encodes all but letters, digits and -._~.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// addHeader percent-encodes a name or a value that a header cannot hold.
func addHeader(h http.Header, name string, value any) error {
	text, err := message.Format(value)
	if err != nil || name == "" {
		return fmt.Errorf("%q cannot be sent as a header: it has no name, or its value has no text", name)
	}
	if !httpguts.ValidHeaderFieldName(name) {
		name = escape(name)
	}
	if !fitsHeader(text) {
		text = escape(text)
	}
	h.Add(name, text)
	return nil
}

// addVendor adds what a map set for the target, in place of any header of the same name.
func addVendor(h http.Header, m *message.Message) error {
	for _, p := range m.TargetVendor {
		if roleOf(p.Name) == framing {
			return fmt.Errorf("vendor.%s cannot be set, since that header belongs to the connection", p.Name)
		}
		if p.Name != statusName {
			h.Del(p.Name)
			if err := addHeader(h, p.Name, p.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// content gives a message's body, and describes it in h.
func content(h http.Header, m *message.Message) ([]byte, error) {
	body, err := m.Payload()
	if err != nil || m.BodyType == message.None {
		return nil, err
	}
	contentType := m.Headers.ContentType
	if contentType == "" || m.BodyType == message.Map || m.BodyType == message.Stream {
		contentType = guessContentType(m.BodyType, body)
	}
	// Brokers' clients put the character set of a text in content_encoding, where HTTP means compression.
	if encoding := m.Headers.ContentEncoding; encoding != "" && message.GuessBodyType(&message.Headers{ContentEncoding: encoding}, nil) != message.Text {
		err = addHeader(h, "Content-Encoding", encoding)
	}
	return body, cmp.Or(err, addHeader(h, "Content-Type", strings.TrimSpace(contentType)))
}

func guessContentType(kind message.BodyType, body []byte) string {
	switch {
	case kind == message.Object:
		return message.JavaObjectContentType
	case isJSON(body):
		return "application/json"
	case kind == message.Bytes:
		return "application/octet-stream"
	case len(body) > 0 && body[0] == '<':
		return "application/xml"
	}
	return "text/plain; charset=utf-8"
}

func isJSON(text []byte) bool {
	_, err := new(body.Reader).JSON(&message.Message{Body: text, Headers: message.Headers{ContentType: "application/json"}})
	return err == nil
}

// messageOf makes a message of the body of a request or a response.
func messageOf(h http.Header, body []byte) *message.Message {
	m := &message.Message{Body: body, Headers: message.Headers{ContentType: h.Get("Content-Type"), ContentEncoding: strings.Join(h["Content-Encoding"], ", ")}}
	if m.BodyType = message.GuessBodyType(&m.Headers, body); len(body) == 0 {
		m.BodyType, m.Body = message.None, nil
	}
	return m
}
