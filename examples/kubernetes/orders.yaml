# yaml-language-server: $schema=../../schema/flow.schema.json
# The flow that manifests/flowbridge.yaml mounts from a ConfigMap. Its passwords are files from
# a Secret, so a new password reloads the flow, as an edit does.
connections:
  rabbit:
    url: amqp://rabbitmq:5672/
    username: bridge
    password: ${file:/run/secrets/flowbridge/rabbit}
  activemq:
    url: stomp://activemq:61613
    username: bridge
    password: ${file:/run/secrets/flowbridge/activemq}
nodes:
  - source: {connection: rabbit, queue: orders}
  - sink: {connection: activemq, queue: ORDERS}
