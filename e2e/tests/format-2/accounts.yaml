- manager: multicluster-mesh-msa-controller
  object:
    apiVersion: authentication.open-cluster-management.io/v1beta1
    kind: ManagedServiceAccount
    metadata:
      name: team-prod-istio-reader
      namespace: east
      labels:
        app.kubernetes.io/component: msa-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        cluster.open-cluster-management.io/backup: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/identity: '0'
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
      name: team-prod-istio-reader
      namespace: west
      labels:
        app.kubernetes.io/component: msa-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        cluster.open-cluster-management.io/backup: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/identity: '0'
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      rotation:
        enabled: true
        validity: 360h
