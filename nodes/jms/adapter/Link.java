import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.Session;
import javax.naming.Context;

/** One source's or sink's JMS connection. */
final class Link {
    private final Pipe pipe;
    private final Object id;
    /** A session belongs to one thread, and so does a WebLogic login. */
    private final ExecutorService sessionThread = Executors.newSingleThreadExecutor();
    /** Providers that acknowledge single messages allow it while the session waits for more. */
    private final ExecutorService ackThread = Executors.newSingleThreadExecutor();

    private volatile Context jndi;
    private volatile ConnectionFactory factory;
    private volatile Receiver receiver;
    private volatile Sender sender;
    volatile Connection connection;
    volatile Provider provider;
    volatile Destinations destinations;
    volatile Session session;
    volatile boolean ended;

    Link(Pipe pipe, Object id) {
        this.pipe = pipe;
        this.id = id;
    }

    void accept(Object call, String operation, List<?> arguments) {
        Executor thread = operation.equals("acknowledge") ? ackThread : sessionThread;
        if (operation.equals("close")) {
            ended = true;
            thread = task -> new Thread(task).start();
        }
        thread.execute(() -> {
            try {
                pipe.write("done", call, perform(operation, arguments));
            } catch (Failure e) {
                pipe.write("failed", call, e.stage, e.index, e.getMessage());
            } catch (Throwable e) {
                pipe.write("failed", call, "connection", -1, Failure.describe(e));
            }
        });
    }

    private Object perform(String operation, List<?> arguments) throws Exception {
        Object first = arguments.isEmpty() ? null : arguments.get(0);
        switch (operation) {
            case "connect":
                return connect((Map<?, ?>) first);
            case "session":
                session = connection.createSession((Integer) first == Session.SESSION_TRANSACTED, (Integer) first);
                provider.holdClientID(connection, session);
                return null;
            case "consume":
                receiver = new Receiver(this, (Map<?, ?>) first);
                return receiver.replyTo;
            case "receive":
                return receiver.receive((Integer) first, (Integer) arguments.get(1), (Integer) arguments.get(2));
            case "acknowledge":
                receiver.acknowledge((List<?>) first);
                return null;
            case "commit":
                return receiver.commit((Long) first);
            case "unsubscribe":
                session.unsubscribe((String) first);
                return null;
            case "produce":
                sender = new Sender(this, (List<?>) first);
                return null;
            case "send":
                sender.send((List<?>) first);
                return null;
            case "close":
                close();
                return null;
            default:
                throw new IllegalArgumentException("unknown operation " + operation);
        }
    }

    private Object connect(Map<?, ?> settings) throws Exception {
        String stage = "jndi";
        try {
            jndi = Factories.context((Map<?, ?>) settings.get("environment"));
            stage = "factory";
            factory = Factories.find(jndi, (String) settings.get("factory"), (List<?>) settings.get("properties"));
            stage = "login";
            String user = (String) settings.get("username");
            connection = user.isEmpty() ? factory.createConnection() : factory.createConnection(user, (String) settings.get("password"));
            provider = Provider.of(connection);
            stage = "client id";
            identify((String) settings.get("clientID"), (Boolean) settings.get("clientIDChosen"));
            stage = "login";
            probe(); // some clients log in only when they must
            provider.prepare(connection, (Integer) settings.get("window"));
            connection.setExceptionListener(this::onException);
        } catch (Exception | LinkageError e) {
            throw new Failure(stage, -1, e);
        } finally {
            if (ended) {
                close(); // the engine gave up while there was nothing to close yet
            }
        }
        destinations = new Destinations(this, (Boolean) settings.get("lookUp") ? jndi : null, (String) settings.get("broker"));
        return List.of(provider.individualMode(), provider.takesAnyName(), provider.hasBinaryIDs(), provider.failsOver(factory, connection));
    }

    private void identify(String clientID, boolean chosen) throws JMSException {
        try {
            if (!clientID.isEmpty() && (chosen || !provider.hasClientID(connection))) {
                connection.setClientID(clientID);
            }
        } catch (javax.jms.IllegalStateException fixedByTheFactory) {
            if (chosen && !clientID.equals(connection.getClientID())) {
                throw fixedByTheFactory;
            }
        }
    }

    /** Tells the operator something. */
    void notice(String advice) {
        pipe.write("notice", id, advice);
    }

    /** Throws if the connection is broken. */
    void probe() throws JMSException {
        connection.createSession(false, Session.AUTO_ACKNOWLEDGE).close();
    }

    private void onException(JMSException e) {
        if (sender == null || !provider.survives(connection)) {
            ended = true;
            pipe.write("lost", id, Failure.describe(e));
        }
    }

    private void close() throws Exception {
        try {
            if (receiver != null) {
                destinations.forget(receiver.replyTo);
            }
            if (connection != null) {
                connection.close();
            }
        } finally {
            sessionThread.shutdownNow();
            ackThread.shutdownNow();
            if (factory instanceof AutoCloseable) {
                ((AutoCloseable) factory).close();
            }
            if (jndi != null) {
                jndi.close();
            }
        }
    }
}
