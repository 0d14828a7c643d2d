package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"flowbridge/nodes"
)

// logIn gives each mechanism a client of its own. The library would offer the next
// on the same connection, but Kafka hangs up after one that it does not support.
func logIn(ctx context.Context, logins []kgo.Opt, options []kgo.Opt) (client *kgo.Client, err error) {
	for _, login := range logins {
		if client, err = kgo.NewClient(append(options, login)...); err != nil {
			return nil, err
		}
		if err = client.Ping(ctx); err == nil {
			return client, nil
		}
		client.Close()
		if !errors.Is(err, kerr.UnsupportedSaslMechanism) {
			break
		}
	}
	return nil, err
}

// logins lists the ways to try. They serve until the context ends.
func logins(ctx context.Context, c *nodes.Connection) []kgo.Opt {
	settings := c.Own.(*ConnectionSettings)
	switch {
	case settings.OAuth != nil:
		return []kgo.Opt{kgo.SASL(bearer(ctx, c, settings.OAuth))}
	case c.Username == "":
		return []kgo.Opt{kgo.SASL()}
	}
	salted := scram.Auth{User: c.Username, Pass: string(c.Password)}
	strongestFirst := []kgo.Opt{
		kgo.SASL(salted.AsSha512Mechanism()), kgo.SASL(salted.AsSha256Mechanism()),
		kgo.SASL(plain.Auth{User: c.Username, Pass: string(c.Password)}.AsMechanism()),
	}
	if i := slices.Index([]string{"scram-sha-512", "scram-sha-256", "plain"}, settings.SASL); i >= 0 {
		return strongestFirst[i : i+1]
	}
	return strongestFirst
}

// checkTokenURL keeps the client secret from crossing a network in the clear.
func checkTokenURL(load nodes.Load, settings *OAuthSettings) {
	if settings == nil {
		return
	}
	address, err := url.Parse(settings.URL)
	safe := strings.Contains(settings.URL, "${") // it is unset, where flows are only checked
	if err == nil && address.Host != "" {
		safe = address.Scheme == "https" || address.Scheme == "http" && nodes.IsLoopback(address.Hostname())
	}
	if !safe {
		load.Problem("connection", "its `kafka.oauth.url` must start with https:// and a host, since the client secret is sent there",
			"http:// is only for localhost and loopback addresses")
	}
}

// bearer logs in with a token, which it renews when that is about to expire.
func bearer(ctx context.Context, c *nodes.Connection, settings *OAuthSettings) sasl.Mechanism {
	client := clientcredentials.Config{ClientID: c.Username, ClientSecret: string(c.Password), TokenURL: settings.URL, Scopes: strings.Fields(settings.Scope)}
	// A redirect would take the secret along, to wherever it leads.
	web := &http.Client{Timeout: answerTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	tokens := client.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, web))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused { // the rest of its page might repeat the secret
			return oauth.Auth{}, fmt.Errorf("kafka.oauth.url gives no token: %s %s", refusal.Response.Status, refusal.ErrorCode)
		} else if err != nil {
			return oauth.Auth{}, fmt.Errorf("kafka.oauth.url gives no token: %w", err)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: settings.Extensions}, nil
	})
}
