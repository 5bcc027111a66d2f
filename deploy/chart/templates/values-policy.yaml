{{- if and .Values.admissionPolicy.enabled (not (include "mesh.lacksPolicies" .)) }}
# A CRD's own rules cannot measure fields that its schema does not declare.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: multicluster-mesh-istio-values
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mesh.open-cluster-management.io]
        apiVersions: ["*"]
        resources: [multiclustermeshes]
        operations: [CREATE, UPDATE]
  variables:
    - name: values
      expression: object.?spec.?controlPlane.?istio.?values.orValue({})
  validations:
    # Values that are stored already must not keep a mesh from being annotated or suspended.
    - expression: >-
        (oldObject != null && variables.values == oldObject.?spec.?controlPlane.?istio.?values.orValue({})) ||
        size(bytes('%s'.format([variables.values]))) <= 32768
      message: spec.controlPlane.istio.values may have at most 32 KiB; shorten it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: multicluster-mesh-istio-values
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  policyName: multicluster-mesh-istio-values
  validationActions: [Deny]
{{- end }}
