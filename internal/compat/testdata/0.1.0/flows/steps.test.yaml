now: 2030-01-15T09:30:00Z
cases:
  - name: lines are priced and routed, and a repeat is dropped
    input:
      - &order
        headers: {message_id: m}
        properties: {region: emea, debug_trace: x}
        body: {id: 1, lines: [{qty: 1}, {qty: 3, card: "4111"}, {qty: 200000}]}
      - *order
    stubs:
      request: {body: "0.25"}
    expect:
      - dropped: at-least/filter
      - sink: execute
        destination: activemq queue ORDERS.LDN
        headers: {message_id: m-2, priority: 4}
        properties: {region: emea, origin: shop, bridged_at: {$time: "2030-01-15T09:30:00Z"}, desk: LDN, qty: {$int32: 3}}
        target_vendor: {AMQ_SCHEDULED_DELAY: 5000}
        body: {qty: 3, price: 0.25, total: 0.75}
      - sink: sink
        headers: {message_id: m-3, priority: 9, content_type: application/xml}
        body: <line><qty>200000</qty><price>0.25</price><total>50000.00</total></line>
      - sink: audit
      - dropped: dedupe
  - name: a failure takes the error path
    input: {body: {id: 2}}
    expect:
      - sink: errors
        properties: {failed_at: validate}
        body: {id: 2}
