import com.rabbitmq.jms.admin.RMQConnectionFactory;
import com.rabbitmq.jms.admin.RMQDestination;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;

/** What a peer moves messages between, each through its broker's own JMS client. */
record Ends(End source, End target, int window) {
    record End(ConnectionFactory factory, Queue queue) {}

    /** The arguments are a user, a password and the window, and then the kind, address and queue of each end. */
    static Ends of(String[] args) throws JMSException {
        int window = Integer.parseInt(args[2]);
        return new Ends(end(args, 3, window), end(args, 6, window), window);
    }

    private static End end(String[] args, int at, int window) throws JMSException {
        String user = args[0], password = args[1], kind = args[at], address = args[at + 1], queue = args[at + 2];
        switch (kind) {
            case "RabbitMQ" -> {
                RMQConnectionFactory factory = new RMQConnectionFactory();
                factory.setUri("amqp://" + user + ":" + password + "@" + address);
                factory.setChannelsQos(window);
                factory.setReceivingContextConsumer(received -> mend(received.getMessage()));
                return new End(factory, new RMQDestination(queue, "", queue, queue));
            }
            case "Artemis" -> {
                return new End(
                        new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory("tcp://" + address, user, password),
                        ActiveMQDestination.createQueue(queue));
            }
            default -> {
                ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(user, password, "tcp://" + address);
                factory.getPrefetchPolicy().setQueuePrefetch(window);
                factory.setCopyMessageOnSend(false);
                factory.setWatchTopicAdvisories(false);
                return new End(factory, new ActiveMQQueue(queue));
            }
        }
    }

    /** RabbitMQ's client throws when asked for a priority that was never set, and ActiveMQ's at RabbitMQ's destinations. */
    private static void mend(Message fromRabbit) throws JMSException {
        fromRabbit.setJMSPriority(Message.DEFAULT_PRIORITY);
        fromRabbit.setJMSDestination(null);
    }
}
