{{/* Names are fixed, not per release: a hub has one installation, and a second must fail. */}}
{{- define "mesh.name" -}}
multicluster-mesh-{{ . }}-controller
{{- end }}

{{- define "mesh.labels" -}}
app.kubernetes.io/name: multicluster-mesh
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes the root and an object's own labels, which win over commonLabels but not over ours. */}}
{{- define "mesh.labelsWith" -}}
{{- $all := include "mesh.labels" (index . 0) | fromYaml }}
{{- $ours := pick $all "app.kubernetes.io/name" "app.kubernetes.io/version" }}
{{- merge $ours (default dict (index . 1)) $all | toYaml }}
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

{{/* The last of these that is enabled, as the controllers decide it. */}}
{{- define "mesh.rosterWriter" -}}
{{- $writer := "" }}
{{- range list "secret" "msa" "rbac" "manifestwork" }}
{{- if (index $.Values.controllers .).enabled }}{{ $writer = . }}{{ end }}
{{- end }}
{{- $writer }}
{{- end }}

{{- define "mesh.image" -}}
{{- if .Values.image.digest }}
{{- printf "%s@%s" .Values.image.repository .Values.image.digest }}
{{- else }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- printf "%s:%v" .Values.image.repository (kindIs "string" $tag | ternary $tag (int64 $tag)) }}
{{- end }}
{{- end }}

{{/* Takes the root and a controller's values. Its own setting wins even when empty, so that it can opt out. */}}
{{- define "mesh.placement" -}}
{{- $root := index . 0 }}
{{- $controller := index . 1 }}
{{- $placement := dict }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get (hasKey $controller $key | ternary $controller $root.Values) $key }}
{{- $_ := set $placement $key . }}
{{- end }}
{{- end }}
{{- with $placement }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* Empty unless it is given or names a registry: each cluster would pull a bare name from a public one. */}}
{{- define "mesh.agentImage" -}}
{{- if .Values.agent.image }}
{{- .Values.agent.image }}
{{- else if regexMatch "^(localhost|[^/]*[.:][^/]*)/" .Values.image.repository }}
{{- include "mesh.image" . }}
{{- end }}
{{- end }}

{{/* The agent's values in the shapes of a pod, without the empty ones. */}}
{{- define "mesh.agentPod" -}}
{{- $secrets := list }}
{{- range .Values.agent.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end }}
{{- $pod := omit .Values.agent "image" "pullPolicy" "pullSecrets" }}
{{- $_ := set $pod "imagePullSecrets" $secrets }}
{{- $_ := set $pod "imagePullPolicy" .Values.agent.pullPolicy }}
{{- range $key, $value := $pod }}{{ if not $value }}{{ $_ := unset $pod $key }}{{ end }}{{ end }}
{{- toJson $pod }}
{{- end }}

{{/*
Empty unless the hub is known to have no admission policies. `helm template` knows no kinds and makes up a
version, so a kind that every hub has shows whether helm has asked one.
*/}}
{{- define "mesh.lacksPolicies" -}}
{{- $served := .Capabilities.APIVersions }}
{{- $isKnown := $served.Has "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration" }}
{{- if and $isKnown (not ($served.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy")) }}true{{ end }}
{{- end }}
