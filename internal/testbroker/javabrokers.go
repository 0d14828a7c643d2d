package testbroker

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
)

var (
	activeMQ5 = javaBroker("ActiveMqBroker", map[Protocol]int{JMS: 1, STOMP: 3}, slices.Concat(
		jarSet{"/usr/share/activemq/lib/*.jar"}, debianJars("slf4j-simple", "activeio-core", "xstream", "jettison", "xpp3")))
	activeMQ6 = javaBroker("ActiveMqBroker", map[Protocol]int{JMS: 1, STOMP: 3, AMQP10: 5}, mavenJars("activemq6"))
	artemis   = javaBroker("ArtemisBroker", map[Protocol]int{JMS: 1, STOMP: 3, AMQP10: 5}, mavenJars("artemis"))
)

// countsPort is the place in the block of ports where a launcher tells the counts of a queue.
const countsPort = 7

// javaBroker describes a broker that a small launcher runs embedded. Launch.java reads what is passed here.
func javaBroker(launcher string, ports map[Protocol]int, jars jarSet) product {
	program := javaProgram{sources: javaSources, classes: []string{launcher, "Launch"}, jars: jars}
	command := func(b *Broker) (*exec.Cmd, error) {
		if err := os.WriteFile(b.path("broker.properties"), []byte(strings.Join(b.options.Config, "\n")), 0o600); err != nil {
			return nil, err
		}
		flags := []string{
			"--add-opens=java.base/java.util=ALL-UNNAMED", // for XStream, as in ActiveMQ's own start script
			"--add-opens=java.base/java.lang=ALL-UNNAMED",
			"-Dtest.user=" + User, "-Dtest.password=" + Password,
			"-Dtest.otherUser=" + OtherUser, "-Dtest.otherPassword=" + OtherPassword,
			fmt.Sprint("-Dtest.port.counts=", b.ports.first+countsPort),
			fmt.Sprint("-Dtest.needClientCert=", !b.options.OptionalClientCert),
		}
		for protocol := range ports {
			flags = append(flags, fmt.Sprintf("-Dtest.port.%s=%d", protocol, b.port(protocol)))
		}
		return program.command(slices.Concat(b.options.jvmFlags(), flags))
	}
	return product{ports: ports, command: command, ready: "test broker is ready", counts: javaQueueCounts}
}

func javaQueueCounts(b *Broker, queue string) (ready, unacked int, err error) {
	conn, err := net.Dial("tcp", loopback(b.ports.first+countsPort))
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	if _, err = fmt.Fprintln(conn, queue); err == nil {
		_, err = fmt.Fscan(conn, &ready, &unacked)
	}
	return ready, unacked, err
}
