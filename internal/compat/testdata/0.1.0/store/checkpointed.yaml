# This flow left checkpoint.bin on its state queue.
connections:
  activemq: ${ACTIVEMQ_URL}
delivery: exactly-once
nodes:
  - source: {connection: local, queue: checkpointed, unique_id: text}
  - sink: {connection: activemq, queue: CHECKPOINTED}
