{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: multicluster-mesh
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: multicluster-mesh
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty `from` would admit everyone. Probes need no rule, since they come from the node. */}}
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports:
        - {protocol: TCP, port: 8080}
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
