# yaml-language-server: $schema=../schema/policy.json
#
# For a platform team that decides what runs on every node. It assumes that the team's agents live
# in monitoring, logging and security, that GPU software lives in gpu-operator, and that all other
# namespaces but kube-system belong to tenants. Change those names first, and exempt a network or
# storage plugin that lives elsewhere. Then roll it out as docs/enforcing.md describes.
version: 1

nodeSets:
  gpu: nvidia.com/gpu.present=true

# With no fresh view of the nodes, creating a DaemonSet or moving its pods has to wait.
whenUnchecked: deny

rules:
  # Changes

  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  # Cloud providers and installers update kube-system, and cannot read a denial.
  - name: system-drops
    check: dropped-nodes
    for: [kube-system/*]
    action: warn

  # The platform's agents

  - name: agents-everywhere
    check: coverage
    for: [monitoring/*, security/*]
    except: ["*/*windows*"]
    nodes: linux
    min: 100%
    deletion: deny
    message: a node without these agents is not monitored, and nothing reports that

  # The shipper comes in sizes. Two on one node send every line twice.
  - name: one-log-shipper
    check: one-per-node
    for: [logging/shipper*]
    nodes: linux

  # This holds even where no node has the taint yet.
  - name: agents-reach-control-plane
    check: required-toleration
    for: [monitoring/*, security/*]
    except: ["*/*windows*"]
    taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]

  # Without priority, an agent stays Pending on the fullest nodes, where it is needed most.
  - name: agents-can-preempt
    check: required-priority-class
    for: [monitoring/*, logging/*, security/*]
    oneOf: [system-node-critical, system-cluster-critical]

  - name: gpu-software-on-gpu-nodes
    check: only-nodes
    for: [gpu-operator/*]
    nodes: gpu

  # Tenants

  - name: tenants-off-control-plane
    check: forbidden-nodes
    except: [kube-system/*, monitoring/*, logging/*, security/*]
    nodes: control-plane

  # Old offenders get no leniency here: their next update must mend it.
  - name: tenants-off-reserved-nodes
    check: forbidden-toleration
    except: [kube-system/*, monitoring/*, logging/*, security/*, gpu-operator/*]
    taints: [CriticalAddonsOnly, nvidia.com/gpu]
    existing: deny

  # Everyone

  - name: no-blanket-tolerations
    check: blanket-toleration
    except: [kube-system/*]

  - name: pods-can-start
    check: blocked-nodes
    except: [kube-system/*]

  # GPU nodes come and go, so GPU software may have none.
  - name: runs-somewhere
    check: empty-coverage
    except: [kube-system/*, gpu-operator/*]
    action: deny

  - name: one-operating-system
    check: mixed-platforms
    except: [kube-system/*]
    action: deny

  - name: fields-take-effect
    check: ineffective-placement

exemptions:
  # Name your own group here. It must give an incident in the same change, and gets a warning.
  - for: ["*"]
    groups: [platform-on-call]
    annotation: example.com/incident
    action: warn
    reason: an incident must not wait for a change of policy
