x-csv: &csv {separator: ";", columns: [id, qty]}
flows:
  stdio:
    nodes:
      - source: {stdin: {<<: *csv, encoding: windows-1252, header_line: 2}, format: csv}
      - sink: {stdout: *csv, format: csv}
  file:
    nodes:
      - source: {file: {path: in/orders.jsonl, follow: true}, format: envelope}
      - sink: {file: {path: "out/{{ headers.message_id }}.bin", overwrite: true}, format: whole}
  folder:
    nodes:
      - source: {folder: {path: inbox, match: "*.csv", done: sent, failed: rejected, settle: 5s}, format: csv}
      - sink: {file: out/orders.jsonl, format: lines}
  http:
    nodes:
      - source:
          http:
            listen: 0.0.0.0:8443
            path: /quotes/*
            methods: [POST, PUT]
            token: ${WEBHOOK_TOKEN}
            token_header: X-Token
            keep_headers: [Cookie]
            max_body: 1MB
            timeout: 10s
            tls: {cert: server.pem, key: server.key, ca: ca.pem}
      - request:
          http: {url: "https://crm.example.com/customers/{{ body.id }}", method: GET, token: "${CRM_TOKEN}", accept_status: [404], max_response: 64KB}
          into: body.customer
          concurrency: 4
      - sink: reply
  generate:
    nodes:
      - source: {generate: {count: 10, every: 1s, body: {id: properties.sequence}, properties: {region: '"emea"'}}}
        to: [post, forget]
      - id: post
        sink:
          http: {url: "https://api.example.com/orders", method: PUT, username: bridge, password: "${API_PASSWORD}", headers: {X-Id: "{{ body.id }}"}, timeout: 1m}
          concurrency: 8
          order_key: body.id
      - {id: forget, sink: discard}
