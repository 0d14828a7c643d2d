import javax.jms.Message;

/** IBM MQ's client, which keeps an object body's bytes two wrappers down. */
final class IbmMq extends Provider {
    @Override
    boolean hasBinaryIDs() {
        return true;
    }

    @Override
    byte[] objectBytes(Message message) throws Exception {
        return (byte[]) Reflection.call(innermost(message), "getSerializedObject");
    }

    @Override
    void setObjectBytes(Message message, byte[] bytes) throws Exception {
        Reflection.call(innermost(message), "setSerializedObject", (Object) bytes);
    }

    private static Object innermost(Message message) throws Exception {
        Object delegate = Reflection.call(message, "getDelegate");
        return Reflection.field(delegate, "providerObjectMessage").get(delegate);
    }
}
