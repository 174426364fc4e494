# Denied: it misses the GPU and Arm pools, and its status would never say so.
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
      containers:
        - name: node-exporter
          image: registry.example/node-exporter:1.0
          ports:
            - containerPort: 9100
          resources:
            requests: {cpu: 50m, memory: 32Mi}
