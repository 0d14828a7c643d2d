import org.apache.camel.CamelContext;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.ConsumerType;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.component.jms.JmsConfiguration;
import org.apache.camel.impl.DefaultCamelContext;
import org.springframework.core.task.SyncTaskExecutor;
import org.springframework.jms.connection.CachingConnectionFactory;

/**
 * Camel's jms component, tuned as far as order and at-least-once allow: one consumer that the client pushes messages to,
 * and a cached session and producer. The component has no batches, so each send waits for the
 * target's disk; acknowledging after it, and not in a transaction, spares a second wait for the source's.
 */
final class CamelRoute {
    private CamelRoute() {}

    public static void main(String[] args) throws Exception {
        Ends ends = Ends.of(args);
        CamelContext camel = new DefaultCamelContext();
        camel.setStreamCaching(false);
        camel.addComponent("source", component(ends.source()));
        camel.addComponent("target", component(ends.target()));
        RouteBuilder.addRoutes(camel, routes -> routes.from("source:queue").to("target:queue"));
        camel.start();
        Thread.currentThread().join();
    }

    private static JmsComponent component(Ends.End end) {
        JmsConfiguration jms = new JmsConfiguration(new CachingConnectionFactory(end.factory()));
        jms.setDestinationResolver((session, name, topic) -> end.queue());
        jms.setConsumerType(ConsumerType.Simple);
        jms.setTaskExecutor(new SyncTaskExecutor()); // the default is a pool, which loses the order
        jms.setAcknowledgementModeName("CLIENT_ACKNOWLEDGE");
        jms.setDisableReplyTo(true);
        return new JmsComponent(jms);
    }
}
