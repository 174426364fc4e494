{{/* A cluster needs one guard, so names are fixed and do not follow the release's. */}}

{{- define "daemonguard.selector" -}}
app.kubernetes.io/name: daemonguard
{{- end }}

{{- define "daemonguard.labels" -}}
{{ include "daemonguard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "daemonguard.namespaced" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "daemonguard.labels" . | nindent 2 }}
{{- end }}

{{/* With self-managed certificates, the replicas write `caBundle` and a secret `path`. */}}
{{- define "daemonguard.clientConfig" -}}
service:
  namespace: {{ .Release.Namespace | quote }}
  name: daemonguard
  port: {{ .Values.ports.webhook }}
  {{- if ne .Values.tls.source "self-managed" }}
  path: /validate
  {{- end }}
{{- with .Values.tls.caBundle }}
caBundle: {{ b64enc . }}
{{- end }}
{{- end }}

{{/* Values that are each valid alone, but of which one would be ignored or break the other. */}}
{{- define "daemonguard.checkValues" -}}
{{- $tls := .Values.tls }}
{{- if and .Values.policy.text .Values.policy.existingConfigMap }}
  {{- fail "set policy.text or policy.existingConfigMap, not both" }}
{{- end }}
{{- if and .Values.policy.useDefault (or .Values.policy.text .Values.policy.existingConfigMap) }}
  {{- fail "policy.useDefault drops your own policy; remove it, or the value that gives one" }}
{{- end }}
{{- if and .Values.policy.text (not (regexMatch `(?m)^\s*[^\s#]` (trimPrefix "\ufeff" .Values.policy.text))) }}
  {{- fail "policy.text holds no policy, only comments or white space" }}
{{- end }}
{{- if and (eq $tls.source "secret") (not (and $tls.secretName $tls.caBundle)) }}
  {{- fail "tls.source=secret needs tls.secretName and tls.caBundle" }}
{{- end }}
{{- if and (ne $tls.source "secret") (or $tls.secretName $tls.caBundle) }}
  {{- fail "tls.secretName and tls.caBundle need tls.source=secret" }}
{{- end }}
{{- if and (ne $tls.source "cert-manager") $tls.issuerRef }}
  {{- fail "tls.issuerRef needs tls.source=cert-manager" }}
{{- end }}
{{- if contains "PRIVATE KEY" (print $tls.caBundle $tls.clientCA) }}
  {{- fail "tls.caBundle and tls.clientCA are public, and must hold no private key" }}
{{- end }}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.metrics) }}
  {{- fail "ports.webhook and ports.metrics must differ" }}
{{- end }}
{{- end }}

{{/*
Fails if the installed webhook has a policy other than the default. `lookup` finds nothing in
`helm template`, and its result is never rendered, so the output stays repeatable.
*/}}
{{- define "daemonguard.refuseToDropPolicy" -}}
{{- $name := "daemonguard-policy" }}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace "daemonguard" }}
{{- range dig "spec" "template" "spec" "volumes" list $deployment }}
  {{- if and (eq .name "policy") .configMap }}
    {{- $name = .configMap.name }}
  {{- end }}
{{- end }}
{{- $files := dig "data" dict (lookup "v1" "ConfigMap" .Release.Namespace $name) }}
{{- if or (ne $name "daemonguard-policy") (omit $files "default.yaml") }}
  {{- fail (print
    "this would replace your policy, in ConfigMap " .Release.Namespace "/" $name ", with the default one.\n"
    "To keep it, pass it again (--set-file policy.text=FILE, with a file that is not empty, or "
    "--set policy.existingConfigMap=NAME), or add --reset-then-reuse-values.\n"
    "To drop it on purpose, add --set policy.useDefault=true."
  ) }}
{{- end }}
{{- end }}
