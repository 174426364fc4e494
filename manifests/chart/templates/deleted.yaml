# The replicas remember deleted DaemonSets here, so that those can be restored. It has no `data`,
# so that an upgrade or a sync leaves that memory alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: daemonguard-deleted
  {{- include "daemonguard.namespaced" . | nindent 2 }}
