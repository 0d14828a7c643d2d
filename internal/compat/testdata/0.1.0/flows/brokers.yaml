import: [shared/library.yaml]
flows:
  amqp:
    nodes:
      - source:
          connection: rabbit
          queue: orders
          amqp:
            queue_type: quorum
            queue_arguments: {x-max-length: 1000}
            bindings: [{exchange: shop, exchange_type: headers, key: "", arguments: {x-match: all, region: emea}}]
      - source: {connection: rabbit, topic: "orders.#", durable: audit, shared: true}
      - use: copy-vendor
      - sink: {connection: rabbit, amqp: {exchange: out, exchange_type: topic, routing_key: "orders.{{ properties.region }}"}}
  amqp10:
    delivery: exactly-once
    in_flight: {messages: 500, bytes: 8MiB}
    nodes:
      - source: {connection: artemis, topic: prices, durable: desk, selector: "region = 'emea'", unique_id: headers.message_id, amqp10: {client_id: billing}}
      - sink: {connection: artemis, queue: prices.emea, declare: false}
  stomp:
    delivery: exactly-once
    nodes:
      - source:
          connection: activemq
          topic: PRICES
          durable: desk
          unique_id: body.id
          stomp: {client_id: billing, accept_empty: true, inline_maps: true, drop_group_id: true, headers: {activemq.exclusive: "true"}}
      - sink: {connection: activemq, queue: "PRICES.{{ body.desk }}"}
  jms:
    delivery: at-least-once
    order: strict
    nodes:
      - source: {connection: weblogic, topic: jms/Prices, durable: desk, jms: {client_id: billing, unreadable_queue: jms/Unreadable}}
      - sink: {connection: openwire, queue: PRICES}
  kafka:
    use: bridge
    with:
      from: {connection: events, topic: orders, kafka: {group: billing}}
      to: {connection: cloud, topic: orders-copy, kafka: {keep_timestamp: true}}
  mqtt:
    delivery: at-most-once
    nodes:
      - source: {connection: devices, topic: sensors/+/reading, durable: readings, mqtt: {client_id: bridge-in}}
      - request: {connection: devices, topic: calibrate, into: body.offset}
      - sink: {connection: devices, topic: "last/{{ body.device }}", mqtt: {client_id: bridge-out, retain: true}}
  nats:
    nodes:
      - source: {connection: bus, topic: "orders.>", durable: audit, nats: {consumer: billing, ack_wait: 30s}}
      - sink: {connection: bus, queue: "audit.{{ properties.region }}"}
  local:
    nodes:
      - source: {connection: exchange, topic: trades, durable: book, shared: true}
      - sink: {connection: local, queue: trades}
  stomp-to-rabbit:
    nodes:
      - source: {connection: local, queue: trades}
      - sink: {connection: rabbit-stomp, queue: trades}
