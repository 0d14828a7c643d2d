import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.zip.InflaterInputStream;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;

/** The OpenWire client of ActiveMQ Classic. */
final class ActiveMQ extends Provider {
    private static final byte STANDARD_ACK = 2;

    /** Whether messages are known to come just as the broker sent them, so that a run of them is the same run there. */
    private boolean readsInOrder;

    /** This client would let it be replaced. */
    @Override
    boolean hasClientID(Connection connection) throws JMSException {
        return connection.getClientID() != null;
    }

    @Override
    void prepare(Connection connection, int window) throws Exception {
        // Otherwise the client itself discards a message that was handed back six times.
        Reflection.call(Reflection.call(connection, "getRedeliveryPolicy"), "setMaximumRedeliveries", -1);
        boolean old = (Integer) Reflection.call(connection, "getProtocolVersion") < 12;
        // An old broker commits a transaction even though it refused one of its sends.
        if (old) {
            Reflection.call(connection, "setAlwaysSyncSend", true);
        }
        readsInOrder = !old && !(Boolean) Reflection.call(connection, "isMessagePrioritySupported") && !failsOver(null, connection);
        Object prefetch = Reflection.call(connection, "getPrefetchPolicy");
        Reflection.call(prefetch, "setQueuePrefetch", Math.min(window, (Integer) Reflection.call(prefetch, "getQueuePrefetch")));
    }

    @Override
    int individualMode() {
        return 4;
    }

    @Override
    synchronized void acknowledge(Link link, MessageConsumer consumer, List<Message> messages) throws Exception {
        // The broker works in order, so its answer to the last covers them all.
        int last = messages.size() - 1;
        Reflection.call(link.connection, "setSendAcksAsync", true);
        int covered = readsInOrder && readsOneDestination(consumer) ? acknowledgeOldest(link.connection, consumer, messages.subList(0, last)) : 0;
        for (Message message : messages.subList(covered, last)) {
            message.acknowledge();
        }
        Reflection.call(link.connection, "setSendAcksAsync", false);
        messages.get(last).acknowledge();
        Reflection.call(link.connection, "setSendAcksAsync", true);
    }

    /** Several may each hold a copy of one message, and the broker ends a run at the first that has its id. */
    private static boolean readsOneDestination(MessageConsumer consumer) throws Exception {
        Object destination = Reflection.call(Reflection.field(consumer, "info").get(consumer), "getDestination");
        return !(Boolean) Reflection.call(destination, "isComposite") && !(Boolean) Reflection.call(destination, "isPattern");
    }

    /**
     * Acknowledges in one frame, as CLIENT_ACKNOWLEDGE would, the leading messages that are also the
     * consumer's oldest. It returns how many those are.
     */
    private static int acknowledgeOldest(Connection connection, MessageConsumer consumer, List<Message> messages) throws Exception {
        Deque<?> delivered = (Deque<?>) Reflection.field(consumer, "deliveredMessages").get(consumer); // the newest first
        Object dispatch = null;
        int count = 0;
        synchronized (delivered) {
            while (count < messages.size() && id(Reflection.call(delivered.getLast(), "getMessage")).equals(id(messages.get(count)))) {
                dispatch = delivered.removeLast();
                count++;
            }
        }
        if (count > 0) {
            Object ack = Class.forName("org.apache.activemq.command.MessageAck")
                    .getConstructor(dispatch.getClass(), byte.class, int.class).newInstance(dispatch, STANDARD_ACK, count);
            Reflection.call(ack, "setFirstMessageId", id(messages.get(0)));
            Reflection.call(connection, "asyncSendPacket", ack);
        }
        return count;
    }

    private static Object id(Object message) throws Exception {
        return Reflection.call(message, "getMessageId");
    }

    @Override
    boolean takesAnyName() {
        return true;
    }

    /** This client prefetches even while stopped, and messages that it handed back could be overtaken. */
    @Override
    MessageConsumer idleConsumer(Link link, Destination destination, String selector) throws Exception {
        if (!(destination instanceof Queue)) {
            return super.idleConsumer(link, destination, selector);
        }
        Object policy = Reflection.call(link.connection, "getPrefetchPolicy");
        Object prefetch = Reflection.call(policy, "getQueuePrefetch");
        Reflection.call(policy, "setQueuePrefetch", 0);
        link.session.createConsumer(destination, selector).close();
        Reflection.call(policy, "setQueuePrefetch", prefetch);
        return null;
    }

    @Override
    boolean failsOver(Object factory, Connection connection) throws Exception {
        return (Boolean) Reflection.call(Reflection.call(connection, "getTransport"), "isFaultTolerant");
    }

    /** A send that the broker refuses is reported to the listener too, besides failing the commit. */
    @Override
    boolean survives(Connection connection) {
        try {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            session.createProducer(null); // a round trip
            session.close();
            return true;
        } catch (Exception broken) {
            return false;
        }
    }

    @Override
    Destination temporary(Session session, String address, Destination known) throws Exception {
        String type = address.startsWith("temp-queue") ? "ActiveMQTempQueue" : "ActiveMQTempTopic";
        return known != null ? known : (Destination) Reflection.create("org.apache.activemq.command." + type, token(address));
    }

    /** The client writes properties and map entries as Java's modified UTF-8, but reads them as the standard one, which breaks emoji. */
    @Override
    void mend(Message message) throws Exception {
        Reflection.call(message, "getProperties");
        mendStrings(Reflection.field(message, "properties").get(message));
        if (message instanceof MapMessage) {
            mendStrings(Reflection.call(message, "getContentMap"));
        }
    }

    @SuppressWarnings("unchecked")
    private static void mendStrings(Object values) throws Exception {
        for (var entry : (values == null ? Map.of() : (Map<Object, Object>) values).entrySet()) {
            Object value = entry.getValue();
            if (value != null && value.getClass().getName().endsWith("UTF8Buffer") && value.toString().indexOf(0xFFFD) >= 0) {
                byte[] bytes = (byte[]) Reflection.call(value, "toByteArray");
                entry.setValue(Class.forName("org.apache.activemq.util.MarshallingSupport")
                        .getMethod("convertUTF8WithBuf", byte[].class, char[].class, int.class, int.class)
                        .invoke(null, bytes, new char[bytes.length], 0, bytes.length));
            }
        }
    }

    @Override
    byte[] storedBody(Message message) throws Exception {
        Object content = Reflection.call(message, "getContent");
        if (content == null) {
            return null;
        }
        return new ByteArrayInputStream((byte[]) Reflection.call(content, "getData"),
                (Integer) Reflection.call(content, "getOffset"), (Integer) Reflection.call(content, "getLength")).readAllBytes();
    }

    @Override
    byte[] objectBytes(Message message) throws Exception {
        byte[] stored = storedBody(message);
        if (stored == null || !(Boolean) Reflection.call(message, "isCompressed")) {
            return stored;
        }
        try (InputStream inflated = new InflaterInputStream(new ByteArrayInputStream(stored))) {
            byte[] bytes = inflated.readNBytes(128 << 20);
            if (inflated.read() >= 0) {
                throw new IllegalArgumentException("it unpacks to more than 128 MiB");
            }
            return bytes;
        }
    }

    @Override
    void setObjectBytes(Message message, byte[] bytes) throws Exception {
        Reflection.call(message, "setContent", Reflection.create("org.apache.activemq.util.ByteSequence", bytes));
    }
}
