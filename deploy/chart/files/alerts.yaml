groups:
  - name: narthex
    rules:
      - alert: NarthexDiagnosis
        expr: max by (reason, kind, namespace, name) (narthex_diagnoses) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reason }} on {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}"
          description: Its Events and narthex's status page say how to mend it.
      - alert: NarthexManyErrors
        expr: |
          sum by (namespace, ingress) (rate(nginx_ingress_controller_requests{status=~"5.."}[5m]))
            / sum by (namespace, ingress) (rate(nginx_ingress_controller_requests[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to Ingress {{ $labels.namespace }}/{{ $labels.ingress }} fail"
      - alert: NarthexCertificateExpiresSoon
        expr: min by (namespace, secret_name, host) (nginx_ingress_controller_ssl_expire_time_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.host }}, in Secret {{ $labels.namespace }}/{{ $labels.secret_name }}, has under 14 days left"
      - alert: NarthexSettingsNotApplied
        expr: min by (controller_namespace) (nginx_ingress_controller_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: narthex cannot use its ConfigMap, or cannot open a port
          description: Running pods serve with their last settings. With an unusable ConfigMap, no new pod becomes ready.
      - alert: NarthexHasNoLeader
        expr: sum by (controller_namespace, name) (nginx_ingress_controller_leader_election_status) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the Lease {{ $labels.name }}, so new Ingresses get no address
          description: This is expected with --shadow.
