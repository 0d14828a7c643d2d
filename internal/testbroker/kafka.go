package testbroker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// KafkaServer is one node in KRaft mode. It takes SASL PLAIN and both kinds of SCRAM, creates no topic unasked,
// and reads Options.Config as lines of server.properties.
const (
	KafkaServer Kind     = "Kafka"
	Kafka       Protocol = "kafka"
)

// These ports follow that of Kafka and its TLS twin.
const (
	kafkaController = 2 + iota
	kafkaInternal
	kafkaBehindProxy
	kafkaProxy
)

var kafka = product{ports: map[Protocol]int{Kafka: 1}, command: kafkaCommand, ready: "Kafka Server started"}

// KafkaProxy is NewProxy for Kafka, whose clients go wherever the broker tells them. A broker has one at a time.
func (b *Broker) KafkaProxy(t T) *Proxy {
	t.Helper()
	return newProxyAt(t, b.kafkaAddr(kafkaProxy), b.kafkaAddr(kafkaBehindProxy))
}

// KafkaOpenAddr returns the host and port of the listener that asks for no login.
func (b *Broker) KafkaOpenAddr() string { return b.kafkaAddr(kafkaInternal) }

func (b *Broker) kafkaAddr(offset int) string { return loopback(b.port(Kafka) + offset) }

func kafkaCommand(b *Broker) (*exec.Cmd, error) {
	jars, err := mavenJars("kafka").files()
	if err != nil {
		return nil, err
	}
	key, keyErr := os.ReadFile(b.TLS.ServerKey)
	cert, certErr := os.ReadFile(b.TLS.ServerCert)
	err = errors.Join(keyErr, certErr,
		os.WriteFile(b.path("keystore.pem"), append(key, cert...), 0o600),
		os.WriteFile(b.path("server.properties"), []byte(kafkaProperties(b)), 0o600))
	if err != nil {
		return nil, err
	}
	java := func(args ...string) *exec.Cmd {
		return exec.Command("java", slices.Concat(b.options.jvmFlags(), []string{"-cp", strings.Join(jars, ":")}, args)...)
	}
	if _, err := os.Stat(b.path("data")); err != nil {
		format := java("kafka.tools.StorageTool", "format", "--config", b.path("server.properties"), "--cluster-id", "flowbridge-test-cluster")
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			format.Args = append(format.Args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, User, Password))
		}
		if output, err := format.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("formatting Kafka's storage: %w\n%s", err, output)
		}
	}
	return java("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
		"kafka.Kafka", b.path("server.properties")), nil
}

func kafkaProperties(b *Broker) string {
	listeners := fmt.Sprintf("OPEN://%s,SECURE://%s,INTERNAL://%s,", b.Addr(Kafka), b.TLSAddr(Kafka), b.kafkaAddr(kafkaInternal))
	clientAuth := "required"
	if b.options.OptionalClientCert {
		clientAuth = "none"
	}
	lines := []string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=" + b.path("data"),
		"controller.quorum.voters=1@" + b.kafkaAddr(kafkaController),
		"controller.listener.names=CONTROLLER", "inter.broker.listener.name=INTERNAL",
		"listeners=" + listeners + "PROXIED://" + b.kafkaAddr(kafkaBehindProxy) + ",CONTROLLER://" + b.kafkaAddr(kafkaController),
		"advertised.listeners=" + listeners + "PROXIED://" + b.kafkaAddr(kafkaProxy),
		"listener.security.protocol.map=OPEN:SASL_PLAINTEXT,PROXIED:SASL_PLAINTEXT,SECURE:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + b.path("keystore.pem"),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + b.TLS.CA,
		"listener.name.secure.ssl.client.auth=" + clientAuth,
		"auto.create.topics.enable=false", "message.max.bytes=4194304",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1",
		// These save time that only a real cluster has a use for.
		"group.initial.rebalance.delay.ms=0", "group.min.session.timeout.ms=1000", "controlled.shutdown.enable=false",
		"broker.session.timeout.ms=6000", "broker.heartbeat.interval.ms=300", "log.cleaner.dedupe.buffer.size=2097152",
		"log.retention.ms=-1", // or a record with an old time is deleted, if the broker looks before the test has read it
		"connection.failed.authentication.delay.ms=0",
	}
	for _, listener := range []string{"open", "proxied", "secure"} {
		prefix := "listener.name." + listener + "."
		lines = append(lines,
			fmt.Sprintf(`%splain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s="%s" user_%s="%s";`,
				prefix, User, Password, OtherUser, strings.ReplaceAll(OtherPassword, `\`, `\\\\`)),
			prefix+"scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
			prefix+"scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;")
	}
	return strings.Join(append(lines, b.options.Config...), "\n")
}
