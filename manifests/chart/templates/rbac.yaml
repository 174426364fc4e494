{{- $selfManaged := eq .Values.tls.source "self-managed" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: daemonguard
  labels:
    {{- include "daemonguard.labels" . | nindent 4 }}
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
  {{- if .Values.policyReports.enabled }}
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports]
    verbs: [get, list, create, update, delete]
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [get, list, create, update, delete]
  {{- end }}
  # To notice that the registration is gone, and to set caBundle and the path if the certificates are ours.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [daemonguard]
    verbs: [get, watch{{ if $selfManaged }}, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: daemonguard
  labels:
    {{- include "daemonguard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: daemonguard}
subjects:
  - {kind: ServiceAccount, name: daemonguard, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [daemonguard-deleted]
    verbs: [get, watch, patch]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [daemonguard-certificates]
    verbs: [get, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daemonguard}
subjects:
  - {kind: ServiceAccount, name: daemonguard, namespace: {{ .Release.Namespace | quote }}}
