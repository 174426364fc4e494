{{- if .Values.networkPolicy.enabled -}}
{{- $from := dict "webhook" .Values.networkPolicy.webhookFrom "metrics" .Values.networkPolicy.metricsFrom }}
{{- if .Values.networkPolicy.konnectivity }}
  {{- $system := dict "matchLabels" (dict "kubernetes.io/metadata.name" "kube-system") }}
  {{- /* GKE and upstream label the agents with k8s-app, and AKS with app. */}}
  {{- range $label := list "k8s-app" "app" }}
    {{- $agents := dict "matchLabels" (dict $label "konnectivity-agent") }}
    {{- $peer := dict "namespaceSelector" $system "podSelector" $agents }}
    {{- $_ := set $from "webhook" (append (default list $from.webhook) $peer) }}
  {{- end }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "daemonguard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $name := list "webhook" "metrics" }}
    - ports:
        - port: {{ get $.Values.ports $name }}
      {{- with get $from $name }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
