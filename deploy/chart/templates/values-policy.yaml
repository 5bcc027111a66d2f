{{- if and .Values.admissionPolicy.enabled (not (include "mesh.lacksPolicies" .)) }}
# A CRD's own rules cannot see fields that its schema does not declare.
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
  {{- $refused := .Files.Get "files/refused-values.yaml" | fromYaml }}
  variables:
    - name: istio
      expression: object.?spec.?controlPlane.?istio.orValue({})
    - name: oldIstio
      expression: "oldObject == null ? {} : oldObject.?spec.?controlPlane.?istio.orValue({})"
    - name: values
      expression: variables.istio.?values.orValue({})
    # Values that are stored already must not keep a mesh from being annotated or suspended.
    - name: valuesAreStored
      expression: variables.values == variables.oldIstio.?values.orValue({})
    - name: advice
      expression: {{ toJson $refused.keys | quote }}
    - name: misplaced
      expression: variables.advice.filter(key, key in variables.values)
    - name: overrides
      expression: object.?spec.?overrides.orValue([])
    - name: overridesAreStored
      expression: oldObject != null && variables.overrides == oldObject.?spec.?overrides.orValue([])
    - name: overridingValues
      expression: variables.overrides.map(o, o.?istio.?values.orValue({})).filter(values, values != null)
    - name: misplacedInOverrides
      expression: variables.advice.filter(key, variables.overridingValues.exists(values, key in values))
    - name: turnsToClusterIP
      expression: >-
        variables.istio.?gateway.?serviceType.orValue('') == 'ClusterIP' &&
        variables.oldIstio.?gateway.?serviceType.orValue('') != 'ClusterIP'
    - name: leavesLoadBalancer
      expression: >-
        variables.istio.?gateway.?serviceType.orValue('LoadBalancer') != 'LoadBalancer' && size(variables.oldIstio) > 0 &&
        variables.oldIstio.?gateway.?serviceType.orValue('LoadBalancer') == 'LoadBalancer'
  validations:
    - expression: variables.valuesAreStored || size(bytes('%s'.format([variables.values]))) <= 32768
      message: spec.controlPlane.istio.values may have at most 32 KiB; shorten it
    - expression: variables.valuesAreStored || size(variables.misplaced) == 0
      messageExpression: >-
        'Sail would drop part of spec.controlPlane.istio.values. ' +
        variables.misplaced.map(key, key + ': ' + variables.advice[key]).join('. ')
    - expression: variables.valuesAreStored || !(variables.values.?profile.orValue('') in {{ toJson $refused.profiles }})
      message: the mesh installs an istiod in sidecar mode only; remove spec.controlPlane.istio.values.profile, or install Istio yourself
    - expression: variables.overridesAreStored || size(bytes('%s'.format([variables.overrides]))) <= 65536
      message: spec.overrides may have at most 64 KiB; shorten it
    - expression: variables.overridesAreStored || size(variables.misplacedInOverrides) == 0
      messageExpression: >-
        'Sail would drop part of an override of istio.values. ' +
        variables.misplacedInOverrides.map(key, key + ': ' + variables.advice[key]).join('. ')
    - expression: >-
        variables.overridesAreStored ||
        variables.overridingValues.all(values, !(values.?profile.orValue('') in {{ toJson $refused.profiles }}))
      message: the mesh installs an istiod in sidecar mode only; remove istio.values.profile from spec.overrides
    - expression: "!variables.turnsToClusterIP || variables.values.?global.?meshNetworks.hasValue()"
      message: a gateway of serviceType ClusterIP has no address; give each network's in spec.controlPlane.istio.values.global.meshNetworks
    # A gateway changes in its cluster's turn, and its readers must know the new address by then.
    - expression: >-
        !variables.leavesLoadBalancer || !variables.values.?global.?meshNetworks.hasValue() ||
        variables.oldIstio.?values.?global.?meshNetworks.hasValue()
      message: add values.global.meshNetworks first, and change serviceType once that is rolled out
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
