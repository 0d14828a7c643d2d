import java.security.Principal;
import java.security.cert.X509Certificate;
import java.util.Properties;
import java.util.Set;
import org.apache.activemq.broker.Broker;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.region.Destination;
import org.apache.activemq.broker.region.DestinationStatistics;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.security.AbstractAuthenticationBroker;
import org.apache.activemq.security.SecurityContext;
import org.apache.activemq.util.IntrospectionSupport;

/** Runs ActiveMQ Classic, 5 or 6, with KahaDB in the working folder. */
final class ActiveMqBroker {
    private ActiveMqBroker() {}

    public static void main(String[] args) throws Exception {
        Launch.useCertificates();
        BrokerService broker = new BrokerService();
        broker.setBrokerName("test");
        broker.setDataDirectory("data");
        broker.setUseJmx(false);
        broker.setSchedulerSupport(true);
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        broker.setPlugins(new BrokerPlugin[] {Logins::new});

        Properties config = Launch.extraConfig();
        for (String name : config.stringPropertyNames()) {
            if (!IntrospectionSupport.setProperty(broker, name, config.getProperty(name))) {
                throw new IllegalArgumentException("BrokerService has no property " + name);
            }
        }

        // Ports are opened last: one that is open while the store recovers leaves clients hanging.
        broker.start();
        listen(broker, "jms", "tcp", "ssl", "");
        listen(broker, "stomp", "stomp", "stomp+ssl", "");
        listen(broker, "amqp10", "amqp", "amqp+ssl", "&transport.transformer=jms");
        Launch.serve(name -> {
            Destination queue = broker.getRegionBroker().getDestinationMap().get(new ActiveMQQueue(name));
            DestinationStatistics counts = queue == null ? new DestinationStatistics() : queue.getDestinationStatistics();
            return new Launch.Counts(counts.getMessages().getCount(), counts.getInflight().getCount());
        });
    }

    private static void listen(BrokerService broker, String protocol, String scheme, String tlsScheme, String options)
            throws Exception {
        Integer port = Launch.port(protocol);
        if (port == null) {
            return;
        }
        String query = "?transport.reuseAddress=true" + options;
        broker.startTransportConnector(broker.addConnector(scheme + "://127.0.0.1:" + port + query));
        broker.startTransportConnector(broker.addConnector(
                tlsScheme + "://127.0.0.1:" + (port + 1) + query + "&needClientAuth=" + Launch.NEED_CLIENT_CERT));
    }

    /** Checks passwords. ActiveMQ's own plugin for that would need its JAAS module as well. */
    private static final class Logins extends AbstractAuthenticationBroker {
        Logins(Broker next) {
            super(next);
        }

        @Override
        public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
            if (context.getSecurityContext() == null) {
                context.setSecurityContext(authenticate(info.getUserName(), info.getPassword(), null));
            }
            super.addConnection(context, info);
        }

        @Override
        public SecurityContext authenticate(String user, String password, X509Certificate[] certificates) {
            if (user == null || password == null || !password.equals(Launch.USERS.get(user))) {
                throw new SecurityException("User name [" + user + "] or password is invalid.");
            }
            return new SecurityContext(user) {
                @Override
                public Set<Principal> getPrincipals() {
                    return Set.of();
                }
            };
        }
    }
}
