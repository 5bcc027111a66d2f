{{/* Names are fixed, not per release: a hub has one installation, and a second must fail. */}}
{{- define "mesh.name" -}}
multicluster-mesh-{{ . }}-controller
{{- end }}

{{- define "mesh.labels" -}}
app.kubernetes.io/name: multicluster-mesh
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "mesh.selector" -}}
app.kubernetes.io/name: multicluster-mesh
app.kubernetes.io/component: {{ . }}-controller
{{- end }}

{{/* Takes the root, a controller's key, and whether the object is namespaced. */}}
{{- define "mesh.metadata" -}}
{{- $root := index . 0 }}
{{- $key := index . 1 -}}
metadata:
  name: {{ include "mesh.name" $key }}
  {{- if index . 2 }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "mesh.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $key }}-controller
{{- end }}

{{- define "mesh.enabled" -}}
{{- $enabled := list }}
{{- range list "msa" "rbac" "secret" "manifestwork" }}
{{- if (index $.Values.controllers .).enabled }}{{ $enabled = append $enabled . }}{{ end }}
{{- end }}
{{- join "," $enabled }}
{{- end }}
