import java.nio.ByteBuffer;
import java.util.List;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** The core client of Artemis, which WildFly and JBoss EAP use too. */
final class Artemis extends WithBodyField {
    Artemis() {
        super("data");
    }

    /**
     * The broker refuses an id while any session is marked with it, and the client marks only an idle one.
     * That ends at once when the connection breaks, whereas this one first waits for the journal.
     */
    @Override
    void holdClientID(Connection connection, Session session) throws Exception {
        if (connection.getClientID() != null) {
            Reflection.call(Reflection.call(session, "getCoreSession"), "addMetaData", "jms-client-id", connection.getClientID());
        }
    }

    @Override
    int individualMode() {
        return 101;
    }

    /** Message.acknowledge would cost a transaction for each message. */
    @Override
    synchronized void acknowledge(Link link, MessageConsumer consumer, List<Message> messages) throws Exception {
        for (Message message : messages) {
            Reflection.call(Reflection.call(message, "getCoreMessage"), "individualAcknowledge");
        }
        Reflection.call(Reflection.call(link.session, "getCoreSession"), "commit");
    }

    @Override
    byte[] storedBody(Message message) throws Exception {
        Object buffer = Reflection.call(Reflection.call(message, "getCoreMessage"), "getDataBuffer");
        ByteBuffer body = (ByteBuffer) Reflection.call(buffer, "toByteBuffer");
        byte[] bytes = new byte[body.remaining()];
        body.get(bytes);
        return bytes.length == 0 ? null : bytes;
    }

    @Override
    boolean failsOver(Object factory, Connection connection) throws Exception {
        return (Integer) Reflection.call(factory, "getReconnectAttempts") != 0;
    }

    /** Asks the broker, since a send would make the queue anew and nobody would read it. */
    @Override
    Destination temporary(Session session, String address, Destination known) throws Exception {
        Object name = Reflection.create("org.apache.activemq.artemis.api.core.SimpleString", token(address));
        String query = address.startsWith("temp-queue") ? "queueQuery" : "addressQuery";
        if (!(Boolean) Reflection.call(Reflection.call(Reflection.call(session, "getCoreSession"), query, name), "isExists")) {
            return null;
        }
        return known != null ? known : (Destination) Class.forName("org.apache.activemq.artemis.jms.client.ActiveMQDestination")
                .getMethod("fromPrefixedName", String.class).invoke(null, address);
    }
}
