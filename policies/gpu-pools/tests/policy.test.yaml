# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ..

nodes:
  web: &web {count: 2, labels: {kubernetes.io/os: linux}}
  gpu:
    count: 2
    labels: {kubernetes.io/os: linux, nvidia.com/gpu.present: "true"}
    taints: ["nvidia.com/gpu=present:NoSchedule"]

cases:
  - name: a device plugin that selects and tolerates is admitted
    daemonSet: &plugin
      name: gpu-operator/device-plugin
      pod:
        nodeSelector: {nvidia.com/gpu.present: "true"}
        tolerations: &gpu [{key: nvidia.com/gpu, operator: Exists}]
    expect: {verdict: admit, rules: []}

  - name: while the pool is scaled to zero, covering the pool is enough
    nodes: {web: *web}
    daemonSet: *plugin
    expect: {verdict: admit, rules: []}

  - name: without the toleration it misses every GPU node
    daemonSet:
      name: gpu-operator/device-plugin
      pod: {nodeSelector: {nvidia.com/gpu.present: "true"}}
    expect:
      verdict: deny
      rules: [{name: gpu-software-on-every-gpu-node, nodes: [gpu-1, gpu-2], pools: [gpu]}]

  - name: without the selector it lands on the web nodes
    daemonSet: {name: gpu-operator/device-plugin, pod: {tolerations: *gpu}}
    expect:
      verdict: deny
      rules: [{name: gpu-software-nowhere-else, nodes: [web-1, web-2]}]

  - name: an agent that tolerates the taint is admitted
    daemonSet: {name: logging/shipper, pod: {tolerations: *gpu}}
    expect: {verdict: admit, rules: []}

  - name: an agent may not miss the pool, even while it has no nodes
    nodes: {web: *web}
    daemonSet: {name: logging/shipper}
    expect:
      verdict: deny
      rules: [{name: agents-reach-gpu-nodes, nodes: [], pools: [gpu]}]

  - name: an update may not lose the pool either
    nodes: {web: *web}
    old: {pod: {tolerations: *gpu}}
    daemonSet: {name: monitoring/profiler}
    expect:
      verdict: deny
      rules: [{name: no-surprise-drops, pools: [gpu]}]

  - name: a tenant may not get in with a blanket toleration
    daemonSet: {name: shop/cache, pod: {tolerations: [{operator: Exists}]}}
    expect: {verdict: deny, rules: [others-keep-off]}

  - name: a toleration with the wrong effect is pointed out
    daemonSet:
      name: gpu-operator/validator
      pod:
        nodeSelector: {nvidia.com/gpu.present: "true"}
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoExecute}]
    expect: {verdict: warn, rules: [fields-take-effect]}
