package http_test

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	connector "flowbridge/nodes/http"
	"flowbridge/nodes/nodetest"
	"flowbridge/nodes/request"
)

func TestSinkConformance(t *testing.T) {
	var mu sync.Mutex
	stored := map[string][]*message.Message{}
	target := newService(t, func(_ http.ResponseWriter, r *http.Request, body string) {
		mu.Lock()
		defer mu.Unlock()
		stored[r.URL.Path[1:]] = append(stored[r.URL.Path[1:]], nodetest.Text(body))
	})
	sinkOnly := connector.Connector
	sinkOnly.Source = nil // the suite puts before it receives, and a client cannot finish until then
	(&nodetest.Suite{
		Connector: sinkOnly, Sink: `{http: "` + target.URL + `/NAME"}`, Can: nodetest.Abilities{Binary: true, Computed: true},
		Forbidden: []string{".", "..", "../admin", `a\..`}, Unfit: []*message.Message{nodetest.Text("", message.Property{})},
		Take: func(_ *testing.T, name string, count int) (taken []*message.Message) {
			mu.Lock()
			defer mu.Unlock()
			count = min(count, len(stored[name]))
			taken, stored[name] = stored[name][:count], stored[name][count:]
			return taken
		},
	}).Run(t)
}

func openSink(t *testing.T, format string, args ...any) *nodetest.Sink {
	t.Helper()
	return nodetest.OpenSink(t, suite.PlanSink(t, "{http: "+fmt.Sprintf(format, args...)+"}"))
}

func openRequest(t *testing.T, format string, args ...any) *nodetest.Sink {
	t.Helper()
	plan, err := nodetest.PlanGate(t, request.Kind, "request: {"+fmt.Sprintf(format, args...)+"}")
	testbroker.Must(t, err)
	return nodetest.OpenSink(t, plan)
}

func TestAValueStaysOneValue(t *testing.T) {
	target := newService(t, nil)
	sink := openSink(t, `"%s/a/{{ properties.v }}/z?q={{ properties.v }}&last=1"`, target.URL)
	values := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`/\.?&=#%@:;+ a2Fe`))))
	rapid.Check(t, func(r *rapid.T) {
		value := values.Draw(r, "value")
		m := nodetest.Text("", message.Property{Name: "v", Value: value})
		if _, err := sink.Plan.Address(new(expression.Run), m); err != nil {
			return
		}
		sink.Confirmed(m)
		all := target.requests()
		got, _ := url.Parse(all[len(all)-1].target)
		if strings.Count(got.EscapedPath(), "/") != 3 || got.Path != "/a/"+value+"/z" || len(got.Query()) != 2 || got.Query().Get("q") != value {
			r.Fatalf("%q led to %s", value, got)
		}
	})
	if len(target.requests()) < 3 { // -short draws only 20
		t.Errorf("only %d values were let through", len(target.requests()))
	}
}

func TestAMessageAsARequest(t *testing.T) {
	target := newService(t, nil)
	sink := openSink(t, `{url: %q, method: put, token: t0ken, headers: {x-region: "in {{ properties.desk }}"}}`, target.URL)
	m := nodetest.Text(`{"a":1}`, []message.Property{
		{Name: "desk", Value: int32(7)}, {Name: "x-region", Value: "replaced"}, {Name: "two words", Value: "two\r\nlines"},
		{Name: "Authorization", Value: "theirs"}, {Name: "cookie", Value: "a=b"}, {Name: "api_key", Value: "k"},
		{Name: "Transfer-Encoding", Value: "chunked"}, {Name: "host", Value: "other"}, {Name: "X-HTTP-Method-Override", Value: "DELETE"},
	}...)
	m.Headers = message.Headers{CorrelationID: "c", ContentEncoding: "UTF-8"}
	m.Vendor, m.TargetVendor = message.Properties{{Name: "x-theirs", Value: "1"}}, message.Properties{{Name: "If-Match", Value: "v1"}}
	sink.Confirmed(m)
	got := target.requests()[0]
	expect(t, "the request", got.method+" "+got.body, `PUT {"a":1}`)
	expect(t, "the headers", got.header, http.Header{
		"Accept-Encoding": {"gzip"}, "User-Agent": {"flowbridge"}, "Content-Length": {"7"}, "Content-Type": {"application/json"},
		"Authorization": {"Bearer t0ken"}, "X-Region": {"in 7"}, "Desk": {"7"}, "Two%20words": {"two%0D%0Alines"}, "If-Match": {"v1"},
		"Flowbridge_correlation_id": {"c"}, "Flowbridge_hops": {"1"},
	})
	nodetest.Await(t, "a notice of what was withheld", sink.Notices)
	_, err := sink.Plan.Address(new(expression.Run), nodetest.Text("", message.Property{Name: "desk", Value: "a\r\nX-Admin: 1"}))
	nodetest.ErrorSays(t, err, "line break")
}

func TestStatuses(t *testing.T) {
	target := newService(t, func(w http.ResponseWriter, r *http.Request, body string) {
		status, _ := strconv.Atoi(body)
		w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
		w.Header().Set("Retry-After", r.Header.Get("Wait"))
		w.WriteHeader(status)
	})
	sink := openSink(t, "{url: %q, accept_status: 409}", target.URL)
	sink.Confirmed(nodetest.Text("200"), nodetest.Text("204"), nodetest.Text("409"))
	for kind, statuses := range map[nodes.FailureKind]string{nodes.KindOutage: "401 403 408 429 502 503 504 507 511", nodes.KindRefusal: "304 400 404 413 500 501"} {
		for status := range strings.FieldsSeq(statuses) {
			expect(t, status, nodes.KindOf(sink.Deliver(nodetest.Text(status))[0].Err), kind)
		}
	}
	for wait, want := range map[string]time.Duration{"7": 7 * time.Second, "Mon, 01 Jan 2001 00:02:00 GMT": 2 * time.Minute, "99999999999999999999": time.Hour, "-1": 0} {
		expect(t, wait, nodes.RetryAfter(sink.Deliver(nodetest.Text("429", message.Property{Name: "wait", Value: wait}))[0].Err), want)
	}
	batch := sink.Batch(nodetest.Text("503"), nodetest.Text("200"))
	_, err := sink.Send(t.Context(), batch)
	testbroker.Must(t, err)
	expect(t, "the message behind an outage", batch[1].Verdict, nodes.InDoubt)
}

func TestRedirects(t *testing.T) {
	elsewhere := newService(t, nil)
	target := newService(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.Header().Set("Location", r.Header.Get("To"))
			w.WriteHeader(status)
		}
	})
	sink := openSink(t, `{url: "%s/{{ text }}", token: t0ken}`, target.URL)
	for _, c := range [][2]string{{"301", "/end"}, {"302", "/end"}, {"303", "/end"}, {"307", elsewhere.URL}, {"308", "/308"}} {
		d := sink.Deliver(nodetest.Text(c[0], message.Property{Name: "to", Value: c[1]}))[0]
		expect(t, c[0], nodes.KindOf(d.Err), nodes.KindRefusal)
		nodetest.ErrorSays(t, d.Err, "was not followed")
	}
	sink.Confirmed(nodetest.Text("307", message.Property{Name: "to", Value: "/end"}))
	var ended []string
	for _, r := range append(elsewhere.requests(), target.requests()...) {
		if !strings.HasPrefix(r.target, "/3") {
			ended = append(ended, r.method+" "+r.target+" "+r.body+" "+r.header.Get("Authorization"))
		}
	}
	expect(t, "what was followed", ended, []string{"POST /end 307 Bearer t0ken"})
}

func TestBrokenConnections(t *testing.T) {
	failure := func(sink *nodetest.Sink, body string) error {
		batch := sink.Batch(nodetest.Text(body))
		if _, err := sink.Send(t.Context(), batch); err != nil {
			expect(t, "the verdict with an error", batch[0].Verdict, nodes.InDoubt)
			return err
		}
		return batch[0].Err
	}
	target := newService(t, func(_ http.ResponseWriter, r *http.Request, body string) {
		if body == "hang" {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	})
	balancer, err := net.Listen("tcp", "127.0.0.1:0")
	testbroker.Must(t, err)
	go func() {
		for conn, err := balancer.Accept(); err == nil; conn, err = balancer.Accept() {
			conn.Close()
		}
	}()
	poison := failure(openSink(t, "%q", target.URL), "poison")
	nodetest.ErrorSays(t, poison, "the connection broke")
	expect(t, "a message that breaks a healthy server's connections", nodes.KindOf(poison), nodes.KindLost)
	expect(t, "no server behind a balancer", nodes.KindOf(failure(openSink(t, `"http://%s"`, balancer.Addr()), "")), nodes.KindOutage)
	expect(t, "a sink's timeout", nodes.KindOf(failure(openSink(t, "{url: %q, timeout: 1s}", target.URL), "hang")), nodes.KindOutage)
	expect(t, "a request's timeout", nodes.KindOf(failure(openRequest(t, "http: %q, timeout: 1s", target.URL), "hang")), nodes.KindRefusal)
	balancer.Close()
	expect(t, "a closed port", nodes.KindOf(failure(openRequest(t, `http: "http://%s"`, balancer.Addr()), "")), nodes.KindOutage)
}

func TestADeadHTTP2ConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	target := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	target.EnableHTTP2 = true
	target.StartTLS()
	t.Cleanup(target.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	testbroker.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: target.Certificate().Raw}), 0o600))
	link := testbroker.NewProxy(t, target.Listener.Addr().String())
	gate := openRequest(t, `http: {url: "https://%s", tls: {ca: %q}}, timeout: 1s`, link.Addr(), authority)
	answeredWithin := func(attempts int) {
		t.Helper()
		for range attempts {
			if batch := gate.Batch(nodetest.Text("")); gate.Settle(t.Context(), batch) == nil && string(batch[0].Message.Body) == "HTTP/2.0" {
				return
			}
		}
		t.Fatalf("%d requests had no answer", attempts)
	}
	answeredWithin(15)
	link.Strand()
	answeredWithin(15)
}

func TestLookUps(t *testing.T) {
	target := newService(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		w.Header().Set("Set-Cookie", "a=b")
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/7":
			_, _ = io.WriteString(w, `{"rating":1.50}`)
		case "/large":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			_, _ = packed.Write(make([]byte, 10_000))
			packed.Close()
		case "/malformed":
			_, _ = io.WriteString(w, `{"rating"`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	step := openRequest(t, `http: {url: "%s/{{ body.id }}", method: GET, accept_status: 404, max_response: 1KB}, into: body.customer`, target.URL)
	got := step.Deliver(nodetest.Text(`{"id":7}`), nodetest.Text(`{"id":8}`), nodetest.Text(`{"id":"large"}`), nodetest.Text(`{"id":"malformed"}`))
	expect(t, "found", got[0].Message, &message.Message{
		BodyType: message.Text, Body: []byte(`{"id":7,"customer":{"rating":1.50}}`), Vendor: message.Properties{{Name: "http_status", Value: int64(200)}},
	})
	expect(t, "not found", fmt.Sprintf("%s %v", got[1].Message.Body, got[1].Message.Vendor), `{"id":8,"customer":null} [{http_status 404}]`)
	nodetest.ErrorSays(t, got[2].Err, "larger than max_response")
	expect(t, "a malformed answer", nodes.KindOf(got[3].Err), nodes.KindBadMessage)
	expect(t, "the body of a GET", target.requests()[0].body, "")

	replaced := openRequest(t, `http: "%s/7"`, target.URL).Deliver(nodetest.Text("question"))[0].Message
	expect(t, "the answer", replaced.Headers.ContentType+string(replaced.Body), `application/json{"rating":1.50}`)
}

func TestClientSettings(t *testing.T) {
	for settings, want := range map[string]string{
		`"http://{{ body.host }}/"`: "may not choose", `"http://a.example{{ body.rest }}"`: "may not choose", `"{{ body.url }}"`: "may not choose",
		`"localhost/a"`: "must start with http", `"http://a/b c"`: "not a valid URL", `"http:///a"`: "not a valid URL",
		`{url: "http://a", method: FETCH}`: "not a method", `{url: "http://a", headers: {Connection: close}}`: "belongs to the connection",
		`{url: "http://a", headers: {"a b": c}}`: "name of a header", `{url: "http://u:p@a", token: t}`: "more than one way",
		`{url: "http://a", tls: {server_name: b}}`: "not encrypted", `{url: "http://a", accept_status: 4}`: "from 200",
	} {
		nodetest.ErrorSays(t, suite.SinkProblems(t, "{http: "+settings+"}"), want)
	}
	for settings, want := range map[string]string{
		`{http: "http://a", queue: q}`: "not both", `{http: "http://a", in_flight: 2}`: "use `concurrency`", `{into: body.a}`: "or else `http`",
	} {
		_, err := nodetest.PlanGate(t, request.Kind, "request: "+settings)
		nodetest.ErrorSays(t, err, want)
	}
	_, err := nodetest.Load(t, nodes.Kinds{Connectors: []nodes.Connector{connector.Connector}}, "delivery: exactly-once\nnodes: [{source: elsewhere}, {sink: {http: 'http://a'}}]")
	nodetest.ErrorSays(t, err, "no way to deliver exactly once")
}
