package nats

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nkeys"

	"flowbridge/internal/testbroker"
	"flowbridge/nodes/nodetest"
)

type party struct {
	nkeys.KeyPair
	id, seed string
}

func newParty(t *testing.T, kind nkeys.PrefixByte) party {
	key, err := nkeys.CreatePair(kind)
	testbroker.Must(t, err)
	id, _ := key.PublicKey()
	seed, _ := key.Seed()
	return party{key, id, string(seed)}
}

// issue signs a JWT that sets no limits.
func (p party) issue(to party, kind string) string {
	encode := base64.RawURLEncoding.EncodeToString
	const unlimited = `"subs":-1,"data":-1,"payload":-1`
	claims := fmt.Appendf(nil, `{"iss":%q,"sub":%q,"nats":{"type":%q,"version":2,%s,"limits":{"conn":-1,%[4]s}}}`, p.id, to.id, kind, unlimited)
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(claims)
	signature, _ := p.Sign([]byte(signed))
	return signed + "." + encode(signature)
}

func TestCredentials(t *testing.T) {
	operator, account, user := newParty(t, nkeys.PrefixByteOperator), newParty(t, nkeys.PrefixByteAccount), newParty(t, nkeys.PrefixByteUser)
	trusting := fmt.Sprintf("jetstream: false\nauthorization {timeout: 30}\noperator: %q\nresolver: MEMORY\nresolver_preload {%s: %q}",
		operator.issue(operator, "operator"), account.id, operator.issue(account, "account"))
	listing := fmt.Sprintf("authorization {timeout: 30, users: [{nkey: %s}]}", user.id)
	const seedBlock = "-----BEGIN USER NKEY SEED-----\r\n%s\r\n------END USER NKEY SEED------\r\n"
	for name, c := range map[string]struct{ config, file string }{
		"a JWT":           {trusting, "-----BEGIN NATS USER JWT-----\r\n" + account.issue(user, "user") + "\r\n------END NATS USER JWT------\r\n\r\n" + seedBlock},
		"a seed":          {listing, "%s\n"},
		"a seed in lines": {listing, seedBlock},
	} {
		t.Run(name, func(t *testing.T) {
			r, path := newRig(t), filepath.Join(t.TempDir(), "user.creds")
			server := testbroker.Private(t, testbroker.NATSServer, testbroker.Options{Config: []string{c.config}})
			r.Connection = fmt.Sprintf("{url: 'nats://%s', nats: {credentials: '${file:%s}'}}", server.Addr(testbroker.NATS), path)
			testbroker.Must(t, os.WriteFile(path, fmt.Appendf(nil, c.file, user.seed), 0o600))
			source := r.source("topic: a")
			r.sink("topic: a").Confirmed(nodetest.Text("hi"))
			source.Consume(1)

			testbroker.Must(t, os.WriteFile(path, fmt.Appendf(nil, c.file, newParty(t, nkeys.PrefixByteUser).seed), 0o600))
			r.openFails("topic: a", "Authorization")
			r.Connection = fmt.Sprintf("{url: 'nats://%s', nats: {credentials: marker.creds}}", server.Addr(testbroker.NATS))
			r.openFails("topic: a", "${file:")
		})
	}
}
