# These flows wrote store.db. Each stopped with work left, which it can finish once MENDED is set.
# A file's position is kept under its absolute path, and /proc/self/cwd is the same in every run.
vars:
  mended: ${MENDED:-no}
flows:
  failing:
    nodes:
      - source: {connection: local, queue: failing}
        to: [before, check]
      - {id: before, sink: {connection: local, queue: failing.before}}
      - {id: check, route: [{when: vars.mended == "yes", to: after}]}
      - {id: after, sink: {connection: local, queue: failing.after}}
  stalled:
    nodes:
      - source: {connection: local, topic: stalled}
        to: [before, after]
      - {id: before, sink: {connection: local, queue: stalled.before}}
      - {id: after, sink: {file: /proc/self/cwd/blocked/stalled.jsonl, format: envelope}}
  subscriber:
    nodes:
      - source: {connection: local, topic: prices, durable: desk}
      - sink: {connection: local, queue: subscriber.after}
  deduped:
    nodes:
      - source: {connection: local, queue: deduped}
      - dedupe: {key: text, window: 1h}
      - sink: {connection: local, queue: deduped.after}
  once:
    delivery: exactly-once
    nodes:
      - source: {connection: local, queue: once, unique_id: text}
      - sink: {connection: local, queue: once.after}
  followed:
    nodes:
      - source: {file: {path: /proc/self/cwd/followed.txt, follow: true}}
      - sink: {connection: local, queue: followed.after}
  dropped:
    order: strict
    on_error: pause
    nodes:
      - source: {folder: {path: /proc/self/cwd/inbox, settle: 100ms}}
      - route: [{when: text == "one" or vars.mended == "yes", to: after}]
      - {id: after, sink: {connection: local, queue: dropped.after}}
