package testbroker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var rabbitMQ = product{
	ports:   map[Protocol]int{AMQP: 1, AMQP10: 1, STOMP: 3},
	command: rabbitCommand,
	ready:   "Server startup complete",
	started: func(b *Broker) error { return b.AddUser(OtherUser, OtherPassword, ".*") },
	counts:  rabbitQueueCounts,
}

// Places in the block of ports, for Erlang's own use.
const (
	distributionPort = 5
	epmdPort         = 6
)

const erlangCookie = "flowbridge-test"

// Erlang's schedulers spin while they wait for work, which starves whatever shares their cores.
const erlangFlags = "+sbwt none +sbwtdcpu none +sbwtdio none +stbt u -start_epmd false -setcookie " + erlangCookie +
	" -kernel inet_dist_use_interface {127,0,0,1}"

func rabbitCommand(b *Broker) (*exec.Cmd, error) {
	server := cachePath("rabbitmq/lib/rabbitmq/sbin/rabbitmq-server")
	if _, err := os.Stat(server); err != nil {
		return nil, fmt.Errorf("RabbitMQ is %w", errNotInstalled)
	}
	config := append([]string{
		"listeners.tcp.1 = " + b.Addr(AMQP),
		"listeners.ssl.1 = " + b.TLSAddr(AMQP),
		"stomp.listeners.tcp.1 = " + b.Addr(STOMP),
		"stomp.listeners.ssl.1 = " + b.TLSAddr(STOMP),
		"ssl_options.cacertfile = " + b.TLS.CA,
		"ssl_options.certfile = " + b.TLS.ServerCert,
		"ssl_options.keyfile = " + b.TLS.ServerKey,
		"ssl_options.verify = verify_peer",
		fmt.Sprint("ssl_options.fail_if_no_peer_cert = ", !b.options.OptionalClientCert),
		"ssl_cert_login_from = common_name",
		"auth_mechanisms.1 = PLAIN",
		"auth_mechanisms.2 = EXTERNAL",
		"default_user = " + User,
		"default_pass = " + Password,
		"log.console = true",
		"log.file = false",
	}, b.options.Config...)
	// Left to itself Erlang starts epmd as a daemon, which would outlive the broker. This one is private to its cluster.
	first, script := b, `epmd & exec "$0"`
	if b.options.Join != nil {
		first, script = b.options.Join, `exec "$0"`
		config = append(config, "cluster_formation.classic_config.nodes.1 = "+first.nodeName(), "cluster_formation.classic_config.nodes.2 = "+b.nodeName())
	}
	plugins := "[rabbitmq_stomp,rabbitmq_shovel,rabbitmq_auth_mechanism_ssl].\n"
	if err := errors.Join(
		os.WriteFile(b.path("rabbitmq.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600),
		os.WriteFile(b.path("enabled_plugins"), []byte(plugins), 0o600),
	); err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", script, server)
	cmd.Env = append(os.Environ(),
		"HOME="+b.dir.path,
		"PATH="+erlangBin()+":"+os.Getenv("PATH"),
		"RUNNING_UNDER_SYSTEMD=true", // makes the script exec Erlang, so that signals reach it
		"ERL_EPMD_ADDRESS=127.0.0.1",
		fmt.Sprint("ERL_EPMD_PORT=", first.ports.first+epmdPort),
		fmt.Sprint("RABBITMQ_DIST_PORT=", b.ports.first+distributionPort),
		"RABBITMQ_NODENAME="+b.nodeName(),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+erlangFlags,
		"RABBITMQ_CONF_ENV_FILE="+b.path("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+b.path("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+b.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+b.path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+b.path("data"),
		"RABBITMQ_LOG_BASE="+b.path("log"),
	)
	return cmd, nil
}

func (b *Broker) nodeName() string { return fmt.Sprintf("rabbit%d@localhost", b.ports.first) }

func erlangBin() string { return cachePath("rabbitmq/lib/erlang/bin") }

// Eval runs Erlang expressions inside a RabbitMQ broker and returns the last one's value as Erlang prints it.
// It does what rabbitmqctl does, without the second that each call of that takes.
func (b *Broker) Eval(format string, args ...any) (string, error) {
	code := fmt.Sprintf(format, args...)
	// The broker refuses a caller whose name is still in use, and erl_call's "random" name changes only once a second.
	cmd := exec.Command(filepath.Join(erlangBin(), "erl_call"),
		"-address", loopback(b.ports.first+distributionPort), "-c", erlangCookie, "-h", "caller"+rand.Text(), "-e")
	cmd.Stdin = strings.NewReader(code + ".\n")
	output, err := cmd.CombinedOutput()
	value, ok := strings.CutPrefix(strings.TrimSpace(string(output)), "{ok, ")
	if err != nil || !ok {
		return "", errors.Join(fmt.Errorf("evaluating %s: %s", code, output), err)
	}
	return strings.TrimSuffix(value, "}"), nil
}

// AddUser gives RabbitMQ a user who may configure, write and read the names that match a pattern.
func (b *Broker) AddUser(name, password, pattern string) error {
	_, err := b.Eval(`U = <<%q>>, P = <<%q>>,
		catch rabbit_auth_backend_internal:add_user(U, <<%q>>, <<"test">>),
		ok = rabbit_auth_backend_internal:set_permissions(U, <<"/">>, P, P, P, <<"test">>)`, name, pattern, password)
	return err
}

// SetMemoryAlarm raises or clears RabbitMQ's memory alarm, which blocks every connection that publishes.
func (b *Broker) SetMemoryAlarm(on bool) error {
	watermark := "0.6"
	if on {
		watermark = "0.0000001"
	}
	_, err := b.Eval("ok = vm_memory_monitor:set_vm_memory_high_watermark(%s)", watermark)
	return err
}

func rabbitQueueCounts(b *Broker, queue string) (ready, unacked int, err error) {
	value, err := b.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)),
		[{_, Ready}, {_, Unacked}] = rabbit_amqqueue:info(Q, [messages_ready, messages_unacknowledged]),
		{Ready, Unacked}`, queue)
	if err == nil {
		_, err = fmt.Sscanf(value, "{%d, %d}", &ready, &unacked)
	}
	return ready, unacked, err
}

// StartShovel has RabbitMQ's Shovel plugin move messages between two of its queues, acknowledging on confirm.
// With no URL it reaches the second one directly, inside the broker.
func (b *Broker) StartShovel(name, from, toURL, to string, prefetch int) error {
	_, err := b.Eval(`ok = rabbit_runtime_parameters:set(<<"/">>, <<"shovel">>, <<%q>>, [
		{<<"src-uri">>, <<"amqp://">>}, {<<"src-queue">>, <<%q>>}, {<<"src-prefetch-count">>, %d},
		{<<"dest-uri">>, <<%q>>}, {<<"dest-queue">>, <<%q>>}, {<<"ack-mode">>, <<"on-confirm">>}], none)`,
		name, from, prefetch, cmp.Or(toURL, "amqp://"), to)
	return err
}

// StopShovel removes a shovel.
func (b *Broker) StopShovel(name string) error {
	_, err := b.Eval(`ok = rabbit_runtime_parameters:clear(<<"/">>, <<"shovel">>, <<%q>>, <<"test">>)`, name)
	return err
}

// AddVirtualHost gives User a virtual host of RabbitMQ that holds only so many queues.
func (b *Broker) AddVirtualHost(name string, maxQueues int) error {
	_, err := b.Eval(`V = <<%q>>, ok = rabbit_vhost:add(V, <<"test">>), ok = rabbit_vhost_limit:set(V, [{<<"max-queues">>, %d}], <<"test">>),
		rabbit_auth_backend_internal:set_permissions(<<%q>>, V, <<".*">>, <<".*">>, <<".*">>, <<"test">>)`, name, maxQueues, User)
	return err
}
