import java.util.List;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** What standard JMS offers. The subclasses add what particular clients offer beyond it. */
class Provider {
    static Provider of(Connection connection) {
        for (Class<?> type = connection.getClass(); type != null; type = type.getSuperclass()) {
            switch (type.getName()) {
                case "org.apache.activemq.ActiveMQConnection": return new ActiveMQ();
                case "org.apache.activemq.artemis.jms.client.ActiveMQConnection": return new Artemis();
                case "com.sun.messaging.jmq.jmsclient.ConnectionImpl": return new WithBodyField("messageBody");
                case "com.ibm.mq.jms.MQConnection":
                case "com.ibm.mq.jakarta.jms.MQConnection": return new IbmMq();
                default: continue;
            }
        }
        return new Provider();
    }

    /** Whether the factory gave the connection a client id. The standard way to find out is that setting another fails. */
    boolean hasClientID(Connection connection) throws JMSException {
        return false;
    }

    void prepare(Connection connection, int window) throws Exception {}

    /** Has the provider keep the connection's client id taken for as long as this session holds messages. */
    void holdClientID(Connection connection, Session session) throws Exception {}

    /** The session mode that acknowledges single messages, or 0. */
    int individualMode() {
        return 0;
    }

    /** Acknowledges just these messages, and returns once the broker has stored that. */
    void acknowledge(Link link, MessageConsumer consumer, List<Message> messages) throws Exception {
        throw new UnsupportedOperationException("this provider acknowledges only whole sessions");
    }

    /** Whether a property's name need not be a Java identifier. */
    boolean takesAnyName() {
        return false;
    }

    /** Whether a correlation or group id that starts with ID: must go on in hexadecimal. */
    boolean hasBinaryIDs() {
        return false;
    }

    /** Makes a consumer that takes nothing until the connection starts, or else only checks that it could, and returns null. */
    MessageConsumer idleConsumer(Link link, Destination destination, String selector) throws Exception {
        return link.session.createConsumer(destination, selector);
    }

    /** Whether the client reconnects by itself, as far as can be told. */
    boolean failsOver(Object factory, Connection connection) throws Exception {
        return false;
    }

    /** Whether a connection is still good after its exception listener was called. */
    boolean survives(Connection connection) {
        return false;
    }

    /** Returns the destination for a temporary reply address, or null if it is gone. Known may be null. */
    Destination temporary(Session session, String address, Destination known) throws Exception {
        return known;
    }

    /** Readies a received message for reading. */
    void mend(Message message) throws Exception {}

    /** The undecoded body, or null if there is none or it cannot be had. */
    byte[] storedBody(Message message) throws Exception {
        return null;
    }

    /** The serialised form of an object body. Standard JMS offers only getObject, which would run the sender's code. */
    byte[] objectBytes(Message message) throws Exception {
        throw new Exception("it has an object body, which this provider's client gives only by deserialising it");
    }

    void setObjectBytes(Message message, byte[] bytes) throws Exception {
        throw new Exception("this provider's client takes an object body only as a live Java object; `as: bytes` in a map sends the serialised form");
    }

    static String token(String address) {
        return address.substring(address.indexOf("://") + 3);
    }
}
