import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.jms.client.ActiveMQConnection;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Leaves the first connection as Artemis leaves a broken one while its journal is busy: the idle session gone, the consuming one not. */
public final class HalfDropped extends ActiveMQConnectionFactory {
    private static ActiveMQConnection first;

    @Override
    public Connection createConnection(String user, String password) throws JMSException {
        Connection connection = super.createConnection(user, password);
        if (first == null) {
            first = (ActiveMQConnection) connection;
            return connection;
        }
        try {
            first.getInitialSession().close();
        } catch (ActiveMQException e) {
            throw new JMSException(e.toString());
        }
        return connection;
    }
}
