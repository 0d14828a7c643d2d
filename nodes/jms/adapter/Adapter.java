import java.io.EOFException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Does what flowbridge asks of a JMS client, and decides nothing. The files of this folder are
 * joined and run as one source file, so they keep to Java 11 and to the JMS 1.1 interfaces.
 *
 * <p>A request is [call, link, operation, arguments...]. It is answered with ["done", call, result]
 * or ["failed", call, stage, index, text]. ["lost", link, text], ["notice", link, text] and
 * ["alive"] come unasked.
 */
final class Adapter {
    private Adapter() {}

    public static void main(String[] arguments) {
        // The standard streams are the engine's. What a vendor prints goes to its log.
        System.setOut(System.err);
        System.setIn(InputStream.nullInputStream());
        try {
            serve(new Pipe());
        } catch (EOFException engineEnded) {
            // Halt, since a vendor's threads and shutdown hooks could keep an exit waiting.
            Runtime.getRuntime().halt(0);
        } catch (Throwable e) {
            System.err.println(Failure.describe(e));
            Runtime.getRuntime().halt(1);
        }
    }

    private static void serve(Pipe pipe) throws Exception {
        List<?> systemProperties = pipe.read();
        for (int i = 0; i < systemProperties.size(); i += 2) {
            System.setProperty((String) systemProperties.get(i), (String) systemProperties.get(i + 1));
        }
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(() -> pipe.write("alive"), 0, 5, TimeUnit.SECONDS);

        Map<Object, Link> links = new HashMap<>();
        while (true) {
            List<?> request = pipe.read();
            Object id = request.get(1);
            String operation = (String) request.get(2);
            if (operation.equals("connect")) {
                links.put(id, new Link(pipe, id));
            }
            Link link = operation.equals("close") ? links.remove(id) : links.get(id);
            if (link == null) {
                pipe.write("failed", request.get(0), "connection", -1, "the connection was closed");
            } else {
                link.accept(request.get(0), operation, request.subList(3, request.size()));
            }
        }
    }
}
