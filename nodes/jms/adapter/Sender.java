import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageProducer;

/** Sends batches, each in one transaction. */
final class Sender {
    private final Link link;
    private final List<?> fixedAddress;
    /** Holds its destination open, where an anonymous producer of IBM MQ opens and closes it for each message. */
    private final MessageProducer fixed;
    private final MessageProducer anonymous;

    /** A fixed address is tried at once, so that a wrong one shows before any message waits for it. */
    Sender(Link link, List<?> fixedAddress) throws Exception {
        this.link = link;
        this.fixedAddress = fixedAddress;
        fixed = fixedAddress == null ? null : link.session.createProducer(link.destinations.find(fixedAddress));
        anonymous = link.session.createProducer(null);
    }

    /**
     * Sends all or nothing. Each item is [address, persistent, priority, expiry, message]. A Failure
     * means that the connection can still be used; any other exception, that it cannot.
     */
    void send(List<?> batch) throws Exception {
        Map<Object, Destination> destinations = new HashMap<>();
        String stage = "";
        int index = 0;
        try {
            for (; index < batch.size(); index++) {
                List<?> item = (List<?>) batch.get(index);
                stage = "address";
                if (!destinations.containsKey(item.get(0))) {
                    destinations.put(item.get(0), link.destinations.find((List<?>) item.get(0)));
                }
                stage = "build";
                Message message = MessageWriter.build(link, (List<?>) item.get(4));
                stage = "send";
                int mode = (Boolean) item.get(1) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
                long expiry = (Long) item.get(3);
                long timeToLive = expiry == 0 ? 0 : Math.max(1, expiry - System.currentTimeMillis());
                if (item.get(0).equals(fixedAddress)) {
                    fixed.send(message, mode, (Integer) item.get(2), timeToLive);
                } else {
                    anonymous.send(destinations.get(item.get(0)), message, mode, (Integer) item.get(2), timeToLive);
                }
            }
            stage = "commit";
            index = -1;
            if (link.ended) {
                throw new Exception("the connection was closed");
            }
            link.session.commit();
        } catch (Exception e) {
            if (!rolledBack()) {
                throw e;
            }
            throw new Failure(stage, index, e);
        }
    }

    private boolean rolledBack() {
        try {
            link.session.rollback();
            link.probe();
            return !link.ended;
        } catch (Exception broken) {
            return false;
        }
    }
}
