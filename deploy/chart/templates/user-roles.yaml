apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multicluster-mesh-viewer
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes, meshmembers]
    verbs: [get, list, watch]
---
# Not aggregated into edit or admin: creating a mesh is an admin's power over the clusters of its set.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multicluster-mesh-editor
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [meshmembers]
    verbs: [get, list, watch]
