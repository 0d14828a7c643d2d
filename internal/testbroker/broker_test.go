package testbroker

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

// stompLogin returns the command of the broker's answer to CONNECT.
func stompLogin(conn net.Conn, user, password string) string {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:/\nlogin:%s\npasscode:%s\n\n\x00", user, password)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(line)
}

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestBrokersRequireLoginAndClientCertificate(t *testing.T) {
	for _, kind := range []Kind{RabbitMQ, ActiveMQ5, ActiveMQ6, Artemis} {
		t.Run(string(kind), func(t *testing.T) {
			b := Shared(t, kind)
			withCert, err := b.TLS.ClientConfig()
			Must(t, err)
			withCert.ServerName = "127.0.0.1"
			withoutCert := &tls.Config{RootCAs: withCert.RootCAs, ServerName: withCert.ServerName}

			for _, c := range []struct{ name, got, want string }{
				{"right password", stompLogin(dial(t, b.Addr(STOMP)), User, Password), "CONNECTED"},
				{"wrong password", stompLogin(dial(t, b.Addr(STOMP)), User, "wrong"), "ERROR"},
				{"certificate", stompLogin(tls.Client(dial(t, b.TLSAddr(STOMP)), withCert), User, Password), "CONNECTED"},
				{"no certificate", stompLogin(tls.Client(dial(t, b.TLSAddr(STOMP)), withoutCert), User, Password), ""},
			} {
				if c.got != c.want {
					t.Errorf("%s: got %q, want %q", c.name, c.got, c.want)
				}
			}
			if b.Serves(AMQP10) {
				conn, err := amqp10.Dial(t.Context(), "amqps://"+b.TLSAddr(AMQP10),
					&amqp10.ConnOptions{TLSConfig: withCert, SASLType: amqp10.SASLTypePlain(OtherUser, OtherPassword)})
				Must(t, err)
				conn.Close()
			}
		})
	}
}

func TestRabbitMQControls(t *testing.T) {
	b := Shared(t, RabbitMQ)
	conn, err := amqp.Dial(b.URL(AMQP))
	Must(t, err)
	defer conn.Close()
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	channel, err := conn.Channel()
	Must(t, err)
	from, to := Name(t), Name(t)
	for _, queue := range []string{from, to} {
		_, err = channel.QueueDeclare(queue, true, false, false, false, nil)
		Must(t, err)
	}

	Must(t, b.SetMemoryAlarm(true))
	sent := 0
	Eventually(t, "the alarm to block the publisher", func() bool {
		Must(t, channel.Publish("", from, false, false, amqp.Publishing{}))
		sent++
		return len(blocked) > 0
	})
	Must(t, b.SetMemoryAlarm(false))

	Must(t, b.StartShovel("test", from, "", to, 10))
	Eventually(t, "the shovel to move every message", func() bool {
		ready, _, err := b.QueueCounts(to)
		Must(t, err)
		return ready == sent
	})
	Must(t, b.StopShovel("test"))
}

func TestQueueCountsOfJavaBrokers(t *testing.T) {
	for _, kind := range []Kind{ActiveMQ5, ActiveMQ6, Artemis} {
		t.Run(string(kind), func(t *testing.T) {
			b, queue := Shared(t, kind), Name(t)
			await := func(wantReady, wantUnacked int) {
				Eventually(t, fmt.Sprintf("%d ready and %d unacknowledged", wantReady, wantUnacked), func() bool {
					ready, unacked, err := b.QueueCounts(queue)
					Must(t, err)
					return ready == wantReady && unacked == wantUnacked
				})
			}
			await(0, 0)
			b.JMS(t).SendNumbered(Queue(queue), 0, 5, 100)
			await(5, 0)
			b.JMS(t).Subscribe(Queue(queue), Subscription{}).ReceiveN(2)
			await(0, 3)
		})
	}
}

func TestNothingOutlivesAKilledProgram(t *testing.T) {
	if os.Getenv("TESTBROKER_VICTIM") != "" {
		b := Shared(t, RabbitMQ)
		fmt.Println(b.dir.path, b.ports.first)
		time.Sleep(patience)
	}
	skipIfShort(t, RabbitMQ)
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "TESTBROKER_VICTIM=1")
	output, err := victim.StdoutPipe()
	Must(t, err)
	Must(t, victim.Start())
	var dir string
	var first int
	_, scanErr := fmt.Fscan(output, &dir, &first)
	epmdWasRunning := !allFree(first+epmdPort, first+epmdPort+1)
	Must(t, victim.Process.Kill())
	_ = victim.Wait()
	Must(t, scanErr)
	if !epmdWasRunning {
		t.Error("the broker had no epmd of its own")
	}
	Eventually(t, "its ports and folder to be freed", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err) && allFree(first, first+blockSize)
	})
}

func TestExtraConfigReachesTheBroker(t *testing.T) {
	rabbit := Private(t, RabbitMQ, Options{Config: []string{"consumer_timeout = 1234"}})
	Must(t, rabbit.Wipe())
	Must(t, rabbit.Start())
	timeout, err := rabbit.Eval("application:get_env(rabbit, consumer_timeout, 0)")
	Must(t, err)
	expect(t, "consumer timeout", timeout, "1234")

	for kind, line := range map[Kind]string{ActiveMQ6: "brokerName=renamed", Artemis: "name=renamed"} {
		if log := Private(t, kind, Options{Config: []string{line}}).Log(); !strings.Contains(log, "renamed") {
			t.Errorf("%s ignored %s:\n%s", kind, line, log)
		}
	}
}

func TestRabbitMQEvaluatesForSeveralCallersAtOnce(t *testing.T) {
	b := Shared(t, RabbitMQ)
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			if got, err := b.Eval("timer:sleep(50), %d", i); err != nil || got != fmt.Sprint(i) {
				t.Errorf("caller %d got %q, %v", i, got, err)
			}
		})
	}
	callers.Wait()
}
