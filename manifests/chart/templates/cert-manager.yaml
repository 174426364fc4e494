{{- if eq .Values.tls.source "cert-manager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  secretName: daemonguard-tls
  commonName: daemonguard
  dnsNames: [daemonguard.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "name" "daemonguard-ca") | toYaml | nindent 4 }}
{{- if not .Values.tls.issuerRef }}
---
# A lasting CA of its own, so that caBundle stays the same when the leaf is renewed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: daemonguard-ca
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  secretName: daemonguard-ca
  commonName: daemonguard CA
  isCA: true
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef:
    name: daemonguard-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: daemonguard-ca
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  ca:
    secretName: daemonguard-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: daemonguard-self-signed
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
