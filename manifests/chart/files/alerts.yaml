# A plain Prometheus rule file. The chart's PrometheusRule holds the same rules.
# The comment above an alert is its entry in docs/reference/metrics.md: run `make generate`.
groups:
  - name: daemonguard
    rules:
      # No replica has been scraped for 5 minutes.
      - alert: DaemonguardDown
        expr: absent(daemonguard_policy_load_success)
        for: 5m
        labels:
          severity: critical
          # An AlertmanagerConfig routes only alerts of its own namespace. An alert whose series
          # have none gets the one that is named here, which the chart sets to the release's.
          namespace: &namespace '{{ or $labels.namespace "daemonguard" }}'
        annotations:
          summary: No daemonguard replica is being scraped. Run `daemonguard doctor`.

      # The registration has been gone for 5 minutes.
      - alert: DaemonguardNotRegistered
        expr: min by (namespace) (daemonguard_registered) == 0
        for: 5m
        labels: {severity: critical, namespace: *namespace}
        annotations:
          summary: The API server no longer sends DaemonSets to daemonguard. Install it again.

      # A failed call admitted a change or deletion. Needs the API server's metrics.
      - alert: DaemonguardAdmittedWithoutReview
        # Only the API server knows of calls that never arrive. increase() misses a count that was
        # there at its first scrape. Such a count is recent if the target was scraped without it
        # 15 minutes ago, or if its process is younger than that. Otherwise its age is unknown.
        expr: |
          count(
            increase(apiserver_admission_webhook_fail_open_count{name=~"(validate|lifecycle).daemonguard.svc"}[15m]) > 0
            or (
              apiserver_admission_webhook_fail_open_count{name=~"(validate|lifecycle).daemonguard.svc"}
              unless apiserver_admission_webhook_fail_open_count{name=~"(validate|lifecycle).daemonguard.svc"} offset 15m
            ) and on (job, instance) (up offset 15m == 1)
            or apiserver_admission_webhook_fail_open_count{name=~"(validate|lifecycle).daemonguard.svc"} > 0
              and on (job, instance) (time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: >-
            The API server could not reach daemonguard and admitted DaemonSets unseen.
            Run `daemonguard doctor`, then `daemonguard audit`.

      # A failed call refused a change. Needs the API server's metrics.
      - alert: DaemonguardRefusedWithoutReview
        expr: |
          count(
            increase(apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error"}[15m]) > 0
            or (
              apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error"}
              unless apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error"} offset 15m
            ) and on (job, instance) (up offset 15m == 1)
            or apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error"} > 0
              and on (job, instance) (time() - process_start_time_seconds < 900)
          )
        labels: {severity: critical, namespace: *namespace}
        annotations:
          summary: >-
            The API server could not reach daemonguard and refused changes to DaemonSets.
            Run `daemonguard doctor`.

      # A review could not check every rule.
      - alert: DaemonguardUncheckedReviews
        # A new replica may count one before its first scrape.
        expr: |
          count by (namespace) (
            increase(daemonguard_unchecked_reviews_total[15m]) > 0
            or daemonguard_unchecked_reviews_total > 0
              and on (job, instance) (time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: Some rules could not be checked in a review. The log says why.

      # Log lines were dropped.
      - alert: DaemonguardLogLinesDropped
        expr: |
          count by (namespace) (
            increase(daemonguard_log_lines_dropped_total[15m]) > 0
            or daemonguard_log_lines_dropped_total > 0
              and on (job, instance) (time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: A replica dropped log lines. Look at the container runtime and disk of its node.

      # The 99th percentile is over 1 s for 15 minutes.
      - alert: DaemonguardSlowReviews
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(daemonguard_review_duration_seconds_bucket[15m]))) > 1
        for: 15m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: Reviews take over a second, and may time out. Look for CPU starvation.

      # A replica's data is 10 minutes old.
      - alert: DaemonguardCacheStale
        expr: daemonguard_cache_age_seconds > 600
        for: 1m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: "{{ $labels.instance }} has had no word of {{ $labels.kind }} for ten minutes."

      # A kind has been unreadable for 5 minutes.
      - alert: DaemonguardCacheUnreadable
        expr: daemonguard_cache_readable == 0
        for: 5m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.kind }}. Run `daemonguard doctor`."

      # An object cannot be parsed.
      - alert: DaemonguardObjectsLeftOut
        expr: max by (namespace, kind) (daemonguard_cache_unparsable_objects) > 0
        for: 15m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: "Reviews leave out {{ $value }} {{ $labels.kind }} that cannot be parsed. The log names them."

      # The policy is bad, so no new replica can start.
      - alert: DaemonguardPolicyRejected
        expr: daemonguard_policy_load_success == 0
        for: 2m
        labels: {severity: critical, namespace: *namespace}
        annotations:
          summary: >-
            {{ $labels.instance }} refused the new policy and keeps the last good one.
            It will not start again until the policy is fixed.

      # The new certificate is bad.
      - alert: DaemonguardCertificateRejected
        expr: daemonguard_certificate_load_success == 0
        for: 5m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: "{{ $labels.instance }} refused a new certificate. The log says why."

      # Under 14 days are left.
      - alert: DaemonguardCertificateExpiring
        expr: daemonguard_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        for: 15m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days."

      # A client has kept being denied for over 30 minutes.
      - alert: DaemonSetDeniedRepeatedly
        # One denial holds this true for 30 minutes, and so does an old count that Prometheus sees
        # for the first time. Only a series of denials outlasts `for`.
        expr: |
          count by (namespace, exported_namespace, daemonset, rule) (
            increase(daemonguard_denials_total[30m]) > 0
            or (daemonguard_denials_total unless last_over_time(daemonguard_denials_total[1h] offset 30m))
          )
        for: 1h
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: >-
            Changes to {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            keep being denied by the rule {{ $labels.rule }}. The log says who sends them, and why.

      # Break-glass, or another exemption for a requester, was used.
      - alert: DaemonSetDenialWaived
        # The series appears with its first count, which increase() misses.
        expr: |
          count by (namespace, rule, exemption) (
            increase(daemonguard_waived_denials_total{by="requester"}[15m]) > 0
            or (
              daemonguard_waived_denials_total{by="requester"}
              unless daemonguard_waived_denials_total{by="requester"} offset 15m
            ) and on (job, instance) (up offset 15m == 1)
            or daemonguard_waived_denials_total{by="requester"}
              and on (job, instance) (time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: >-
            The exemption at {{ $labels.exemption }} waived a denial by the rule {{ $labels.rule }}.
            The log says who made which change.

      # A `running` rule has been unmet for 5 minutes.
      - alert: DaemonSetNotRunning
        expr: |
          max by (namespace, exported_namespace, daemonset, rule) (daemonguard_daemonset_findings{action=~"deny|warn"})
            and on (rule) (daemonguard_rule_running{outcome="unmet"} == 1)
        for: 5m
        labels: {severity: critical, namespace: *namespace}
        annotations:
          summary: >-
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            is absent, or not Ready on the nodes of the rule {{ $labels.rule }}. Run `daemonguard audit --pods`.

      # A `running` rule has been unchecked for an hour.
      - alert: DaemonguardRunningUnchecked
        # A rule that swings between unmet and unchecked escapes the alert above, but not this one.
        expr: |
          max by (namespace, rule) (daemonguard_rule_running{outcome="met"}) == 0
            and on (rule) (max_over_time(daemonguard_rule_running{outcome="unchecked"}[5m]) == 1)
        for: 1h
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: The rule {{ $labels.rule }} cannot be checked without the pods. Run `daemonguard audit --pods`.

      # Policy reports have failed for 30 minutes.
      - alert: DaemonguardReportsFailing
        expr: max by (namespace) (daemonguard_policy_reports_success) == 0
        for: 30m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: The policy reports are missing or out of date. The log says why.

      # A stored DaemonSet has broken a denying rule for 30 minutes.
      - alert: DaemonSetBreaksPolicy
        # Every replica audits, hence max. Scraped without honor_labels, the DaemonSet's namespace
        # arrives as exported_namespace.
        expr: max by (namespace, exported_namespace, daemonset, rule) (daemonguard_daemonset_findings{action="deny"}) > 0
        for: 30m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: >-
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            breaks the rule {{ $labels.rule }}. Run `daemonguard audit`.

      # Pods have been blocked for 30 minutes.
      - alert: DaemonSetBlockedOnNodes
        expr: max by (namespace, exported_namespace, daemonset) (daemonguard_daemonset_blocked_nodes) > 0
        for: 30m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: >-
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.daemonset }}
            cannot run on {{ $value }} of its nodes. Run `daemonguard explain`.

      # No replica has had an audit for 15 minutes.
      - alert: DaemonguardAuditFailing
        # Without an audit the series of those alerts vanish, and they would resolve.
        expr: max by (namespace) (daemonguard_audit_success) == 0
        for: 15m
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: No replica has a current audit. The log says why.

      # A DaemonSet that the policy names has been gone for an hour.
      - alert: GuardedDaemonSetMissing
        # Only a rise counts: a policy may well name an agent that this cluster never had.
        expr: |
          max by (namespace) (daemonguard_policy_observations{code="unmatched-name"})
            > min by (namespace) (min_over_time(daemonguard_policy_observations{code="unmatched-name"}[1d]))
        for: 1h
        labels: {severity: warning, namespace: *namespace}
        annotations:
          summary: The policy names a DaemonSet that is not there. Run `daemonguard audit`.
