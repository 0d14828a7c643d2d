package kafka

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

// The suite's Cut is left out, since the client rides that out: see TestCutConnectionsRepeatNothing.
func TestConformance(t *testing.T) {
	t.Parallel()
	// Like many hosted services, this one offers only PLAIN, which `sasl: auto` must find.
	broker := testbroker.Private(t, testbroker.KafkaServer, testbroker.Options{Config: []string{"listener.name.proxied.sasl.enabled.mechanisms=PLAIN"}})
	proxy := broker.KafkaProxy(t)
	const topic = `{connection: broker, topic: "NAME"}`
	suite := nodetest.Suite{
		Connector: Connector, Connection: fmt.Sprintf("%q", proxy.URL(testbroker.Kafka)), Source: topic, Sink: topic,
		Can: nodetest.Abilities{Headers: nodetest.Writable, Properties: true, Hops: true, Binary: true, Computed: true},
		Stall: func(*testing.T) func() {
			proxy.Stall()
			return proxy.Restore
		},
		Restart:   func(t *testing.T) { testbroker.Must(t, broker.Restart()) },
		Unfit:     []*message.Message{{Body: make([]byte, 5<<20)}, {BodyType: message.Map, Data: map[string]any{"a": "\xff"}}},
		Forbidden: []string{"a b", "a/b", "a,b", "é", strings.Repeat("x", 250)},
	}
	suite.Run(t)
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	suite := nodetest.Suite{Connector: Connector, Connection: `"kafka://localhost"`}
	for settings, want := range map[string]string{
		`{connection: broker, queue: a}`:             "write `topic`",
		`{connection: broker, topic: a, durable: d}`: "group: NAME",
		`{connection: broker, topic: "a b"}`:         "no Kafka topic",
	} {
		nodetest.ErrorSays(t, suite.SourceProblems(t, settings), want)
	}
	suite.Connection = `["kafkas://a", "kafka://b"]`
	nodetest.ErrorSays(t, suite.SinkProblems(t, `{connection: broker, topic: a}`), "mix kafka://")
	_, err := nodetest.Load(t, nodes.Kinds{Connectors: []nodes.Connector{Connector}},
		`{connections: {k: "kafka://a"}, delivery: exactly-once, nodes: [source: elsewhere, sink: {connection: k, topic: a}]}`)
	nodetest.ErrorSays(t, err, "exactly-once cannot hold")
}

func TestTheClientSecretNeverTravelsInTheClear(t *testing.T) {
	load := func(url string) error {
		_, err := nodetest.Load(t, nodes.Kinds{Connectors: []nodes.Connector{Connector}},
			fmt.Sprintf(`{connections: {k: {url: "kafkas://a", kafka: {oauth: {url: %q}}}}, nodes: [source: elsewhere, sink: {connection: k, topic: a}]}`, url))
		return err
	}
	for _, url := range []string{"http://login.example.com/token", "HTTP://10.0.0.1/token", "http://localhost.example.com", "http://localhost@example.com", "login.example.com/token", "https:/token"} {
		nodetest.ErrorSays(t, load(url), "must start with https://")
	}
	for _, url := range []string{"https://login.example.com/token", "http://localhost:8080/token", "http://127.0.0.1/token", "http://[::1]:8080/token"} {
		testbroker.Must(t, load(url))
	}
}

// openFails checks that a sink cannot be opened, for a reason that is no message's fault.
func (r *rig) openFails(more, want string) {
	r.t.Helper()
	link, _ := nodetest.NewLink()
	_, err := r.PlanSink(r.t, r.settings(more)).Open(r.t.Context(), link)
	nodetest.ErrorSays(r.t, err, want)
	if nodes.KindOf(err) != nodes.KindOutage || strings.Contains(err.Error(), "marker") {
		r.t.Errorf("%v is no outage, or shows the password", err)
	}
}

func TestLoginsAndTLS(t *testing.T) {
	r := newRig(t)
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		r.Connection = fmt.Sprintf("{url: %q, kafka: {sasl: %s}}", r.broker.URL(testbroker.Kafka), mechanism)
		r.sink("").Confirmed(nodetest.Text(mechanism))
	}
	// Only PLAIN knows the other user.
	other := fmt.Sprintf("kafka://%s@%s", url.UserPassword(testbroker.OtherUser, testbroker.OtherPassword), r.broker.Addr(testbroker.Kafka))
	down := testbroker.NewProxy(t, r.broker.Addr(testbroker.Kafka))
	down.Refuse()
	r.Connection = fmt.Sprintf("{url: [%q, %q], kafka: {sasl: plain}}", strings.Replace(other, r.broker.Addr(testbroker.Kafka), down.Addr(), 1), other)
	r.sink("").Confirmed(nodetest.Text("the second server"))
	r.Connection = fmt.Sprintf("%q", other)
	r.openFails("", "SASL_AUTHENTICATION_FAILED")

	r.Connection = fmt.Sprintf(`"kafka://%s"`, r.broker.KafkaOpenAddr())
	r.sink("").Confirmed(nodetest.Text("with no login"))

	certs := r.broker.TLS
	r.Connection = fmt.Sprintf("{url: %q, tls: {ca: %q, cert: %q, key: %q}}", r.broker.TLSURL(testbroker.Kafka), certs.CA, certs.ClientCert, certs.ClientKey)
	r.sink("").Confirmed(nodetest.Text("over TLS"))
	if got := r.source("").Consume(6); string(got[5].Body) != "over TLS" {
		t.Errorf("the last record is %q", got[5].Body)
	}
	r.Connection = fmt.Sprintf("%q", r.broker.TLSURL(testbroker.Kafka))
	r.openFails("", "certificate")
}

func TestOAuth(t *testing.T) {
	t.Parallel()
	broker := testbroker.Private(t, testbroker.KafkaServer, testbroker.Options{Config: []string{
		"listener.name.open.sasl.enabled.mechanisms=OAUTHBEARER",
		`listener.name.open.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required ` +
			`unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="write";`,
	}})
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := request.BasicAuth(); id != testbroker.User || secret != testbroker.Password {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, request.FormValue("client_secret"))
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":"bridge","exp":%d,"scope":[%q]}`, time.Now().Unix()+600, request.FormValue("scope"))
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":600}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	defer issuer.Close()
	r := &rig{nodetest.Suite{Connector: Connector}, t, broker, nodetest.Name()}
	connect := func(url, scope string) {
		r.Connection = fmt.Sprintf("{url: %q, kafka: {oauth: {url: %q, scope: %s, extensions: {pool: a}}}}", url, issuer.URL, scope)
	}
	connect(broker.URL(testbroker.Kafka), "write")
	r.sink("").Confirmed(nodetest.Text("hi"))
	r.source("").Consume(1)
	connect(broker.URL(testbroker.Kafka), "read")
	r.openFails("", "insufficient_scope")
	connect(strings.Replace(broker.URL(testbroker.Kafka), "@", "x@", 1), "write")
	r.openFails("", "invalid_client")
}

func TestTheClientSecretFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("another server was asked, with the secret %q", request.FormValue("client_secret"))
	}))
	defer elsewhere.Close()
	issuer := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer issuer.Close()
	mechanism := bearer(t.Context(), &nodes.Connection{Username: "id", Password: "secret"}, &OAuthSettings{URL: issuer.URL})
	if _, _, err := mechanism.Authenticate(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingTopicIsAnOutageWithoutDeclare(t *testing.T) {
	newRig(t).openFails("declare: false", "does not exist")
}
