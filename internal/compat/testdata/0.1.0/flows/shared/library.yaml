connections:
  rabbit:
    url: [amqps://mq1.example.com/shop, "amqps://mq2.example.com:5671/shop"]
    username: bridge
    password: ${file:password.txt}
    heartbeat: 30s
    tls: {ca: ca.pem, cert: client.pem, key: client.key, server_name: mq.example.com}
    amqp: {topic_exchange: events}
  artemis: {url: "amqp10://mq.example.com", amqp10: {duplicate_cache: 10000}}
  activemq: {url: "stomp://mq.example.com", password: "${MQ_PASSWORD}", stomp: {dialect: activemq, text_encoding: java}}
  events: {url: "kafkas://kafka.example.com", username: bridge, password: "${KAFKA_PASSWORD}", kafka: {sasl: scram-sha-512}}
  cloud: {url: "kafkas://cloud.example.com", username: client, password: "${CLIENT_SECRET}", kafka: {oauth: {url: "https://login.example.com/token", scope: kafka, extensions: {logicalCluster: lkc-1}}}}
  rabbit-stomp: {url: "stomp://mq1.example.com/shop", stomp: {dialect: rabbitmq, trust_receipts: true}}
  devices: mqtt://mqtt.example.com
  bus: {url: "nats://nats.example.com", nats: {credentials: "${file:user.creds}"}}
  exchange: local://exchange
  weblogic:
    username: bridge
    password: ${WLS_PASSWORD}
    jms:
      jars: [/opt/weblogic/wlthint3client.jar]
      api: javax
      jndi:
        context_factory: weblogic.jndi.WLInitialContextFactory
        url: t3://wls.example.com:7001
        connection_factory: jms/BridgeFactory
        destinations: name
        properties: {weblogic.jndi.replicateBindings: "false"}
      java: {home: /opt/jdk, options: [-Xmx512m], properties: {javax.net.ssl.trustStore: /etc/trust.jks}}
  openwire:
    jms:
      jars: /opt/activemq/client
      factory: {class: org.apache.activemq.ActiveMQConnectionFactory, properties: {brokerURL: "tcp://mq.example.com:61616"}}
vars:
  desks: {emea: LDN, amer: "${AMER_DESK:-NYC}"}
templates:
  at-least:
    description: Keeps large orders, and says where they came from.
    params:
      qty: {type: integer, default: 1}
      when: {type: string}
    nodes:
      - filter: body.qty >= params.qty
      - filter: "{{ params.when }}"
      - use: stamp
        with: {origin: shop}
