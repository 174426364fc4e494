# yaml-language-server: $schema=../schema/policy-test.json
version: 1
policy: ../default.yaml
snapshots: [../../examples/fleet.yaml]

cases:
  - name: an exporter on every Linux node is admitted
    daemonSet: {file: ../../examples/daemonsets/node-exporter.yaml}
    expect: {verdict: admit, rules: []}

  - name: an exporter that misses tainted pools is denied
    daemonSet: {file: ../../examples/daemonsets/node-exporter-gaps.yaml}
    expect:
      verdict: deny
      rules: [{name: exporter-everywhere, nodes: [arm-1, arm-2, gpu-1, gpu-2, gpu-3]}]

  - name: under a chart's name, it only warns
    daemonSet:
      name: metrics/prom-prometheus-node-exporter
      pod: {nodeSelector: {kubernetes.io/os: linux}}
    expect: {verdict: warn, rules: [chart-exporter-everywhere]}

  - name: a blanket toleration warns, and so do the pods that it puts on Fargate
    daemonSet: {file: ../../examples/daemonsets/log-collector-blanket.yaml}
    expect: {verdict: warn, rules: [no-blanket-tolerations, pods-can-start]}

  - name: an agent that cannot reach the control plane warns
    daemonSet:
      name: logging/shipper
      pod: &linux {nodeSelector: {kubernetes.io/os: linux}}
    expect: {verdict: warn, rules: [agents-reach-control-plane]}

  - name: a managed cluster has no control plane to reach
    nodes:
      web: {count: 2, labels: {kubernetes.io/os: linux}}
    daemonSet: {name: logging/shipper, pod: *linux}
    expect: {verdict: admit, rules: []}

  - name: a typo in a selector is stopped
    old: {pod: *linux}
    daemonSet:
      name: tools/agent
      pod: &typo {nodeSelector: {kubernetes.io/os: Linux}}
    expect: {verdict: deny, rules: [no-surprise-drops, runs-somewhere, fields-take-effect]}

  - name: in kube-system, leaving some nodes only warns
    nodes: &two-disks
      ssd-1: {labels: {kubernetes.io/os: linux, disk: ssd}}
      hdd-1: {labels: {kubernetes.io/os: linux, disk: hdd}}
    old: {pod: *linux}
    daemonSet: {name: kube-system/proxy, pod: {nodeSelector: {disk: ssd}}}
    expect: {verdict: warn, rules: [system-drops]}

  - name: in kube-system, leaving every node is denied
    old: {pod: *linux}
    daemonSet: {name: kube-system/proxy, pod: *typo}
    expect:
      verdict: deny
      rules: [system-drops, system-stays-up, runs-somewhere, fields-take-effect]

  - name: kube-proxy can be switched off on purpose
    nodes: *two-disks
    old: {pod: *linux}
    daemonSet:
      name: kube-system/kube-proxy
      annotations: {daemonguard/leaves: "proxy!=on"}
      pod: {nodeSelector: {proxy: "on"}}
    expect: {verdict: warn}

  - name: the platform's add-on manager is only warned
    user: "eks:addon-manager"
    old: {pod: *linux}
    daemonSet: {name: kube-system/proxy, pod: *typo}
    expect: {verdict: warn}

  - name: the toleration of a node exporter's chart is no finding
    nodes:
      web-1: {labels: {kubernetes.io/os: linux}}
      gpu-1: {labels: {kubernetes.io/os: linux}, taints: ["nvidia.com/gpu:NoSchedule"]}
    daemonSet:
      name: monitoring/prom-prometheus-node-exporter
      pod: {<<: *linux, tolerations: [{operator: Exists, effect: NoSchedule}]}
    expect: {verdict: admit, rules: []}

  - name: pods that Windows nodes would refuse warn
    nodes:
      web: {count: 2, labels: {kubernetes.io/os: linux}}
      win-1: {labels: {kubernetes.io/os: windows}}
    daemonSet: {name: tools/agent, pod: {os: {name: linux}}}
    expect: {verdict: warn, rules: [one-operating-system, pods-can-start]}

  - name: a network plugin that no new node would get warns
    daemonSet:
      name: kube-system/kube-router
      pod: {<<: *linux, hostNetwork: true}
    expect: {verdict: warn, rules: [nodes-can-join]}

  - name: a rollout that an unreachable node would hold up warns
    nodes:
      web: {count: 2}
      down-1: {taints: ["node.kubernetes.io/unreachable:NoSchedule"]}
    old: {pod: {containers: [{image: "agent:1"}]}}
    daemonSet: {name: tools/agent, pod: {containers: [{image: "agent:2"}]}}
    expect: {verdict: warn, rules: [{name: rollouts-finish, nodes: [down-1]}]}

  - name: an agent that leaves a small node no room for work warns
    nodes:
      small-1: {allocatable: {memory: 1Gi}}
      large-1: {allocatable: {memory: 16Gi}}
    daemonSet:
      name: tools/agent
      pod: {containers: [{resources: {requests: {memory: 1000Mi}}}]}
    expect: {verdict: warn, rules: [{name: room-for-work, nodes: [small-1]}]}

  - name: while the nodes are unknown, it says so and admits
    nodes: {}
    daemonSet: {file: ../../examples/daemonsets/node-exporter-gaps.yaml}
    expect: {verdict: warn}
