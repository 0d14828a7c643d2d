# yaml-language-server: $schema=../../schema/test.schema.json
cases:
  - name: an order crosses as it is
    input:
      - body: {id: 1}
    expect:
      - sink: sink
        destination: activemq queue ORDERS
        body: {id: 1}
