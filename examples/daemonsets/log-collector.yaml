# Admitted: it names each taint that it needs to get past.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-collector
  namespace: logging
spec:
  selector:
    matchLabels: {app: log-collector}
  template:
    metadata:
      labels: {app: log-collector}
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}
      containers:
        - name: log-collector
          image: registry.example/log-collector:1.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
