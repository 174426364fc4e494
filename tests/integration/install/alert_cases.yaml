# Cases for `promtool test rules`. A case without exp_alerts expects silence.
rule_files: [../../../manifests/chart/files/alerts.yaml]
tests:
  - name: the last replica goes
    interval: 1m
    input_series:
      - series: daemonguard_policy_load_success{instance="a"}
        values: 1 stale
      - series: daemonguard_policy_load_success{instance="b"}
        values: 1x10 stale
    alert_rule_test:
      - {alertname: DaemonguardDown, eval_time: 10m}
      - alertname: DaemonguardDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: daemonguard}
            exp_annotations:
              summary: No daemonguard replica is being scraped. Run `daemonguard doctor`.

  - name: the registration is deleted, in another namespace
    interval: 1m
    input_series:
      - series: daemonguard_registered{instance="a", namespace="platform"}
        values: 1x10 0 1x10 0x10
      - series: daemonguard_registered{instance="b", namespace="platform"}
        values: 1x10 stale
    alert_rule_test:
      - {alertname: DaemonguardNotRegistered, eval_time: 12m}
      - {alertname: DaemonguardNotRegistered, eval_time: 24m}
      - alertname: DaemonguardNotRegistered
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: platform}
            exp_annotations:
              summary: >-
                The API server no longer sends DaemonSets to daemonguard. Install it again.

  - name: the very first failed call
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: _x30 1x50
      - series: apiserver_admission_webhook_fail_open_count{name="another.example.com", job="apiserver", instance="a"}
        values: 0+1x80
      - series: up{job="apiserver", instance="a"}
        values: 1x80
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 25m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 50m}
      - alertname: DaemonguardAdmittedWithoutReview
        eval_time: 32m
        exp_alerts: &admitted
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: >-
                The API server could not reach daemonguard and admitted DaemonSets unseen.
                Run `daemonguard doctor`, then `daemonguard audit`.

  - name: a later failed call
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: 1x40 2x40
      - series: up{job="apiserver", instance="a"}
        values: 1x80
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 35m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 70m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 45m, exp_alerts: *admitted}

  - name: an old count, and a Prometheus with no history
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: _x30 7x50
      - series: apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error", job="apiserver", instance="a", namespace="default"}
        values: _x30 7x50
      - series: up{job="apiserver", instance="a"}
        values: _x30 1x50
      - series: process_start_time_seconds{job="apiserver", instance="a"}
        values: _x30 0x50
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 30m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 35m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 45m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 50m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 30m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 45m}

  - name: an old count, after scrapes have failed for a long time
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: 7x10 stale _x90 7x30
      - series: up{job="apiserver", instance="a"}
        values: 1x10 0x90 1x30
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 103m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 110m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 120m}

  - name: a failed call before a new API server's first scrape
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: _x30 1x50
      - series: up{job="apiserver", instance="a"}
        values: _x30 1x50
      - series: process_start_time_seconds{job="apiserver", instance="a"}
        values: _x30 1770x50
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 50m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 32m, exp_alerts: *admitted}

  - name: the same count again after a restart
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="validate.daemonguard.svc", job="apiserver", instance="a"}
        values: 1x20 stale _x28 1x30
      - series: up{job="apiserver", instance="a"}
        values: 1x20 0 1x60
      - series: process_start_time_seconds{job="apiserver", instance="a"}
        values: -9000x20 stale 1300x60
    alert_rule_test:
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 45m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 70m}
      - {alertname: DaemonguardAdmittedWithoutReview, eval_time: 52m, exp_alerts: *admitted}

  - name: denials, and then the first failed call under Fail
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="no_error", job="apiserver", instance="a", namespace="default"}
        values: 0+1x80
      - series: apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error", job="apiserver", instance="a", namespace="default"}
        values: _x30 1x50
      - series: up{job="apiserver", instance="a"}
        values: 1x80
    alert_rule_test:
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 25m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 50m}
      - alertname: DaemonguardRefusedWithoutReview
        eval_time: 32m
        exp_alerts: &refused
          - exp_labels: {severity: critical, namespace: daemonguard}
            exp_annotations:
              summary: >-
                The API server could not reach daemonguard and refused changes to DaemonSets.
                Run `daemonguard doctor`.

  - name: a later failed call under Fail
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error", job="apiserver", instance="a", namespace="default"}
        values: 1x40 2x40
    alert_rule_test:
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 35m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 70m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 45m, exp_alerts: *refused}

  - name: a failed call under Fail before a new API server's first scrape
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_rejection_count{name="validate.daemonguard.svc", error_type="calling_webhook_error", job="apiserver", instance="a", namespace="default"}
        values: _x30 1x50
      - series: process_start_time_seconds{job="apiserver", instance="a"}
        values: _x30 1770x50
    alert_rule_test:
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 50m}
      - {alertname: DaemonguardRefusedWithoutReview, eval_time: 32m, exp_alerts: *refused}

  - name: an unchecked review before a new replica's first scrape, and an old count
    interval: 1m
    input_series:
      - series: daemonguard_unchecked_reviews_total{instance="new"}
        values: _x40 1x40
      - series: process_start_time_seconds{instance="new"}
        values: _x40 2370x40
      - series: daemonguard_unchecked_reviews_total{instance="old"}
        values: _x20 5x60
      - series: process_start_time_seconds{instance="old"}
        values: _x20 0x60
    alert_rule_test:
      - {alertname: DaemonguardUncheckedReviews, eval_time: 22m}
      - {alertname: DaemonguardUncheckedReviews, eval_time: 60m}
      - alertname: DaemonguardUncheckedReviews
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: >-
                Some rules could not be checked in a review. The log says why.

  - name: dropped log lines before a new replica's first scrape, and an old count
    interval: 1m
    input_series:
      - series: daemonguard_log_lines_dropped_total{instance="new"}
        values: _x40 1x40
      - series: process_start_time_seconds{instance="new"}
        values: _x40 2370x40
      - series: daemonguard_log_lines_dropped_total{instance="old"}
        values: _x20 5x60
      - series: process_start_time_seconds{instance="old"}
        values: _x20 0x60
    alert_rule_test:
      - {alertname: DaemonguardLogLinesDropped, eval_time: 22m}
      - {alertname: DaemonguardLogLinesDropped, eval_time: 60m}
      - alertname: DaemonguardLogLinesDropped
        eval_time: 42m
        exp_alerts: &dropped
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: >-
                A replica dropped log lines. Look at the container runtime and disk of its node.

  - name: the log stalls
    interval: 1m
    input_series:
      - series: daemonguard_log_lines_dropped_total
        values: 0x10 40x40
    alert_rule_test:
      - {alertname: DaemonguardLogLinesDropped, eval_time: 9m}
      - {alertname: DaemonguardLogLinesDropped, eval_time: 40m}
      - {alertname: DaemonguardLogLinesDropped, eval_time: 12m, exp_alerts: *dropped}

  - name: an operator retries every 17 minutes, through two replicas
    interval: 1m
    input_series:
      - series: daemonguard_denials_total{instance="a", namespace="logs", daemonset="shipper", rule="everywhere"}
        values: _x10 1x33 2x33 3x90
      - series: daemonguard_denials_total{instance="b", namespace="logs", daemonset="shipper", rule="everywhere"}
        values: _x27 1x33 2x110
    alert_rule_test:
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 60m}
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 115m}
      - alertname: DaemonSetDeniedRepeatedly
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: logs, daemonset: shipper, rule: everywhere}
            exp_annotations:
              summary: >-
                Changes to logs/shipper keep being denied by the rule everywhere.
                The log says who sends them, and why.

  - name: someone tries for ten minutes, beside an old count
    interval: 1m
    input_series:
      - series: daemonguard_denials_total{instance="a", namespace="logs", daemonset="shipper", rule="everywhere"}
        values: _x10 1+2x10 21x100
      - series: daemonguard_denials_total{instance="a", namespace="logs", daemonset="old", rule="everywhere"}
        values: 90x120
    alert_rule_test:
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 15m}
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 45m}
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 61m}
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 71m}
      - {alertname: DaemonSetDeniedRepeatedly, eval_time: 100m}

  - name: the glass is broken once, beside a standing exemption and an old count
    interval: 1m
    input_series:
      - series: up{job="guard", instance="a"}
        values: 1x90
      - series: daemonguard_waived_denials_total{job="guard", instance="a", rule="drops", exemption="policy.yaml:9", by="requester"}
        values: _x20 1x70
      - series: daemonguard_waived_denials_total{job="guard", instance="a", rule="drops", exemption="policy.yaml:5", by="scope"}
        values: _x20 1+1x70
      - series: daemonguard_waived_denials_total{job="guard", instance="a", rule="old", exemption="policy.yaml:9", by="requester"}
        values: 3x90
    alert_rule_test:
      - {alertname: DaemonSetDenialWaived, eval_time: 5m}
      - {alertname: DaemonSetDenialWaived, eval_time: 50m}
      - alertname: DaemonSetDenialWaived
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, rule: drops, exemption: "policy.yaml:9"}
            exp_annotations:
              summary: >-
                The exemption at policy.yaml:9 waived a denial by the rule drops.
                The log says who made which change.

  - name: an unchecked review
    interval: 1m
    input_series:
      - series: daemonguard_unchecked_reviews_total
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: DaemonguardUncheckedReviews, eval_time: 9m}
      - {alertname: DaemonguardUncheckedReviews, eval_time: 40m}
      - alertname: DaemonguardUncheckedReviews
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: Some rules could not be checked in a review. The log says why.

  - name: reviews turn slow
    interval: 1m
    input_series:
      - series: daemonguard_review_duration_seconds_bucket{le="1.0"}
        values: 0+10x20 200x40
      - series: daemonguard_review_duration_seconds_bucket{le="2.0"}
        values: 0+10x60
      - series: daemonguard_review_duration_seconds_bucket{le="+Inf"}
        values: 0+10x60
    alert_rule_test:
      - {alertname: DaemonguardSlowReviews, eval_time: 20m}
      - alertname: DaemonguardSlowReviews
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: Reviews take over a second, and may time out. Look for CPU starvation.

  - name: the API server falls silent
    interval: 1m
    input_series:
      - series: daemonguard_cache_age_seconds{instance="a", kind="Node"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: DaemonguardCacheStale, eval_time: 9m}
      - alertname: DaemonguardCacheStale
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, instance: a, kind: Node}
            exp_annotations:
              summary: a has had no word of Node for ten minutes.

  - name: a permission is withdrawn
    interval: 1m
    input_series:
      - series: daemonguard_cache_readable{instance="a", kind="Node"}
        values: 0 1x9 0x10
    alert_rule_test:
      - {alertname: DaemonguardCacheUnreadable, eval_time: 10m}
      - alertname: DaemonguardCacheUnreadable
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, instance: a, kind: Node}
            exp_annotations:
              summary: a cannot read Node. Run `daemonguard doctor`.

  - name: an odd node joins
    interval: 1m
    input_series:
      - series: daemonguard_cache_unparsable_objects{instance="a", kind="Node"}
        values: 0x20 1x20
    alert_rule_test:
      - {alertname: DaemonguardObjectsLeftOut, eval_time: 20m}
      - alertname: DaemonguardObjectsLeftOut
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, kind: Node}
            exp_annotations:
              summary: Reviews leave out 1 Node that cannot be parsed. The log names them.

  - name: a bad policy
    interval: 1m
    input_series:
      - series: daemonguard_policy_load_success{instance="a"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: DaemonguardPolicyRejected, eval_time: 10m}
      - alertname: DaemonguardPolicyRejected
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: daemonguard, instance: a}
            exp_annotations:
              summary: >-
                a refused the new policy and keeps the last good one.
                It will not start again until the policy is fixed.

  - name: a bad certificate
    interval: 1m
    input_series:
      - series: daemonguard_certificate_load_success{instance="a"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: DaemonguardCertificateRejected, eval_time: 10m}
      - alertname: DaemonguardCertificateRejected
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, instance: a}
            exp_annotations:
              summary: a refused a new certificate. The log says why.

  - name: a certificate with 14 days and 20 minutes left
    interval: 1m
    input_series:
      - series: daemonguard_certificate_expiry_timestamp_seconds{instance="a"}
        values: 1210800x60
    alert_rule_test:
      - {alertname: DaemonguardCertificateExpiring, eval_time: 20m}
      - alertname: DaemonguardCertificateExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, instance: a}
            exp_annotations:
              summary: The certificate of a expires within 14 days.

  - name: two replicas report one finding
    interval: 1m
    input_series:
      - series: daemonguard_daemonset_findings{instance="a", namespace="logs", daemonset="shipper", rule="everywhere", action="deny"}
        values: 1x40
      - series: daemonguard_daemonset_findings{instance="b", namespace="logs", daemonset="shipper", rule="everywhere", action="deny"}
        values: 1x40
      - series: daemonguard_daemonset_findings{instance="a", namespace="logs", daemonset="shipper", rule="advice", action="warn"}
        values: 1x40
    alert_rule_test:
      - {alertname: DaemonSetBreaksPolicy, eval_time: 20m}
      - alertname: DaemonSetBreaksPolicy
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: logs, daemonset: shipper, rule: everywhere}
            exp_annotations:
              summary: logs/shipper breaks the rule everywhere. Run `daemonguard audit`.

  - name: blocked nodes, scraped without honor_labels
    interval: 1m
    input_series:
      - series: daemonguard_daemonset_blocked_nodes{namespace="daemonguard", exported_namespace="logs", daemonset="shipper"}
        values: 3x40
      - series: daemonguard_daemonset_blocked_nodes{namespace="daemonguard", exported_namespace="logs", daemonset="healthy"}
        values: 0x40
    alert_rule_test:
      - {alertname: DaemonSetBlockedOnNodes, eval_time: 20m}
      - alertname: DaemonSetBlockedOnNodes
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, exported_namespace: logs, daemonset: shipper}
            exp_annotations:
              summary: logs/shipper cannot run on 3 of its nodes. Run `daemonguard explain`.

  - name: one replica loses its audit, and then the other
    interval: 1m
    input_series:
      - series: daemonguard_audit_success{instance="a"}
        values: 0x40
      - series: daemonguard_audit_success{instance="b"}
        values: 1x20 0x20
    alert_rule_test:
      - {alertname: DaemonguardAuditFailing, eval_time: 20m}
      - alertname: DaemonguardAuditFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: No replica has a current audit. The log says why.

  - name: one name never matched, and then a guarded DaemonSet is deleted
    interval: 1m
    input_series:
      - series: daemonguard_policy_observations{code="unmatched-name"}
        values: 1x90 2x90
    alert_rule_test:
      - {alertname: GuardedDaemonSetMissing, eval_time: 90m}
      - alertname: GuardedDaemonSetMissing
        eval_time: 160m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: The policy names a DaemonSet that is not there. Run `daemonguard audit`.

  - name: an agent is down, an exempt one too, and another rule cannot be settled
    interval: 1m
    input_series:
      - series: daemonguard_daemonset_findings{namespace="security", daemonset="edr", rule="edr", action="deny"}
        values: 1x70
      - series: daemonguard_daemonset_findings{namespace="security", daemonset="old", rule="edr", action="none"}
        values: 1x70
      - series: daemonguard_rule_running{rule="edr", outcome="unmet"}
        values: 1x70
      - series: daemonguard_rule_running{rule="edr", outcome="met"}
        values: 0x70
      - series: daemonguard_daemonset_findings{namespace="logs", daemonset="shipper", rule="logs", action="warn"}
        values: 1x70
      - series: daemonguard_rule_running{rule="logs", outcome="unmet"}
        values: 0x70
      - series: daemonguard_rule_running{rule="logs", outcome="met"}
        values: 0x70
      - series: daemonguard_rule_running{rule="logs", outcome="unchecked"}
        values: 1x70
    alert_rule_test:
      - {alertname: DaemonSetNotRunning, eval_time: 3m}
      - alertname: DaemonSetNotRunning
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: security, daemonset: edr, rule: edr}
            exp_annotations:
              summary: security/edr is absent, or not Ready on the nodes of the rule edr. Run `daemonguard audit --pods`.
      - {alertname: DaemonguardRunningUnchecked, eval_time: 50m}
      - alertname: DaemonguardRunningUnchecked
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard, rule: logs}
            exp_annotations:
              summary: The rule logs cannot be checked without the pods. Run `daemonguard audit --pods`.

  - name: the reports cannot be written
    interval: 1m
    input_series:
      - series: daemonguard_policy_reports_success
        values: 0x40
    alert_rule_test:
      - {alertname: DaemonguardReportsFailing, eval_time: 20m}
      - alertname: DaemonguardReportsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: daemonguard}
            exp_annotations:
              summary: The policy reports are missing or out of date. The log says why.
