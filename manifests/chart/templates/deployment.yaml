{{- include "daemonguard.checkValues" . -}}
{{- $selfManaged := eq .Values.tls.source "self-managed" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # An extra pod would need a spare node for its ports.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "daemonguard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "daemonguard.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: daemonguard
      enableServiceLinks: false
      {{- range $field := list "hostNetwork" "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "daemonguard.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      # The image names a numeric user. Naming none here lets OpenShift assign its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: daemonguard
          image: {{ .Values.image | default (print "daemonguard:" .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --policy=/etc/daemonguard/policy
            - --listen=:{{ .Values.ports.webhook }}
            - --metrics-listen=:{{ .Values.ports.metrics }}
            - --max-staleness={{ .Values.maxStaleness }}
            - --cert-dir=/run/daemonguard/tls
            {{- if $selfManaged }}
            - --cert-secret=daemonguard-certificates
            - --service=daemonguard
            {{- end }}
            - --webhook-configuration=daemonguard
            - --deleted-config-map=daemonguard-deleted
            {{- if .Values.tls.clientCA }}
            - --client-ca=/etc/daemonguard/client-ca/ca.crt
            {{- else if not $selfManaged }}
            - --unverified-callers
            {{- end }}
            {{- if .Values.hideNodeNames }}
            - --hide-node-names
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ print "--cluster-name=" . | quote }}
            {{- end }}
            {{- if .Values.policyReports.enabled }}
            - --policy-reports
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.ports.webhook }}
            - name: metrics
              containerPort: {{ .Values.ports.metrics }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: policy, mountPath: /etc/daemonguard/policy, readOnly: true}
            - {name: tls, mountPath: /run/daemonguard/tls{{ if not $selfManaged }}, readOnly: true{{ end }}}
            {{- if .Values.tls.clientCA }}
            - {name: client-ca, mountPath: /etc/daemonguard/client-ca, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policy
          configMap:
            name: {{ .Values.policy.existingConfigMap | default "daemonguard-policy" | quote }}
        - name: tls
          {{- if $selfManaged }}
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
          {{- else }}
          secret:
            secretName: {{ .Values.tls.secretName | default "daemonguard-tls" | quote }}
          {{- end }}
        {{- if .Values.tls.clientCA }}
        - name: client-ca
          configMap:
            name: daemonguard-client-ca
        {{- end }}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
