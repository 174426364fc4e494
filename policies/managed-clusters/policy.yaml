# yaml-language-server: $schema=../schema/policy.json
#
# For EKS, GKE and AKS. There are no control-plane nodes to reach, but there are virtual nodes on
# which no daemon pod runs, pools that the provider taints, and add-ons that the provider updates.
# The tests use those platforms' labels and taints; the policy has not been run on them.
version: 1

# Add the startupTaints of your Karpenter NodePools. The well-known ones are built in.
# temporaryTaints: [example.com/warming-up]

rules:
  - name: no-surprise-drops
    check: dropped-nodes

  # Name the agents that must be on every node: metrics, logs, security.
  - name: agents-everywhere
    check: coverage
    for: &agents [monitoring/node-exporter, logging/*]
    except: &windows ["*/*windows*"]
    nodes: linux
    min: 100%

  # A new pool sends the webhook nothing, so ask for its toleration before it exists. These are
  # AKS's spot and system pools, and GKE's spot and Arm pools. Delete those that you will not have.
  - name: agents-ready-for-new-pools
    check: required-toleration
    for: *agents
    except: *windows
    taints:
      - kubernetes.azure.com/scalesetpriority=spot:NoSchedule
      - CriticalAddonsOnly=true:NoSchedule
      - cloud.google.com/gke-spot=true:NoSchedule
      - kubernetes.io/arch=arm64:NoSchedule
    action: warn

  # On Fargate or a virtual kubelet the pod is Pending for ever, and stalls every rollout.
  - name: not-on-virtual-nodes
    check: forbidden-nodes
    nodes: virtual

  # Such a toleration also opens virtual nodes that are added later.
  - name: no-blanket-tolerations
    check: blanket-toleration
    action: warn

  - name: pods-can-start
    check: blocked-nodes
    action: warn

  - name: one-operating-system
    check: mixed-platforms

  - name: runs-somewhere
    check: empty-coverage

  - name: fields-take-effect
    check: ineffective-placement

exemptions:
  # Many of these match no node until a feature is turned on. Findings still show in an audit.
  - for: [kube-system/*, gke-*/*, gmp-system/*, amazon-*/*]
    reason: the provider owns these, puts back any edit, and cannot read a denial
