# yaml-language-server: $schema=schema/policy.json
#
# Safe on a cluster that you have never seen. It denies an update that takes pods off nodes
# unconfirmed (in kube-system, off all of them), and a node exporter that misses Linux nodes.
# All else is a warning. See docs/reference/policy.md for the keys, and checks.md beside it.
version: 1

# When the nodes cannot be read, say so and admit.
whenUnchecked: warn

rules:
  # A typo in a selector deletes every pod within a second, and the rollout reports success.
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  # Cloud providers and installers update kube-system, and cannot read a denial.
  - name: system-drops
    check: dropped-nodes
    for: [kube-system/*]
    action: warn

  # An expected coverage. Add the agents that must be everywhere: logs, security, storage.
  - name: exporter-everywhere
    check: coverage
    for: [monitoring/node-exporter]
    nodes: linux
    min: 100%

  # The same for the names that Helm charts give it, such as prom-prometheus-node-exporter.
  - name: chart-exporter-everywhere
    check: coverage
    for: ["*/*node-exporter"]
    except: [monitoring/node-exporter, "*/*windows*", "*/*gpu*"]
    nodes: linux
    min: 100%
    action: warn

  # A required toleration. A managed cluster has no node with this taint, and is not asked for it.
  - name: agents-reach-control-plane
    check: required-toleration
    for: [monitoring/*, logging/*]
    except: ["*/*windows*", "*/*gpu*", "*/*dcgm*"]
    taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]
    ifPresent: true
    action: warn
    message: without it, the control plane's nodes go unwatched

  # Forbidden blanket tolerations. Plugins and node exporters need one, to reach every node.
  - name: no-blanket-tolerations
    check: blanket-toleration
    except: [kube-system/*, kube-flannel/*, calico-system/*, cilium*/*, openshift-*/*, "*/*csi*",
             "*/*node-exporter"]
    action: warn

  # One typo can take the network plugin off every node. daemonguard/leaves says that it is meant.
  - name: system-stays-up
    check: dropped-nodes
    for: [kube-system/*]
    toNone: true

  # Kubernetes reports a DaemonSet with no pods as rolled out.
  - name: runs-somewhere
    check: empty-coverage

  # A Linux image never starts on a Windows node.
  - name: one-operating-system
    check: mixed-platforms

  # Pending pods count as scheduled, and one of them stalls a whole rollout.
  - name: pods-can-start
    check: blocked-nodes
    action: warn

  # One unreachable node holds up a whole rollout, while the status reads as ready.
  - name: rollouts-finish
    check: stalled-rollout

  # Each agent is small, and together they can fill a small node.
  - name: room-for-work
    check: daemon-overhead
    max: 90%
    action: warn

  # A new node keeps its startup taint for ever if the agent that it waits for cannot get on it.
  - name: nodes-can-join
    check: startup-deadlock

  # Preferred affinity, a misspelt toleration and the like.
  - name: fields-take-effect
    check: ineffective-placement

exemptions:
  # The add-on managers of GKE, EKS and AKS. They still get the warning of system-drops.
  - for: [kube-system/*]
    rules: [system-stays-up]
    users: ["system:addon-manager", "eks:addon-manager", aksService]
    reason: the platform manages its own add-ons, and cannot read a denial
