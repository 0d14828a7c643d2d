import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.jms.Destination;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Queue;
import javax.jms.TemporaryQueue;
import javax.jms.TemporaryTopic;
import javax.jms.Topic;
import javax.naming.Context;
import javax.naming.NamingException;

/** Turns names into destinations and back. An address is [kind, name]; the kinds are queue, topic, reply and own queue. */
final class Destinations {
    // JMS has no way from a temporary queue's name back to the queue, and some providers none for any
    // queue. So the objects are kept, for all links to the same broker.
    private static final Map<List<String>, Destination> SEEN = Collections.synchronizedMap(recent(50_000));
    private static final Map<List<String>, Destination> OWNED = new ConcurrentHashMap<>();

    private final Link link;
    /** Null where destinations are made by name. */
    private final Context jndi;
    private final String broker;
    private final Map<List<?>, Destination> found = recent(1000);

    Destinations(Link link, Context jndi, String broker) {
        this.link = link;
        this.jndi = jndi;
        this.broker = broker;
    }

    Destination find(List<?> address) throws Exception {
        String name = (String) address.get(1);
        if (address.get(0).equals("own queue")) {
            return findEitherWay(false, name);
        }
        if (!address.get(0).equals("reply")) {
            return find(address.get(0).equals("topic"), name, jndi != null);
        }
        Destination destination = replyTo(name);
        if (isTemporary(name)) {
            destination = link.provider.temporary(link.session, name, destination);
        }
        if (destination == null) {
            throw new InvalidDestinationException("the reply destination " + name + " is gone");
        }
        return destination;
    }

    /** Returns null for a headers.reply_to that means nothing on this broker. */
    Destination replyTo(String text) {
        List<String> key = List.of(broker, text);
        Destination known = OWNED.getOrDefault(key, SEEN.get(key));
        if (known != null || isTemporary(text)) {
            return known;
        }
        boolean topic = text.startsWith("topic://");
        String name = topic ? text.substring("topic://".length()) : text;
        try {
            return findEitherWay(topic, name);
        } catch (JMSException | NamingException | RuntimeException unknown) {
            return null;
        }
    }

    /** For a name that the flow's author did not write, and so could be of either sort. */
    private Destination findEitherWay(boolean topic, String name) throws JMSException, NamingException {
        try {
            // JNDI would follow a name such as ldap://host/x to that host, and load what it found there.
            return find(topic, name, jndi != null && !name.contains(":"));
        } catch (NamingException | InvalidDestinationException notInJndi) {
            return find(topic, name, false);
        }
    }

    private Destination find(boolean topic, String name, boolean lookUp) throws JMSException, NamingException {
        List<?> key = List.of(topic, name, lookUp);
        Destination destination = found.get(key);
        if (destination == null) {
            Object object = lookUp ? jndi.lookup(name) : topic ? link.session.createTopic(name) : link.session.createQueue(name);
            if (!(topic ? object instanceof Topic : object instanceof Queue)) {
                throw new InvalidDestinationException(name + " is a " + object.getClass().getName() + ", not a " + (topic ? "topic" : "queue"));
            }
            destination = (Destination) object;
            found.put(key, destination);
        }
        return destination;
    }

    /** Gives the headers.reply_to that leads back to a destination. */
    String remember(Destination destination) throws JMSException {
        if (destination == null) {
            return "";
        }
        String scheme = isQueue(destination) ? "" : "topic://";
        // WebLogic's destinations implement all four interfaces, so being both kinds of temporary means neither.
        if (destination instanceof TemporaryQueue != destination instanceof TemporaryTopic) {
            scheme = isQueue(destination) ? "temp-queue://" : "temp-topic://";
        }
        String text = scheme + name(destination);
        SEEN.put(List.of(broker, text), destination);
        return text;
    }

    /** Is remember, but for as long as the link lives. */
    String own(Destination destination) throws JMSException {
        String text = remember(destination);
        OWNED.put(List.of(broker, text), destination);
        return text;
    }

    void forget(String text) {
        OWNED.remove(List.of(broker, text));
    }

    static String name(Destination destination) throws JMSException {
        if (isQueue(destination)) {
            return ((Queue) destination).getQueueName();
        }
        return destination instanceof Topic ? ((Topic) destination).getTopicName() : "";
    }

    private static boolean isQueue(Destination destination) {
        try {
            return destination instanceof Queue && (!(destination instanceof Topic) || (Boolean) Reflection.call(destination, "isQueue"));
        } catch (Exception cannotTell) {
            return true;
        }
    }

    private static boolean isTemporary(String replyTo) {
        return replyTo.startsWith("temp-queue://") || replyTo.startsWith("temp-topic://");
    }

    private static <K, V> Map<K, V> recent(int most) {
        return new LinkedHashMap<K, V>(16, 0.75f, true) {
            private static final long serialVersionUID = 1;

            @Override
            protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
                return size() > most;
            }
        };
    }
}
