import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A provider that the adapter does not know, with bad habits: it prints, it quotes passwords, and it may refuse client ids. */
public final class Foreign extends ActiveMQConnectionFactory {
    private static final PrintStream RAW = new PrintStream(new FileOutputStream(FileDescriptor.out), true);

    private boolean clientIDs = true;

    public void setClientIDs(boolean allowed) {
        clientIDs = allowed;
    }

    @Override
    public Connection createConnection(String user, String password) throws JMSException {
        System.out.println("logging in with " + password);
        RAW.println("past System.out: " + password);
        if (user.equals("quoted")) {
            throw new JMSException("no entry with " + password + " at " + getBrokerURL() + ", environment " + System.getenv("MQ_PASSWORD")
                    + ", store " + System.getProperty("store.name") + " locked by " + System.getProperty("store.password"));
        }
        Connection real = super.createConnection(user, password);
        return (Connection) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Connection.class}, (proxy, method, arguments) -> {
            if (method.getName().equals("setClientID") && !clientIDs) {
                throw new jakarta.jms.InvalidClientIDException("this login may set no client id");
            }
            try {
                return method.invoke(real, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
    }
}
