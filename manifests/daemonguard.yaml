# Generated from chart/ by `make manifests`. Change it with an overlay.
---
# Source: daemonguard/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: daemonguard

---
# Source: daemonguard/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
---
# Source: daemonguard/templates/secret.yaml
# The replicas fill this. It is made here because a right to create cannot be limited by name,
# and it has no `data`, so that an upgrade or a sync leaves their certificates alone.
apiVersion: v1
kind: Secret
metadata:
  name: daemonguard-certificates
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
type: Opaque

---
# Source: daemonguard/templates/deleted.yaml
# The replicas remember deleted DaemonSets here, so that those can be restored. It has no `data`,
# so that an upgrade or a sync leaves that memory alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: daemonguard-deleted
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"

---
# Source: daemonguard/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: daemonguard-policy
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
data:
  default.yaml: |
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

---
# Source: daemonguard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: daemonguard
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, limitranges]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # Optional: to recognise a rollback. Only a digest of each template is kept.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
  # Optional: to warn of pods that the API server will refuse. Of an account, only its name is kept.
  - apiGroups: [""]
    resources: [resourcequotas, serviceaccounts]
    verbs: [list, watch]
  # Optional: to judge Karpenter's pools before they have nodes. It is harmless without Karpenter.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Optional: to know whether a node that lists no GPU, or the like, may have one all the same.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # To ask whether a requester may list nodes, before a message names one.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Denials and the background audit's findings are reported on the DaemonSet concerned.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To notice that the registration is gone, and to set caBundle and the path if the certificates are ours.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [daemonguard]
    verbs: [get, watch, patch]
---
# Source: daemonguard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: daemonguard
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: daemonguard}
subjects:
  - {kind: ServiceAccount, name: daemonguard, namespace: "daemonguard"}
---
# Source: daemonguard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [daemonguard-deleted]
    verbs: [get, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [daemonguard-certificates]
    verbs: [get, watch, patch]
---
# Source: daemonguard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daemonguard}
subjects:
  - {kind: ServiceAccount, name: daemonguard, namespace: "daemonguard"}

---
# Source: daemonguard/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: daemonguard
  ports:
    - name: webhook
      port: 8443
      targetPort: webhook

---
# Source: daemonguard/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: daemonguard
  namespace: "daemonguard"
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: daemonguard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: daemonguard
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: daemonguard
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: daemonguard
          matchLabelKeys: [pod-template-hash]
      # The image names a numeric user. Naming none here lets OpenShift assign its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: daemonguard
          image: "daemonguard:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --policy=/etc/daemonguard/policy
            - --listen=:8443
            - --metrics-listen=:9090
            - --max-staleness=10m
            - --cert-dir=/run/daemonguard/tls
            - --cert-secret=daemonguard-certificates
            - --service=daemonguard
            - --webhook-configuration=daemonguard
            - --deleted-config-map=daemonguard-deleted
          ports:
            - name: webhook
              containerPort: 8443
            - name: metrics
              containerPort: 9090
          # Five minutes: on a starved node, a restart would only begin the slow start again.
          startupProbe:
            httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # New connections must move to the other replica before this one stops listening.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: policy, mountPath: /etc/daemonguard/policy, readOnly: true}
            - {name: tls, mountPath: /run/daemonguard/tls}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policy
          configMap:
            name: "daemonguard-policy"
        - name: tls
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}

---
# Source: daemonguard/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: daemonguard
  labels:
    app.kubernetes.io/name: daemonguard
    app.kubernetes.io/version: "0.3.0"
webhooks:
  - name: validate.daemonguard.svc
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "daemonguard"
        name: daemonguard
        port: 8443
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    # The API server decides these itself, so they pass even while the webhook is down.
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: spec-is-new-or-changed
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  # This one guards against mistakes only, so it never holds anything up while the webhook is down.
  - name: lifecycle.daemonguard.svc
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "daemonguard"
        name: daemonguard
        port: 8443
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [DELETE]
        scope: Namespaced
      - apiGroups: [karpenter.sh]
        apiVersions: [v1, v1beta1]
        resources: [nodepools]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: spec-is-new-or-changed
        expression: request.operation != 'UPDATE' || object.spec != oldObject.spec
