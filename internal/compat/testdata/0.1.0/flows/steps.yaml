name: orders
description: Every kind of step.
import: shared/library.yaml
on_error: {retry: [1s, 1h30m], then: {to: explain}}
nodes:
  - source: {connection: local, queue: orders, schema: order.schema.json}
  - validate: order.schema.json
  - dedupe: {key: body.id, window: 7d}
  - split: body.lines
  - use: at-least
    with: {qty: 2, when: properties.region in vars.desks}
  - throttle: {rate: 100/s, burst: 10}
  - request: {connection: rabbit, queue: prices, reply_queue: answers, timeout: 5s, in_flight: 10, into: body.price}
  - map:
      headers: {priority: "body.qty > 1000 ? 9 : 4"}
      properties: {desk: "vars.desks[properties.region]", qty: int32(body.qty)}
      vendor: {AMQ_SCHEDULED_DELAY: 5000}
      body: {total: decimal(body.price) * body.qty}
      remove: [body.card, properties.debug_*]
  - log: {message: "a line worth {{ body.total }}", level: debug}
    on_error: drop
  - route:
      - {when: body.total >= 10000, to: [review, audit]}
      - {to: execute}
  - id: review
    map: {as: xml, root: line}
  - sink: {connection: activemq, queue: REVIEW}
  - id: audit
    sink: {file: audit.jsonl, format: envelope}
    on_error: pause
  - id: execute
    sink: {connection: activemq, queue: "ORDERS.{{ properties.desk }}"}
  - id: explain
    map:
      properties: {failed_at: error.node}
  - id: errors
    sink: {connection: local, queue: errors}
