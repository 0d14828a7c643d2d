package jms

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"flowbridge/nodes"
	"flowbridge/schema"
)

type connectionSettings struct {
	Jars    schema.OneOrMore[schema.Path] `json:"jars" required:"true" example:"[/opt/mq/lib]" doc:"The provider's client jars, with the JMS API among them. Each entry is a jar, a glob, or a folder of jars."`
	JNDI    *jndiSettings                 `json:"jndi" doc:"Finds the connection factory in JNDI. Give either this or factory."`
	Factory *factorySettings              `json:"factory" doc:"Builds the connection factory from its class. Give either this or jndi."`
	API     string                        `json:"api" enum:"javax,jakarta" doc:"The JMS package that the client uses. It is found from the jars, unless they hold both or name the API only in a manifest."`
	Java    javaSettings                  `json:"java" doc:"How the Java adapter is run."`
}

type jndiSettings struct {
	ContextFactory    string                   `json:"context_factory" required:"true" example:"weblogic.jndi.WLInitialContextFactory" doc:"The class of the initial context factory."`
	URL               schema.Secret            `json:"url" example:"t3://wls.example.com:7001" doc:"The provider URL."`
	ConnectionFactory string                   `json:"connection_factory" default:"ConnectionFactory" doc:"The JNDI name of the connection factory."`
	Properties        map[string]schema.Secret `json:"properties" doc:"Further entries of the JNDI environment. The connection's username and password are the principal and credentials unless these say otherwise; an empty value removes an entry."`
	Destinations      string                   `json:"destinations" enum:"jndi,name" default:"jndi" doc:"Whether queue and topic are JNDI names, or the provider's own names."`
}

type factorySettings struct {
	Class      string                   `json:"class" required:"true" short:"true" example:"org.apache.activemq.ActiveMQConnectionFactory" doc:"The class of the connection factory, which needs a constructor without arguments."`
	Properties map[string]schema.Secret `json:"properties" example:"{brokerURL: 'tcp://localhost:61616'}" doc:"Its bean properties."`
}

type javaSettings struct {
	Home       schema.Path              `json:"home" doc:"The JDK's folder. The default is JAVA_HOME, or else the java on the PATH."`
	Options    []string                 `json:"options" example:"[-Xmx512m]" doc:"Options for the JVM. Other users of the machine can read them, so put secrets in properties."`
	Properties map[string]schema.Secret `json:"properties" doc:"System properties, such as javax.net.ssl.trustStore. They reach the JVM over its pipe, before any of the provider's code runs."`
}

type sourceSettings struct {
	ClientID        string `json:"client_id" doc:"The JMS client id. For a durable subscription that is not shared, the default is FLOW.DURABLE."`
	UnreadableQueue string `json:"unreadable_queue" default:"flowbridge.unreadable" doc:"The queue that takes, whole, a message whose body the provider's client cannot give. While there is no such queue, the source stops at that message."`
}

// A provider is a connection's settings, in the form that the adapter takes.
type provider struct {
	*connectionSettings
	username, password string
	// factory is a JNDI name if there is an environment, and else a class.
	factory     string
	environment map[string]any
	properties  []any
	// broker is the same for connections whose destinations are interchangeable.
	broker  string
	secrets []string
}

// reconnecting matches the client settings that hide a broken connection.
var reconnecting = regexp.MustCompile(`(?i)\b(failover|fanout|discovery):|\breconnectAttempts=-?[1-9]|imqReconnectEnabled=true|\bclientReconnectOptions=(16777216|67108864)`)

const failoverAdvice = "give the address of one broker, without failover: or reconnectAttempts; flowbridge reconnects by itself"

func planProvider(load nodes.Load, e nodes.Endpoint) *provider {
	s := e.Connection.Own.(*connectionSettings)
	p := &provider{connectionSettings: s, username: e.Connection.Username, password: string(e.Connection.Password)}
	settings := map[string]schema.Secret{}
	switch {
	case (s.JNDI == nil) == (s.Factory == nil):
		load.Problem("connection", fmt.Sprintf("connection %q needs exactly one of jms.jndi and jms.factory", e.Connection.Name),
			"`jndi` looks the connection factory up; `factory` builds it from its class")
	case s.JNDI != nil:
		settings["java.naming.factory.initial"] = schema.Secret(s.JNDI.ContextFactory)
		settings["java.naming.provider.url"] = s.JNDI.URL
		maps.Copy(settings, s.JNDI.Properties)
		p.factory = s.JNDI.ConnectionFactory
		p.environment = map[string]any{"java.naming.security.principal": p.username, "java.naming.security.credentials": p.password}
		for name, value := range settings {
			p.environment[name] = string(value)
		}
		maps.DeleteFunc(p.environment, func(_ string, value any) bool { return value == "" })
	default:
		settings = s.Factory.Properties
		p.factory, p.properties = s.Factory.Class, pairs(settings)
	}
	p.broker = p.factory
	for list := pairs(settings); len(list) > 0; list = list[2:] {
		p.broker += fmt.Sprintf(" %s=%s", list[0], list[1])
	}
	p.secrets = secretsIn(p.password, settings, s.Java.Properties)
	if e.ExactlyOnce && reconnecting.MatchString(p.broker) {
		load.Problem("connection", "exactly-once cannot hold through a client that reconnects unnoticed", failoverAdvice)
	}
	return p
}

// pairs lists names and values by turns. URLs come first, since setting one may
// reset a factory's other properties.
func pairs(settings map[string]schema.Secret) []any {
	rank := func(name string) int {
		if strings.HasSuffix(strings.ToLower(name), "url") {
			return 0
		}
		return 1
	}
	list := []any{}
	for _, name := range slices.SortedFunc(maps.Keys(settings), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		list = append(list, name, string(settings[name]))
	}
	return list
}
