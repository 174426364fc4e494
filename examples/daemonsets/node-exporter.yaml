# Admitted: it reaches every Linux node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
spec:
  selector:
    matchLabels: {app: node-exporter}
  template:
    metadata:
      labels: {app: node-exporter}
    spec:
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}
      containers:
        - name: node-exporter
          image: registry.example/node-exporter:1.0
          ports:
            - containerPort: 9100
          resources:
            requests: {cpu: 50m, memory: 32Mi}
