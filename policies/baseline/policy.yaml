# yaml-language-server: $schema=../schema/policy.json
#
# The step after default.yaml, for any cluster. It names no DaemonSet, and denies what is a mistake
# wherever it happens. kube-system only gets warnings: cloud providers and installers update it,
# and cannot read a denial.
version: 1

rules:
  # A typo in a selector deletes every pod within a second, and the rollout reports success.
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  - name: system-drops
    check: dropped-nodes
    for: [kube-system/*]
    action: warn

  # A toleration with no key opens every node, also those that are tainted later. Network and
  # storage plugins must reach every node, and a cluster cannot start without them: add yours here.
  - name: no-blanket-tolerations
    check: blanket-toleration
    except: &plugins
      [kube-system/*, kube-flannel/*, calico-system/*, cilium*/*, openshift-*/*, "*/*csi*"]
    effects: [NoSchedule, NoExecute]
    message: name the taints that it needs to get past

  # Pending pods count as scheduled, and one of them stalls a whole rollout.
  - name: pods-can-start
    check: blocked-nodes
    except: *plugins

  - name: system-pods-can-start
    check: blocked-nodes
    for: *plugins
    action: warn

  # The rest can be meant, so they warn.
  - name: runs-somewhere
    check: empty-coverage

  - name: one-operating-system
    check: mixed-platforms

  - name: fields-take-effect
    check: ineffective-placement
