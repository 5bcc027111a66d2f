{{- if .Values.clusterManagementAddOn.enabled }}
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  name: multicluster-mesh
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  addOnMeta:
    displayName: Multicluster Mesh
    description: Joins the clusters of a ManagedClusterSet into one Istio mesh.
  supportedConfigs:
    - group: addon.open-cluster-management.io
      resource: addondeploymentconfigs
      {{- with .Values.clusterManagementAddOn.defaultConfig }}
      defaultConfig:
        namespace: {{ .namespace | default $.Release.Namespace | quote }}
        name: {{ required "clusterManagementAddOn.defaultConfig needs a name" .name | quote }}
      {{- end }}
  installStrategy:
    type: Manual
{{- end }}
