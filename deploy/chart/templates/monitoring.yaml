{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: multicluster-mesh-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: multicluster-mesh
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: multicluster-mesh
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mesh.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: multicluster-mesh
  podTargetLabels: [app.kubernetes.io/component]
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: multicluster-mesh
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mesh.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    - name: {{ .name }}
      rules:
        {{- range .rules }}
        {{- /* A rule about one controller's target would always fire if we made no such target. */}}
        {{- $key := get .labels "app_kubernetes_io_component" | trimSuffix "-controller" }}
        {{- if or (not $key) (and $.Values.serviceMonitor.enabled (index $.Values.controllers $key).enabled) }}
        {{- if $.Values.prometheusRule.repositoryURL }}
        {{- $url := printf "%s/%s" (trimSuffix "/" $.Values.prometheusRule.repositoryURL) .annotations.runbook }}
        {{- $_ := set .annotations "runbook_url" $url }}
        {{- end }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: multicluster-mesh-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels := merge dict (default dict .Values.grafanaDashboard.labels) (dict "grafana_dashboard" "1") }}
    {{- include "mesh.labelsWith" (list . $labels) | nindent 4 }}
data:
  multicluster-mesh.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
