# What each controller may do, across the hub and in its own namespace. The templates add what all
# four need, and rbac-controller's right to our CRDs. templates/policy.yaml narrows the writes to our own objects.
msa:
  cluster:
    - apiGroups: [authentication.open-cluster-management.io]
      resources: [managedserviceaccounts]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [managedclusteraddons]
      resourceNames: [managed-serviceaccount]
      verbs: [list, watch]
rbac:
  cluster:
    - apiGroups: [work.open-cluster-management.io]
      resources: [manifestworks]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [authentication.open-cluster-management.io]
      resources: [managedserviceaccounts]
      verbs: [list, watch]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [managedclusteraddons]
      resourceNames: [managed-serviceaccount]
      verbs: [list, watch]
secret:
  cluster:
    - apiGroups: [authentication.open-cluster-management.io]
      resources: [managedserviceaccounts]
      verbs: [list, watch]
    - apiGroups: [cert-manager.io]
      resources: [certificates]
      verbs: [get, list, watch, create, patch, delete]
    # Tokens are in the clusters' namespaces and issued CAs in the meshes', and RBAC cannot select by
    # label. cert-manager leaves a CA's key behind when its Certificate goes, so that is deleted too.
    - apiGroups: [""]
      resources: [secrets]
      verbs: [list, watch, delete]
  namespace:
    - apiGroups: [""]
      resources: [secrets]
      verbs: [get, create, patch]
manifestwork:
  cluster:
    - apiGroups: [mesh.open-cluster-management.io]
      resources: [meshmembers]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [addondeploymentconfigs]
      verbs: [list, watch]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [clustermanagementaddons]
      resourceNames: [multicluster-mesh]
      verbs: [list, watch]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [managedclusteraddons]
      resourceNames: [multicluster-mesh]
      verbs: [list, watch, delete]
    # RBAC cannot limit this one to a name.
    - apiGroups: [addon.open-cluster-management.io]
      resources: [managedclusteraddons]
      verbs: [create]
    - apiGroups: [addon.open-cluster-management.io]
      resources: [managedclusteraddons/status]
      resourceNames: [multicluster-mesh]
      verbs: [patch]
    - apiGroups: [work.open-cluster-management.io]
      resources: [manifestworks]
      verbs: [get, list, watch, create, patch, delete]
  namespace:
    - apiGroups: [""]
      resources: [secrets]
      verbs: [list, watch]
