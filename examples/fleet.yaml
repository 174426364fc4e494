# A mixed fleet of 22 nodes, shaped like `kubectl get nodes -o yaml` and cut to what matters.
apiVersion: v1
kind: List
items:
  # The control plane, as kubeadm leaves it
  - apiVersion: v1
    kind: Node
    metadata:
      name: cp-1
      labels:
        kubernetes.io/hostname: cp-1
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        node-role.kubernetes.io/control-plane: ""
    spec:
      taints:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    status:
      allocatable: {cpu: "2", memory: 8Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: cp-2
      labels:
        kubernetes.io/hostname: cp-2
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        node-role.kubernetes.io/control-plane: ""
    spec:
      taints:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    status:
      allocatable: {cpu: "2", memory: 8Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: cp-3
      labels:
        kubernetes.io/hostname: cp-3
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        node-role.kubernetes.io/control-plane: ""
    spec:
      taints:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    status:
      allocatable: {cpu: "2", memory: 8Gi, pods: "110"}
  # General workers
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-1
      labels:
        kubernetes.io/hostname: web-1
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-2
      labels:
        kubernetes.io/hostname: web-2
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-3
      labels:
        kubernetes.io/hostname: web-3
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-4
      labels:
        kubernetes.io/hostname: web-4
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-5
      labels:
        kubernetes.io/hostname: web-5
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-6
      labels:
        kubernetes.io/hostname: web-6
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  # One that the autoscaler is about to remove
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-7
      labels:
        kubernetes.io/hostname: web-7
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: web
        disk: hdd
    spec:
      taints:
        - {key: ToBeDeletedByClusterAutoscaler, value: "1798000000", effect: NoSchedule}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  # Workers with local SSDs
  - apiVersion: v1
    kind: Node
    metadata:
      name: db-1
      labels:
        kubernetes.io/hostname: db-1
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: db
        disk: ssd
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: db-2
      labels:
        kubernetes.io/hostname: db-2
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: db
        disk: ssd
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: db-3
      labels:
        kubernetes.io/hostname: db-3
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: db
        disk: ssd
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  # A GPU pool
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
      labels:
        kubernetes.io/hostname: gpu-1
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: gpu
        nvidia.com/gpu.present: "true"
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-2
      labels:
        kubernetes.io/hostname: gpu-2
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: gpu
        nvidia.com/gpu.present: "true"
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-3
      labels:
        kubernetes.io/hostname: gpu-3
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        pool: gpu
        nvidia.com/gpu.present: "true"
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "4"}
  # Small Arm nodes
  - apiVersion: v1
    kind: Node
    metadata:
      name: arm-1
      labels:
        kubernetes.io/hostname: arm-1
        kubernetes.io/os: linux
        kubernetes.io/arch: arm64
        pool: arm
    spec:
      taints:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
    status:
      allocatable: {cpu: "1", memory: 4Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: arm-2
      labels:
        kubernetes.io/hostname: arm-2
        kubernetes.io/os: linux
        kubernetes.io/arch: arm64
        pool: arm
    spec:
      taints:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
    status:
      allocatable: {cpu: "1", memory: 4Gi, pods: "110"}
  # Windows nodes, with no taint to keep Linux pods off
  - apiVersion: v1
    kind: Node
    metadata:
      name: win-1
      labels:
        kubernetes.io/hostname: win-1
        kubernetes.io/os: windows
        kubernetes.io/arch: amd64
        pool: win
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: win-2
      labels:
        kubernetes.io/hostname: win-2
        kubernetes.io/os: windows
        kubernetes.io/arch: amd64
        pool: win
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  # Fargate, where no daemon pod can run
  - apiVersion: v1
    kind: Node
    metadata:
      name: fargate-1
      labels:
        kubernetes.io/hostname: fargate-1
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        eks.amazonaws.com/compute-type: fargate
    spec:
      taints:
        - {key: eks.amazonaws.com/compute-type, value: fargate, effect: NoSchedule}
    status:
      allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: fargate-2
      labels:
        kubernetes.io/hostname: fargate-2
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        eks.amazonaws.com/compute-type: fargate
    spec:
      taints:
        - {key: eks.amazonaws.com/compute-type, value: fargate, effect: NoSchedule}
    status:
      allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
