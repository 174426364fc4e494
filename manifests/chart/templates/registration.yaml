{{- $annotations := dict }}
{{- if .Values.aks }}
  {{- $_ := set $annotations "admissions.enforcer/disabled" "true" }}
{{- end }}
{{- if eq .Values.tls.source "cert-manager" }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/daemonguard") }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: daemonguard
  labels:
    {{- include "daemonguard.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: validate.daemonguard.svc
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: {{ .Values.failurePolicy }}
    timeoutSeconds: {{ .Values.timeoutSeconds }}
    clientConfig:
      {{- include "daemonguard.clientConfig" . | nindent 6 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- with .Values.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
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
    timeoutSeconds: {{ .Values.timeoutSeconds }}
    clientConfig:
      {{- include "daemonguard.clientConfig" . | nindent 6 }}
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
    {{- with .Values.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    matchConditions:
      - name: spec-is-new-or-changed
        expression: request.operation != 'UPDATE' || object.spec != oldObject.spec
