import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.Topic;

/** Consumes or browses. Both ends number the messages from 0, in the order they were received. */
final class Receiver {
    /** Bounds the gathering of a batch where each receive is a round trip. */
    private static final long GATHER_NANOS = 50_000_000;

    /** Leads to the temporary queue, if that is what is consumed. */
    final String replyTo;

    private final Link link;
    private final Destination destination;
    private final String selector;
    private final boolean individual;
    /** Where unreadable messages go, if anywhere. */
    private final List<?> aside;
    private final Map<Long, Message> unacknowledged = new ConcurrentHashMap<>();
    private MessageConsumer consumer;
    private Enumeration<?> browsed;
    private boolean started;
    private long received;
    private long committed;

    Receiver(Link link, Map<?, ?> settings) throws Exception {
        this.link = link;
        String how = (String) settings.get("how");
        selector = (String) settings.get("selector");
        individual = (Boolean) settings.get("individual");
        aside = (List<?>) settings.get("aside");
        destination = how.equals("temporary") ? link.session.createTemporaryQueue() : link.destinations.find((List<?>) settings.get("address"));
        replyTo = how.equals("temporary") ? link.destinations.own(destination) : "";
        String subscription = (String) settings.get("subscription");
        switch (how) {
            case "browse":
                link.connection.start();
                browsed = link.session.createBrowser((Queue) destination, selector).getEnumeration();
                break;
            case "durable":
                consumer = link.session.createDurableSubscriber((Topic) destination, subscription, selector, false);
                break;
            case "shared":
            case "shared durable":
                String method = how.equals("shared") ? "createSharedConsumer" : "createSharedDurableConsumer";
                consumer = (MessageConsumer) Reflection.call(link.session, method, destination, subscription, selector);
                break;
            default:
                consumer = link.provider.idleConsumer(link, destination, selector);
        }
    }

    /** Waits for one message, and adds those that are ready. It returns null at the end of a browse. */
    List<Object> receive(int most, int mostBytes, int waitMillis) throws Exception {
        Message message = next(waitMillis);
        if (message == null && browsed != null) {
            return null;
        }
        List<Object> batch = new ArrayList<>();
        MessageReader reader = new MessageReader(link);
        long start = System.nanoTime();
        while (message != null) {
            try {
                batch.add(reader.read(message));
                if (individual) {
                    unacknowledged.put(received, message);
                }
                received++;
            } catch (Exception e) {
                link.probe();
                setAside(message, e, batch.size());
            }
            boolean full = batch.size() == most || reader.bytes >= mostBytes || System.nanoTime() - start > GATHER_NANOS;
            message = full ? null : next(0);
        }
        return batch;
    }

    /**
     * Has the provider move a message that cannot be read, which takes no look at its body. The copy
     * is stored before the original is acknowledged.
     */
    private void setAside(Message message, Exception unreadable, int index) throws Exception {
        String problem = "message " + message.getJMSMessageID() + ": " + Failure.describe(unreadable);
        if (aside == null) {
            throw new Failure("read", index, new Exception(problem));
        }
        try {
            // In the source's own session, a refusal might show only when that commits.
            Session session = link.connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            try {
                session.createProducer(link.destinations.find(aside)).send(message, DeliveryMode.PERSISTENT, message.getJMSPriority(), 0);
            } finally {
                session.close();
            }
        } catch (Exception e) {
            link.probe();
            throw new Failure("read", index, new Exception(problem + "; nor can it be moved to the queue " + aside.get(1), e));
        }
        if (individual) {
            link.provider.acknowledge(link, consumer, List.of(message));
        } else if (link.session.getTransacted() && committed == received) {
            commit(received); // otherwise the commit of those before it is still to come
        }
        link.notice("a message whose body this provider's client cannot give was moved, whole, to the queue " + aside.get(1));
    }

    private Message next(int waitMillis) throws JMSException {
        if (browsed != null) {
            if (browsed.hasMoreElements()) {
                return (Message) browsed.nextElement();
            }
            link.probe(); // a browse that was cut short just ends
            return null;
        }
        if (!started) {
            consumer = consumer != null ? consumer : link.session.createConsumer(destination, selector);
            link.connection.start();
            started = true;
        }
        return waitMillis == 0 ? consumer.receiveNoWait() : consumer.receive(waitMillis);
    }

    void acknowledge(List<?> numbers) throws Exception {
        List<Message> messages = new ArrayList<>();
        for (Object number : numbers) {
            messages.add(unacknowledged.remove(number));
        }
        link.provider.acknowledge(link, consumer, messages);
    }

    /** Acknowledges all that was received, unless that is more than the engine has finished with. */
    boolean commit(long finished) throws JMSException {
        if (finished != received || link.ended) {
            return false;
        }
        link.session.commit();
        committed = received;
        return true;
    }
}
