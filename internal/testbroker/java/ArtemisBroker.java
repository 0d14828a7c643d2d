import java.util.Set;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/** Runs Artemis with its journal in the working folder, and the addresses that `artemis create` sets up. */
final class ArtemisBroker {
    private ArtemisBroker() {}

    public static void main(String[] args) throws Exception {
        Launch.useCertificates();
        ConfigurationImpl config = new ConfigurationImpl();
        config.setName("test");
        config.setJMXManagementEnabled(false);
        config.setJournalType(JournalType.NIO);
        config.setJournalBufferTimeout_NIO(200_000); // nanoseconds; the default suits a spinning disk
        config.setMaxDiskUsage(-1);
        config.addAddressSetting("#", new AddressSettings()
                .setDeadLetterAddress(queue(config, "DLQ"))
                .setExpiryAddress(queue(config, "ExpiryQueue"))
                .setAutoDeleteQueues(false)
                .setAutoDeleteAddresses(false));
        listen(config, "jms", "CORE");
        listen(config, "stomp", "STOMP");
        listen(config, "amqp10", "AMQP");

        SecurityConfiguration logins = new SecurityConfiguration();
        Launch.USERS.forEach((user, password) -> {
            logins.addUser(user, password);
            logins.addRole(user, "users");
        });
        config.putSecurityRoles("#",
                Set.of(new Role("users", true, true, true, true, true, true, true, true, true, true, true, true)));

        ActiveMQServer server = ActiveMQServers.newActiveMQServer(
                config, null, new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), logins), true);
        if (!Launch.extraConfig().isEmpty()) {
            config.setConfigurationFileRefreshPeriod(-1);
            server.setProperties("broker.properties");
        }
        server.start();
        if (!server.isActive()) {
            System.exit(1);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                server.stop();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }));
        Launch.serve(name -> {
            Queue queue = server.locateQueue(name);
            return queue == null ? new Launch.Counts(0, 0) : new Launch.Counts(queue.getMessageCount(), queue.getDeliveringCount());
        });
    }

    private static SimpleString queue(ConfigurationImpl config, String name) {
        config.addQueueConfiguration(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST));
        return SimpleString.of(name);
    }

    private static void listen(ConfigurationImpl config, String protocol, String artemisName) throws Exception {
        int port = Launch.port(protocol);
        String query = "?protocols=" + artemisName;
        config.addAcceptorConfiguration(protocol, "tcp://127.0.0.1:" + port + query);
        config.addAcceptorConfiguration(protocol + "-tls", "tcp://127.0.0.1:" + (port + 1) + query
                + ";sslEnabled=true;needClientAuth=" + Launch.NEED_CLIENT_CERT
                + ";keyStorePath=server.jks;keyStorePassword=" + Launch.PASSWORD
                + ";trustStorePath=trust.jks;trustStorePassword=" + Launch.PASSWORD);
    }
}
