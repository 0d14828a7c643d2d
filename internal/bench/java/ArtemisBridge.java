import org.apache.activemq.artemis.jms.bridge.QualityOfServiceMode;
import org.apache.activemq.artemis.jms.bridge.impl.JMSBridgeImpl;

/** Artemis's JMS bridge, at least once: it commits a whole window to the target, and then acknowledges it. */
final class ArtemisBridge {
    private static final long BATCH_MILLIS = 100;

    private ArtemisBridge() {}

    public static void main(String[] args) throws Exception {
        Ends ends = Ends.of(args);
        JMSBridgeImpl bridge = new JMSBridgeImpl();
        bridge.setSourceConnectionFactoryFactory(ends.source()::factory);
        bridge.setSourceDestinationFactory(ends.source()::queue);
        bridge.setTargetConnectionFactoryFactory(ends.target()::factory);
        bridge.setTargetDestinationFactory(ends.target()::queue);
        bridge.setQualityOfServiceMode(QualityOfServiceMode.DUPLICATES_OK);
        bridge.setMaxBatchSize(ends.window());
        bridge.setMaxBatchTime(BATCH_MILLIS);
        bridge.setFailureRetryInterval(1000);
        bridge.setMaxRetries(1);
        bridge.start();
        Thread.currentThread().join();
    }
}
