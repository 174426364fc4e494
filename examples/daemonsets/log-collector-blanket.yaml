# Warned: it tolerates everything, and so gets pods on Fargate that can never start.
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
        - operator: Exists
      containers:
        - name: log-collector
          image: registry.example/log-collector:1.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
