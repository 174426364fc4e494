# yaml-language-server: $schema=../schema/policy.json
#
# For clusters with tainted GPU nodes, which are often scaled to zero. GPU software must reach all
# of them and no others, agents must not miss them, and nothing else may take their room.
# It assumes that GPU software lives in gpu-operator. Change that and the pool to match yours.
version: 1

nodeSets:
  # The GPU Operator's label. Use one that a node has from the moment that it joins, if you can.
  gpu: nvidia.com/gpu.present=true

# What a GPU node looks like, so that the rules hold while there is none.
pools:
  gpu:
    labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64, nvidia.com/gpu.present: "true"}
    taints: ["nvidia.com/gpu=present:NoSchedule"]

rules:
  # A node without the device plugin offers no GPU, and costs the same.
  - name: gpu-software-on-every-gpu-node
    check: coverage
    for: ["gpu-operator/*device-plugin", "gpu-operator/*dcgm-exporter"]
    nodes: gpu
    min: 100%

  # A toleration does not attract. Without a selector, these crash on every other node.
  # Node Feature Discovery is what finds the GPUs, so it has to run everywhere.
  - name: gpu-software-nowhere-else
    check: only-nodes
    for: [gpu-operator/*]
    except: ["gpu-operator/*node-feature-discovery*"]
    nodes: gpu

  - name: agents-reach-gpu-nodes
    check: coverage
    for: [monitoring/node-exporter, logging/*]
    except: ["*/*windows*"]
    nodes: gpu
    min: 100%
    message: tolerate nvidia.com/gpu with Exists, since platforms give it different values

  - name: others-keep-off
    check: forbidden-toleration
    except: [kube-system/*, gpu-operator/*, monitoring/*, logging/*]
    taints: [nvidia.com/gpu]

  # This also stops an update that loses the pool while it has no nodes.
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  # Here, agents are meant to tolerate the GPU taint without selecting those nodes.
  - name: fields-take-effect
    check: ineffective-placement
    ignore: [unselected-pool]
