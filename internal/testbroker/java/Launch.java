import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.Reader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.Map;
import java.util.Properties;

/** What the broker launchers share: the settings that Go passes, and the files in the working folder. */
final class Launch {
    static final String PASSWORD = System.getProperty("test.password");
    static final Map<String, String> USERS = Map.of(
            System.getProperty("test.user"), PASSWORD,
            System.getProperty("test.otherUser"), System.getProperty("test.otherPassword"));
    static final boolean NEED_CLIENT_CERT = Boolean.getBoolean("test.needClientCert");

    private Launch() {}

    /** The protocol's port, or null if it is not served. Its TLS port is the next. */
    static Integer port(String protocol) {
        return Integer.getInteger("test.port." + protocol);
    }

    static Properties extraConfig() throws Exception {
        Properties config = new Properties();
        try (Reader in = Files.newBufferedReader(Path.of("broker.properties"))) {
            config.load(in);
        }
        return config;
    }

    /** Copies the PEM files into key stores, and makes the server's the default of this JVM. */
    static void useCertificates() throws Exception {
        KeyStore trust = emptyStore();
        trust.setCertificateEntry("ca", certificate("ca"));
        save(trust, "trust");
        for (String name : new String[] {"server", "client"}) {
            KeyStore keys = emptyStore();
            keys.setKeyEntry(name, key(name), PASSWORD.toCharArray(), new Certificate[] {certificate(name)});
            save(keys, name);
        }
        System.setProperty("javax.net.ssl.keyStore", "server.jks");
        System.setProperty("javax.net.ssl.keyStorePassword", PASSWORD);
        System.setProperty("javax.net.ssl.trustStore", "trust.jks");
        System.setProperty("javax.net.ssl.trustStorePassword", PASSWORD);
    }

    /** How many messages a queue holds, and how many of those a consumer has yet to acknowledge. */
    record Counts(long held, long unacked) {}

    interface Queues {
        Counts count(String name) throws Exception;
    }

    /** Tells Go that clients may connect, then answers each connection that names a queue with its counts. */
    static void serve(Queues queues) throws Exception {
        try (ServerSocket server = new ServerSocket(port("counts"), 0, InetAddress.getLoopbackAddress())) {
            System.out.println("test broker is ready");
            while (true) {
                try (Socket asker = server.accept()) {
                    Counts counts = queues.count(new BufferedReader(new InputStreamReader(asker.getInputStream(), UTF_8)).readLine());
                    asker.getOutputStream().write((counts.held() - counts.unacked() + " " + counts.unacked()).getBytes(UTF_8));
                } catch (Exception e) {
                    e.printStackTrace();
                }
            }
        }
    }

    private static KeyStore emptyStore() throws Exception {
        KeyStore store = KeyStore.getInstance("JKS"); // PKCS12 spends a second on stretching the password
        store.load(null, null);
        return store;
    }

    private static void save(KeyStore store, String name) throws Exception {
        try (OutputStream out = Files.newOutputStream(Path.of(name + ".jks"))) {
            store.store(out, PASSWORD.toCharArray());
        }
    }

    private static Certificate certificate(String name) throws Exception {
        try (InputStream in = Files.newInputStream(Path.of(name + ".pem"))) {
            return CertificateFactory.getInstance("X.509").generateCertificate(in);
        }
    }

    private static PrivateKey key(String name) throws Exception {
        String base64 = Files.readString(Path.of(name + ".key")).replaceAll("-----.*-----", "");
        return KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(base64)));
    }
}
