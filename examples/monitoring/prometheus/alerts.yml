groups:
  - name: flowbridge
    rules:
      - alert: FlowbridgeDown
        expr: up{job="flowbridge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: FlowbridgeStoreDown
        expr: flowbridge_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} does not answer"
      - alert: FlowbridgeOutage
        expr: flowbridge_flow_state{state="waiting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} is waiting out an outage"
          description: "`flowbridge status` says why."
      - alert: FlowbridgeLeftPaused
        expr: flowbridge_flow_state{state="paused"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} is paused"
          description: "An operator, a failed message or a full store paused it. `flowbridge status` says which."
      - alert: FlowbridgeNewDeadLetters
        expr: increase(flowbridge_dead_lettered_total[15m]) > 0 and flowbridge_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} has new dead letters"
          description: "See `flowbridge dead list`."
      - alert: FlowbridgeSaveRejected
        expr: flowbridge_flow_file_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The flow files of {{ $labels.instance }} have problems"
          description: "The older version runs on, but a restart would fail. See `flowbridge validate`."
      - alert: FlowbridgeReconnecting
        expr: increase(flowbridge_reconnects_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.flow }}/{{ $labels.node }} keeps losing its connection"
      - alert: FlowbridgeNotice
        expr: increase(flowbridge_notices_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.flow }}/{{ $labels.node }} has a warning, as of messages that its broker dropped"
          description: "See `flowbridge status`."
      - alert: FlowbridgeSlow
        expr: histogram_quantile(0.99, sum by (flow, le) (rate(flowbridge_message_duration_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the messages of flow {{ $labels.flow }} take more than 10 s"
