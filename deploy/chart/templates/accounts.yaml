{{- range $key, $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- if (index $.Values.controllers $key).enabled }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "mesh.metadata" (list $ $key true) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "mesh.metadata" (list $ $key false) }}
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes]
    verbs: [list, watch]
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes/status]
    verbs: [patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, managedclustersets, managedclustersetbindings]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- toYaml $rights.cluster | nindent 2 }}
  {{- if and (eq $key "rbac") $.Values.manageCRD }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [multiclustermeshes.mesh.open-cluster-management.io, meshmembers.mesh.open-cluster-management.io]
    verbs: [list, watch, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "mesh.metadata" (list $ $key true) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "mesh.name" $key }}]
    verbs: [get, create, update]
  # The rosters, which say what every cluster is given. One controller writes them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch{{ if eq $key (include "mesh.rosterWriter" $) }}, get, create, patch, delete{{ end }}]
  {{- with $rights.namespace }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $role := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
{{ include "mesh.metadata" (list $ $key (eq $role "Role")) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ include "mesh.name" $key }}
subjects:
  - kind: ServiceAccount
    name: {{ include "mesh.name" $key }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
