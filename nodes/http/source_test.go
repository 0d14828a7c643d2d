package http_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"flowbridge/engine"
	"flowbridge/internal/message"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/nodetest"
)

func openSource(t *testing.T, settings string, adjust ...func(*nodes.Link)) (*nodetest.Source, string) {
	address := freeAddress(t)
	return nodetest.OpenSource(t, suite.PlanSource(t, fmt.Sprintf("{http: {listen: %q, %s}}", address, settings)), adjust...), address
}

// raw writes a request by hand, and gives the status.
func raw(t *testing.T, address, request string) int {
	conn, err := net.Dial("tcp", address)
	testbroker.Must(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testbroker.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestARequestAsAMessage(t *testing.T) {
	source, address := openSource(t, "path: /orders/*, methods: put, keep_headers: X-Session-Token")
	answered := make(chan seen)
	go func() {
		answered <- ask(web, "PUT", "http://"+address+"/orders/a%20b?one=1&many=x&many=y", "{}",
			"Content-Type", "application/json", "X-Event", "push", "X-Event", "again", "Authorization", "Bearer a", "Cookie", "b=c", "X-Api-Key", "d",
			"X-Session-Token", "kept", "Connection", "X-Hop", "X-Hop", "e", "flowbridge_key", "admin", "flowbridge_hops", "3", "User-Agent", "test")
	}()
	taken := source.Take(1)
	expect(t, "the message", taken[0].Message, &message.Message{
		Headers:    message.Headers{ContentType: "application/json", Destination: "/orders/a b"},
		Properties: message.Properties{{Name: "x-event", Value: "push, again"}},
		Vendor: message.Properties{
			{Name: "http_method", Value: "PUT"}, {Name: "http_path", Value: "/orders/a b"},
			{Name: "http_query", Value: map[string]any{"one": "1", "many": []any{"x", "y"}}},
			{Name: "http_client", Value: "127.0.0.1"}, {Name: "host", Value: address}, {Name: "accept-encoding", Value: "gzip"},
			{Name: "content-type", Value: "application/json"}, {Name: "flowbridge_key", Value: "admin"},
			{Name: "user-agent", Value: "test"}, {Name: "x-session-token", Value: "kept"},
		},
		BodyType: message.Text, Body: []byte("{}"), Hops: 3,
	})
	source.Idle()
	select {
	case early := <-answered:
		t.Fatalf("answered %d before the message was delivered", early.status)
	default:
	}
	source.Finish(taken)
	nodetest.Await(t, "the answer", answered).is(t, 200, "")
}

func TestWhatIsTurnedAway(t *testing.T) {
	source, address := openSource(t, "path: /in, token: s3cret, max_body: 10, timeout: 300ms")
	url, token := "http://"+address+"/in", []string{"Authorization", "bearer s3cret"}
	post(url+"/other", "", token...).is(t, 404, "no flow")
	post(url, "").is(t, 401, "token")
	post(url, "", "Authorization", "Bearer s3cre").is(t, 401, "token")
	ask(web, "GET", url, "", token...).is(t, 405, "only POST")
	post(url, "", append(token, "Sec-Fetch-Site", "cross-site")...).is(t, 403, "other sites")
	post(url, "12345678901", token...).is(t, 413, "10 B")
	post(url, "12345", append(token, "Content-Range", "bytes 0-4/9")...).is(t, 400, "Content-Range")
	post(url+"?a=%zz", "", token...).is(t, 400, "query")
	post(url, "nobody takes it", "Authorization", "Bearer ").is(t, 401, "token")
	post(url, "untaken", token...).is(t, 503, "full")

	const head = "POST /in HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer s3cret\r\n"
	expect(t, "a long body of no stated length", raw(t, address, head+"Transfer-Encoding: chunked\r\n\r\nb\r\n12345678901\r\n0\r\n\r\n"), 413)
	expect(t, "a body that never ends", raw(t, address, head+"Content-Length: 5\r\n\r\nab"), 408)
	source.Idle()
}

func TestAPageCannotPassForLoopback(t *testing.T) {
	_, address := openSource(t, "timeout: 1ms")
	for host, status := range map[string]int{"page.example": 403, "localhost": 503} {
		expect(t, host, raw(t, address, fmt.Sprintf("POST / HTTP/1.1\r\nHost: %s\r\nOrigin: http://%[1]s\r\n\r\n", host)), status)
	}
}

func TestATokenInAHeaderOfItsOwn(t *testing.T) {
	source, address := openSource(t, "token: s3cret, token_header: X-Hook")
	post("http://"+address, "", "Authorization", "Bearer s3cret").is(t, 401, "token")
	go post("http://"+address, "", "X-Hook", "s3cret", "flowbridge_key", "trusted")
	m := source.Consume(1)[0]
	if text := fmt.Sprint(m); strings.Contains(text, "s3cret") || m.Headers.Key != "trusted" {
		t.Errorf("the message is %s", text)
	}
}

func TestAFullFlowSaysSoAtOnce(t *testing.T) {
	for _, adjust := range []func(*nodes.Link){func(l *nodes.Link) { l.Window = 1 }, func(l *nodes.Link) { l.WindowBytes = 4 }} {
		source, address := openSource(t, "timeout: 1h", adjust)
		first := postAside("http://"+address, "one is always let in")
		taken := source.Take(1)
		refused := post("http://"+address, "second")
		refused.is(t, 503, "full")
		expect(t, "Retry-After", refused.header.Get("Retry-After"), "1")
		source.Finish(taken)
		nodetest.Await(t, "the answer", first).is(t, 200, "")
	}
}

func TestCloseAnswersThoseWhoWait(t *testing.T) {
	source, address := openSource(t, "timeout: 1h")
	answered := postAside("http://"+address, "unfinished")
	source.Take(1)
	source.Stop()
	nodetest.Await(t, "the answer", answered).is(t, 503, "stopped")
	post("http://"+address, "nobody follows").is(t, 503, "stopped")
	listener, err := net.Listen("tcp", address)
	testbroker.Must(t, err)
	listener.Close()
}

func TestFailuresAreAnsweredAndNotKept(t *testing.T) {
	target := newService(t, func(w http.ResponseWriter, r *http.Request, body string) {
		if strings.Contains(body, "refuse") {
			http.Error(w, "internal detail", http.StatusInternalServerError)
		} else if strings.Contains(body, "hang") {
			<-r.Context().Done()
		}
	})
	r := newRig(t, `
on_error: {retry: []}
nodes:
  - source: {http: {LISTEN}}
  - filter: body.qty > 0
  - request: {http: %q, timeout: 2s}
  - sink: discard`, target.URL)
	post(r.url, `{"qty":1}`).is(t, 200, "")
	post(r.url, `{"qty":0}`).is(t, 200, "")
	post(r.url, `{"qty":`).is(t, 400, "JSON")
	post(r.url, `{"qty":1,"do":"refuse"}`).is(t, 502, `{"error":"the service behind this one refused the message"}`)
	post(r.url, `{"qty":1,"do":"hang"}`).is(t, 504, "in time")
	expect(t, "dead letters", r.Status()[0].DeadLettered, 0)

	testbroker.Must(t, r.Pause(t.Context(), "test", "by hand"))
	testbroker.Eventually(t, "503", func() bool { return post(r.url, `{"qty":0}`).status == 503 })
	testbroker.Must(t, r.Resume(t.Context(), "test", 0))
	testbroker.Eventually(t, "200", func() bool { return post(r.url, `{"qty":0}`).status == 200 })
}

func TestWhatTimedOutIsNotDeliveredLater(t *testing.T) {
	var up atomic.Bool
	stored := make(chan string, 10)
	target := newService(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		if up.Load() {
			stored <- body
		} else {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r := newRig(t, "nodes:\n- source: {http: {LISTEN, timeout: 1s}}\n- sink: {http: %q}", target.URL)
	post(r.url, "given up").is(t, 504, "within 1s")
	up.Store(true)
	testbroker.Eventually(t, "200", func() bool { return post(r.url, "wanted").status == 200 })
	expect(t, "the first to be stored", <-stored, "wanted")
}

func TestWhatTimedOutBehindItsKeyIsNotDeliveredLater(t *testing.T) {
	release := make(chan struct{})
	target := newService(t, func(_ http.ResponseWriter, r *http.Request, _ string) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	r := newRig(t, "nodes:\n- source: {http: {LISTEN, timeout: 1s}}\n- sink: {http: %q, concurrency: 2, order_key: vendor.http_path}", target.URL)
	post(r.url, "under way").is(t, 504, "")
	post(r.url, "given up").is(t, 504, "")
	close(release)
	testbroker.Eventually(t, "200", func() bool { return post(r.url, "wanted").status == 200 })
	expect(t, "what was sent", target.bodies()[:2], []string{"under way", "wanted"})
}

func TestAtMostOnceOwnsUpToADoubt(t *testing.T) {
	target := newService(t, func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) })
	r := newRig(t, "delivery: at-most-once\nnodes:\n- source: {http: {LISTEN}}\n- sink: {http: %q}", target.URL)
	post(r.url, "once").is(t, 502, "")
	expect(t, "what was sent", target.bodies(), []string{"once"})
}

func TestReplies(t *testing.T) {
	r := newRig(t, `
flows:
  made:
    on_error: {then: {to: explain}}
    nodes:
      - source: {http: {LISTEN, path: /made/*, methods: [GET, POST]}}
      - map:
          properties: {internal: '"not for the client"'}
          vendor: {http_status: int(vendor.http_query.status), Location: vendor.http_path}
          remove: [body]
          body: {method: vendor.http_method}
      - sink: reply
      - id: explain
        map: {body: '"failed at " + error.node'}
      - sink: reply
  deeper:
    nodes:
      - source: {http: {LISTEN, path: /made/parts/*}}
      - split: body
      - sink: reply`)
	made := ask(web, "GET", r.url+"/made/a%0d%0aSet-Cookie:x?status=201", "", "X-Mine", "1", "Cookie", "a=b")
	made.is(t, 201, `{"method":"GET"}`)
	made.header.Del("Date")
	expect(t, "the headers", made.header, http.Header{
		"Content-Length": {"16"}, "Content-Type": {"application/json"}, "Location": {"%2Fmade%2Fa%0D%0ASet-Cookie%3Ax"},
		"Content-Security-Policy": {"sandbox"}, "X-Content-Type-Options": {"nosniff"},
	})
	post(r.url+"/made/a?status=no", "").is(t, 400, "failed at map")
	post(r.url+"/made/a?status=99", "").is(t, 400, "failed at sink")
	post(r.url+"/made/parts/", "[7]").is(t, 200, "7")
	post(r.url+"/made/parts/", "[7,8]").is(t, 400, "one reply")
}

func TestAPathHasOneSource(t *testing.T) {
	_, address := openSource(t, "path: /a")
	link, _ := nodetest.NewLink()
	_, err := suite.PlanSource(t, fmt.Sprintf("{http: {listen: %q, path: /a}}", address)).Open(t.Context(), link)
	nodetest.ErrorSays(t, err, "serves this path")
}

func TestTLSFromAReloadOn(t *testing.T) {
	files, err := testbroker.WriteCertificates(t.TempDir())
	testbroker.Must(t, err)
	const flow = "nodes:\n- source: {http: {LISTEN%s}}\n- map: {body: 'headers.user_id ?? \"nobody\"'}\n- sink: reply"
	r := newRig(t, flow, "")
	known, err := files.ClientConfig()
	testbroker.Must(t, err)
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: known.RootCAs}}}
	secure, identity := "https://"+r.address, fmt.Sprintf("cert: %q, key: %q", files.ServerCert, files.ServerKey)
	post(r.url, "").is(t, 200, "nobody")

	r.load(flow, ", tls: {"+identity+"}")
	testbroker.Eventually(t, "TLS", func() bool { return ask(stranger, "POST", secure, "").status == 200 })
	post(r.url, "on the plain connection from before").is(t, 503, "TLS")

	r.load(flow, fmt.Sprintf(", tls: {%s, ca: %q}", identity, files.CA))
	member := &http.Client{Transport: &http.Transport{TLSClientConfig: known, DisableKeepAlives: true}}
	testbroker.Eventually(t, "client certificates", func() bool { return ask(member, "POST", secure, "").body == testbroker.User })
	ask(stranger, "POST", secure, "on the connection from before").is(t, 503, "TLS")
	ask(stranger, "POST", secure, "").is(t, 0, "")
	r.await("the flow to run", func(s engine.FlowStatus) bool { return s.State == engine.Running })

	login := fmt.Sprintf("{http: {url: %q, tls: {ca: %q, cert: %q, key: %q}}}", secure, files.CA, files.ClientCert, files.ClientKey)
	nodetest.OpenSink(t, suite.PlanSink(t, login)).Confirmed(nodetest.Text("with a certificate"))
	untrusting := nodetest.OpenSink(t, suite.PlanSink(t, fmt.Sprintf("{http: %q}", secure))).Deliver(nodetest.Text("no"))[0]
	expect(t, "an unknown authority", nodes.KindOf(untrusting.Err), nodes.KindOutage)
}

func TestSourceSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"http": "http://127.0.0.1:8080/*", "{http: 81}": "http://127.0.0.1:81/*", `{http: ":81"}`: "http://127.0.0.1:81/*",
		`{http: {listen: "[::1]:81", path: /a}}`: "http://[::1]:81/a",
	} {
		expect(t, settings, suite.PlanSource(t, settings).Name, want)
	}
	for settings, want := range map[string]string{
		"{http: 0}": "port from 1", "{http: 'http://localhost:80/'}": "port from 1", "{http: {path: a}}": "starts with /",
		"{http: {path: '/a/{id}'}}": "no query or pattern", "{http: {token: ''}}": "empty", "{http: {token: }}": "token",
		"{http: {methods: POTS}}": "POST", "{http: {token_header: X}}": "needs a `token`", "{http: {tls: {cert: no.pem, key: no.key}}}": "no.pem",
	} {
		nodetest.ErrorSays(t, suite.SourceProblems(t, settings), want)
	}
}
