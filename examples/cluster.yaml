# The DaemonSets that run on fleet.yaml, shaped like `kubectl get daemonsets -A -o yaml`.
# Each was right when it was applied. Then the nodes changed. From the repository's root:
#
#   daemonguard audit --policy policies/default.yaml \
#     --snapshot examples/fleet.yaml --snapshot examples/cluster.yaml
apiVersion: v1
kind: List
items:
  # The Arm pool came later. The status reads 15/15, and two nodes have no metrics.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: node-exporter, namespace: monitoring}
    spec:
      selector:
        matchLabels: {app: node-exporter}
      template:
        metadata:
          labels: {app: node-exporter}
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: node-exporter
              image: registry.example/node-exporter:1.0
              resources:
                requests: {cpu: 50m, memory: 32Mi}
    status:
      desiredNumberScheduled: 15
      currentNumberScheduled: 15
      numberReady: 15
      numberMisscheduled: 1

  # The GPU pool was tainted after these pods started. They run until the next rollout.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: log-collector, namespace: logging}
    spec:
      selector:
        matchLabels: {app: log-collector}
      template:
        metadata:
          labels: {app: log-collector}
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
            - {key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}
          containers:
            - name: log-collector
              image: registry.example/log-collector:1.0
              resources:
                requests: {cpu: 100m, memory: 64Mi}
    status:
      desiredNumberScheduled: 14
      currentNumberScheduled: 14
      numberReady: 14
      numberMisscheduled: 4

  # It asks for more CPU than an Arm node has, so two of its pods are Pending.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: runtime-scanner, namespace: security}
    spec:
      selector:
        matchLabels: {app: runtime-scanner}
      template:
        metadata:
          labels: {app: runtime-scanner}
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            - {key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}
          containers:
            - name: runtime-scanner
              image: registry.example/runtime-scanner:1.0
              resources:
                requests: {cpu: 1500m, memory: 512Mi}
    status:
      desiredNumberScheduled: 17
      currentNumberScheduled: 17
      numberReady: 15
      numberMisscheduled: 1

  # The rest are where they should be.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-proxy, namespace: kube-system}
    spec:
      selector:
        matchLabels: {app: kube-proxy}
      template:
        metadata:
          labels: {app: kube-proxy}
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
          tolerations:
            - {operator: Exists}
          containers:
            - name: kube-proxy
              image: registry.example/kube-proxy:1.0
              resources:
                requests: {cpu: 100m, memory: 64Mi}
    status:
      desiredNumberScheduled: 18
      currentNumberScheduled: 18
      numberReady: 18
      numberMisscheduled: 0

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-proxy-windows, namespace: kube-system}
    spec:
      selector:
        matchLabels: {app: kube-proxy-windows}
      template:
        metadata:
          labels: {app: kube-proxy-windows}
        spec:
          nodeSelector: {kubernetes.io/os: windows}
          containers:
            - name: kube-proxy-windows
              image: registry.example/kube-proxy-windows:1.0
              resources:
                requests: {cpu: 100m, memory: 64Mi}
    status:
      desiredNumberScheduled: 2
      currentNumberScheduled: 2
      numberReady: 2
      numberMisscheduled: 0

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: gpu-agent, namespace: ml}
    spec:
      selector:
        matchLabels: {app: gpu-agent}
      template:
        metadata:
          labels: {app: gpu-agent}
        spec:
          nodeSelector: {kubernetes.io/os: linux, nvidia.com/gpu.present: "true"}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: gpu-agent
              image: registry.example/gpu-agent:1.0
              resources:
                requests: {cpu: 100m, memory: 64Mi}
    status:
      desiredNumberScheduled: 3
      currentNumberScheduled: 3
      numberReady: 3
      numberMisscheduled: 0

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: ssd-cache, namespace: storage}
    spec:
      selector:
        matchLabels: {app: ssd-cache}
      template:
        metadata:
          labels: {app: ssd-cache}
        spec:
          nodeSelector: {kubernetes.io/os: linux, disk: ssd}
          containers:
            - name: ssd-cache
              image: registry.example/ssd-cache:1.0
              resources:
                requests: {cpu: "2", memory: 8Gi}
    status:
      desiredNumberScheduled: 3
      currentNumberScheduled: 3
      numberReady: 3
      numberMisscheduled: 0
