# An agent that crashes on the arm64 nodes and skips the GPU node. See docs/recipes/not-running.md.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: web-1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}}
  - apiVersion: v1
    kind: Node
    metadata: {name: web-2, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}}
  - apiVersion: v1
    kind: Node
    metadata: {name: arm-1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: arm64}}
  - apiVersion: v1
    kind: Node
    metadata: {name: arm-2, labels: {kubernetes.io/os: linux, kubernetes.io/arch: arm64}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}}
    spec: {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: sensor, namespace: security}
    spec:
      selector: {matchLabels: {app: sensor}}
      template:
        metadata: {labels: {app: sensor}}
        spec:
          containers: [{name: sensor, image: registry.example.com/sensor:2.4}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: sensor-4xk2p, namespace: security, ownerReferences: [{kind: DaemonSet, name: sensor}]}
    spec: {nodeName: web-1, containers: [{name: sensor}]}
    status: &ready {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: sensor-9qd7m, namespace: security, ownerReferences: [{kind: DaemonSet, name: sensor}]}
    spec: {nodeName: web-2, containers: [{name: sensor}]}
    status: *ready
  - apiVersion: v1
    kind: Pod
    metadata: {name: sensor-b6wzt, namespace: security, ownerReferences: [{kind: DaemonSet, name: sensor}]}
    spec: {nodeName: arm-1, containers: [{name: sensor}]}
    status: &crashing
      phase: Running
      containerStatuses:
        - name: sensor
          state: {waiting: {reason: CrashLoopBackOff}}
          lastState: {terminated: {exitCode: 255, reason: Error}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: sensor-h2r5c, namespace: security, ownerReferences: [{kind: DaemonSet, name: sensor}]}
    spec: {nodeName: arm-2, containers: [{name: sensor}]}
    status: *crashing
