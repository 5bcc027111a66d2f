- manager: multicluster-mesh-msa-controller
  object:
    apiVersion: authentication.open-cluster-management.io/v1beta1
    kind: ManagedServiceAccount
    metadata:
      name: team-prod-istio-reader-1700000000
      namespace: east
      labels:
        app.kubernetes.io/component: msa-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      rotation:
        enabled: true
        validity: 360h
- manager: multicluster-mesh-msa-controller
  object:
    apiVersion: authentication.open-cluster-management.io/v1beta1
    kind: ManagedServiceAccount
    metadata:
      name: team-prod-istio-reader-1700000000
      namespace: north
      labels:
        app.kubernetes.io/component: msa-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      rotation:
        enabled: true
        validity: 360h
- manager: multicluster-mesh-msa-controller
  object:
    apiVersion: authentication.open-cluster-management.io/v1beta1
    kind: ManagedServiceAccount
    metadata:
      name: team-prod-istio-reader-1700000000
      namespace: west
      labels:
        app.kubernetes.io/component: msa-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      rotation:
        enabled: true
        validity: 360h
