{{- if and .Values.admissionPolicy.enabled (not (include "mesh.lacksPolicies" .)) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: multicluster-mesh-own-objects
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $group, $resources := dict
        "" "secrets, configmaps"
        "addon.open-cluster-management.io" "managedclusteraddons"
        "authentication.open-cluster-management.io" "managedserviceaccounts"
        "cert-manager.io" "certificates"
        "work.open-cluster-management.io" "manifestworks" }}
      - apiGroups: [{{ quote $group }}]
        apiVersions: ["*"]
        resources: [{{ $resources }}]
        operations: [CREATE, UPDATE, DELETE]
      {{- end }}
  matchConditions:
    # Any namespace matches, since kustomize can move the accounts and would not rewrite this.
    - name: by-a-controller
      expression: >-
        has(request.userInfo.username) && request.userInfo.username.matches(
        '^system:serviceaccount:[^:]+:{{ include "mesh.name" "(msa|rbac|secret|manifestwork)" }}$')
  variables:
    - name: accountNamespace
      expression: request.userInfo.username.split(':')[2]
    # A controller's field manager has the name of its account.
    - name: manager
      expression: request.userInfo.username.split(':')[3]
    # The request has no name when a collection is deleted.
    - name: name
      expression: "object == null ? oldObject.metadata.name : object.metadata.name"
    - name: isNamedAsCA
      expression: variables.name.matches('-[0-9a-f]{16}-ca$')
  validations:
    # The stored object is judged, so a controller cannot make one its own by labelling it.
    - expression: >-
        oldObject == null ||
        oldObject.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'multicluster-mesh' ||
        oldObject.metadata.?managedFields.orValue([]).exists(entry, entry.?manager.orValue('') == variables.manager)
      message: the object has neither our managed-by label nor this controller's field manager
      reason: Forbidden
    - expression: >-
        object == null ||
        object.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'multicluster-mesh'
      message: what a controller writes must have our managed-by label
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'secrets' ||
        request.namespace == variables.accountNamespace || variables.isNamedAsCA
      message: outside the controllers' namespace, only the Secret of a cluster's CA may be deleted
      reason: Forbidden
    # Kubernetes would fill it with the token of another controller.
    - expression: >-
        request.resource.resource != 'secrets' || object == null ||
        object.?type.orValue('') != 'kubernetes.io/service-account-token'
      message: a controller may not ask for a ServiceAccount's token
      reason: Forbidden
    # cert-manager overwrites and labels whichever Secret a Certificate names.
    - expression: >-
        request.resource.resource != 'certificates' || object == null ||
        (variables.isNamedAsCA && object.?spec.?secretName.orValue('') == variables.name)
      message: a Certificate and its Secret must both have the name of a cluster's CA
      reason: Forbidden
    # OCM would install another add-on's agent on the cluster.
    - expression: request.resource.resource != 'managedclusteraddons' || variables.name == 'multicluster-mesh'
      message: a ManagedClusterAddOn must have the name of our add-on
      reason: Forbidden
    # The add-on writes a ServiceAccount and a Secret with the same name.
    - expression: >-
        request.resource.resource != 'managedserviceaccounts' || oldObject != null ||
        variables.name.matches('-istio-reader(-[0-9]+)?$')
      message: a ManagedServiceAccount must have the name of a mesh's reader
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: multicluster-mesh-own-objects
  labels:
    {{- include "mesh.labels" . | nindent 4 }}
spec:
  policyName: multicluster-mesh-own-objects
  validationActions: [Deny]
{{- end }}
