# A plain Prometheus rule file. The chart's PrometheusRule holds the same text.
groups:
  - name: daemonguard
    rules:
      - alert: DaemonguardDown
        expr: absent(daemonguard_policy_load_success)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No daemonguard replica is being scraped. Run `daemonguard doctor`.

      # Only the API server knows of calls that never arrive. It creates each counter at its first
      # failure, which increase() would miss.
      - alert: DaemonguardAdmittedWithoutReview
        expr: |
          sum(
            increase(apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc"}[15m]) > 0
            or (
              apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc"}
              unless last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            The API server could not reach daemonguard and admitted DaemonSets unseen.
            Run `daemonguard doctor`, then `daemonguard audit`.

      - alert: DaemonguardUncheckedReviews
        expr: sum(increase(daemonguard_unchecked_reviews_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some rules could not be checked in a review. The log says why.

      - alert: DaemonguardSlowReviews
        expr: histogram_quantile(0.99, sum by (le) (rate(daemonguard_review_duration_seconds_bucket[15m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reviews take over a second, and may run into the API server's timeout.

      - alert: DaemonguardCacheStale
        expr: daemonguard_cache_age_seconds > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no word of {{ $labels.kind }} for ten minutes."

      - alert: DaemonguardCacheUnreadable
        expr: daemonguard_cache_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.kind }}. Run `daemonguard doctor`."

      - alert: DaemonguardObjectsLeftOut
        expr: max by (kind) (daemonguard_cache_unparsable_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Reviews leave out {{ $value }} {{ $labels.kind }} that cannot be parsed."

      - alert: DaemonguardPolicyRejected
        expr: daemonguard_policy_load_success == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} refused the new policy and keeps the last good one.
            It will not start again until the policy is fixed.

      - alert: DaemonguardCertificateRejected
        expr: daemonguard_certificate_load_success == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a new certificate. The log says why."

      - alert: DaemonguardCertificateExpiring
        expr: daemonguard_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days."

      # Every replica audits, hence max. Scraped without honor_labels, the DaemonSet's namespace
      # arrives as exported_namespace.
      - alert: DaemonSetBreaksPolicy
        expr: max by (namespace, exported_namespace, daemonset, rule) (daemonguard_daemonset_findings{action="deny"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            breaks the rule {{ $labels.rule }}. Run `daemonguard audit`.

      - alert: DaemonSetBlockedOnNodes
        expr: max by (namespace, exported_namespace, daemonset) (daemonguard_daemonset_blocked_nodes) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            cannot run on {{ $value }} of its nodes. Run `daemonguard explain`.

      # Without an audit the series of the two alerts above vanish, and they would resolve.
      - alert: DaemonguardAuditFailing
        expr: max(daemonguard_audit_success) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No replica has a current audit. The log says why.

      # Only a rise counts: a policy may well name an agent that this cluster never had.
      - alert: GuardedDaemonSetMissing
        expr: |
          max(daemonguard_policy_observations{code="unmatched-name"})
            > min(min_over_time(daemonguard_policy_observations{code="unmatched-name"}[1d]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The policy names a DaemonSet that is not there. Run `daemonguard audit`.
