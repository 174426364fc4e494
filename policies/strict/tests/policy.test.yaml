# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ..

nodes:
  cp-1:
    labels: {kubernetes.io/os: linux, node-role.kubernetes.io/control-plane: "", size: small}
    taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]
  web:
    count: 3
    labels: {kubernetes.io/os: linux, size: small}
    allocatable: {cpu: 2, memory: 8Gi}
  gpu-1:
    labels: {kubernetes.io/os: linux, nvidia.com/gpu.present: "true", size: large}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
  win-1: {labels: {kubernetes.io/os: windows}}

cases:
  - name: an agent that reaches every Linux node is admitted
    daemonSet:
      name: monitoring/node-exporter
      pod: &agent
        nodeSelector: {kubernetes.io/os: linux}
        priorityClassName: system-node-critical
        tolerations:
          - &control-plane {key: node-role.kubernetes.io/control-plane, operator: Exists}
          - &gpu {key: nvidia.com/gpu, operator: Exists}
    expect: {verdict: admit, rules: []}

  - name: an agent may not miss the GPU nodes
    daemonSet:
      name: monitoring/node-exporter
      pod: {<<: *agent, tolerations: [*control-plane]}
    expect:
      verdict: deny
      rules: [{name: agents-everywhere, nodes: [gpu-1]}]

  - name: an agent needs tolerations and priority
    daemonSet:
      name: security/scanner
      pod: &linux
        nodeSelector: {kubernetes.io/os: linux}
    expect:
      verdict: deny
      rules: [agents-everywhere, agents-reach-control-plane, agents-can-preempt]

  - name: two sizes of shipper share out the nodes
    daemonSet: &small
      name: logging/shipper-small
      pod: {<<: *agent, nodeSelector: {size: small}}
    others:
      - name: logging/shipper-large
        pod: {<<: *agent, nodeSelector: {size: large}}
    expect: {verdict: admit, rules: []}

  - name: one size alone leaves a gap
    daemonSet: *small
    expect:
      verdict: deny
      rules: [{name: one-log-shipper, nodes: [gpu-1]}]

  - name: on admission the gap only warns, since the other size may be next
    user: deployer
    daemonSet: *small
    expect: {verdict: warn, rules: [one-log-shipper]}

  - name: GPU software must select GPU nodes
    daemonSet:
      name: gpu-operator/nvidia-device-plugin
      pod: {<<: *linux, tolerations: [*gpu]}
    expect:
      verdict: deny
      rules: [gpu-software-on-gpu-nodes, fields-take-effect]

  - name: a tenant on the Linux workers is admitted
    daemonSet: {name: shop/cache, pod: *linux}
    expect: {verdict: admit, rules: []}

  - name: a tenant with a blanket toleration is denied on every count
    daemonSet:
      name: shop/cache
      pod: {<<: *linux, tolerations: [{operator: Exists}]}
    expect:
      verdict: deny
      rules: [tenants-off-control-plane, tenants-off-reserved-nodes, no-blanket-tolerations]

  - name: a tenant that is on GPU nodes already cannot update without leaving
    old:
      pod: &squatter
        nodeSelector: {size: large}
        tolerations: [*gpu]
    daemonSet:
      name: shop/cache
      pod: {<<: *squatter, containers: [{image: "cache:2"}]}
    expect:
      verdict: deny
      rules: [{name: tenants-off-reserved-nodes, action: deny}]

  - name: a tenant must choose an operating system
    daemonSet: {name: shop/cache}
    expect: {verdict: deny, rules: [one-operating-system]}

  - name: pods that fit no node are denied
    daemonSet:
      name: shop/cache
      pod: {<<: *linux, containers: [{resources: {requests: {memory: 16Gi}}}]}
    expect: {verdict: deny, rules: [pods-can-start, runs-somewhere]}

  - name: dropping nodes is denied
    old: {pod: *linux}
    daemonSet: &narrowed
      name: shop/cache
      pod: {nodeSelector: {kubernetes.io/hostname: web-1}}
    expect: {verdict: deny, rules: [no-surprise-drops]}

  - name: whoever is on call may do it
    groups: [platform-on-call]
    old: {pod: *linux}
    daemonSet: {<<: *narrowed, annotations: {example.com/incident: INC-7}}
    expect:
      verdict: warn
      rules: [{name: no-surprise-drops, because: exempt}]

  - name: kube-system is only warned
    old: {pod: *linux}
    daemonSet: {<<: *narrowed, name: kube-system/proxy}
    expect: {verdict: warn, rules: [system-drops]}

  - name: while the nodes are unknown, a new DaemonSet is denied
    nodes: {}
    daemonSet: {name: shop/cache, pod: *linux}
    expect: {verdict: deny}

  - name: while the nodes are unknown, a new image still goes out
    nodes: {}
    old: {pod: *linux}
    daemonSet:
      name: shop/cache
      pod: {<<: *linux, containers: [{image: "cache:2"}]}
    expect: {verdict: warn}

  - name: deleting a security agent is denied
    operation: prune
    user: someone
    daemonSet: {name: security/edr, pod: *linux}
    expect: {verdict: deny}
