apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "daemonguard.selector" . | nindent 6 }}
