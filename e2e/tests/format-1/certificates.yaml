- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata:
      name: team-prod-east-06a51d75f0224915-ca
      namespace: team
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      ownerReferences:
      - apiVersion: mesh.open-cluster-management.io/v1alpha1
        controller: true
        kind: MultiClusterMesh
        name: prod
        uid: ${mesh.uid}
    spec:
      commonName: Istio CA
      duration: 1440h0m0s
      isCA: true
      issuerRef:
        group: cert-manager.io
        kind: Issuer
        name: mesh-root
      privateKey:
        rotationPolicy: Always
      renewBefore: 360h0m0s
      secretName: team-prod-east-06a51d75f0224915-ca
      secretTemplate:
        labels:
          app.kubernetes.io/component: secret-controller
          app.kubernetes.io/managed-by: multicluster-mesh
          mesh.open-cluster-management.io/cluster-name: east
          mesh.open-cluster-management.io/content: issued-ca
          mesh.open-cluster-management.io/mesh-name: prod
          mesh.open-cluster-management.io/mesh-namespace: team
      subject:
        organizationalUnits: [east]
        organizations: [prod]
      uris: ['spiffe://prod/cluster/east/ca/istio-ca']
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata:
      name: team-prod-north-b857c6da5ae80194-ca
      namespace: team
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      ownerReferences:
      - apiVersion: mesh.open-cluster-management.io/v1alpha1
        controller: true
        kind: MultiClusterMesh
        name: prod
        uid: ${mesh.uid}
    spec:
      commonName: Istio CA
      duration: 1440h0m0s
      isCA: true
      issuerRef:
        group: cert-manager.io
        kind: Issuer
        name: mesh-root
      privateKey:
        rotationPolicy: Always
      renewBefore: 360h0m0s
      secretName: team-prod-north-b857c6da5ae80194-ca
      secretTemplate:
        labels:
          app.kubernetes.io/component: secret-controller
          app.kubernetes.io/managed-by: multicluster-mesh
          mesh.open-cluster-management.io/cluster-name: north
          mesh.open-cluster-management.io/content: issued-ca
          mesh.open-cluster-management.io/mesh-name: prod
          mesh.open-cluster-management.io/mesh-namespace: team
      subject:
        organizationalUnits: [north]
        organizations: [prod]
      uris: ['spiffe://prod/cluster/north/ca/istio-ca']
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata:
      name: team-prod-west-61b3623422dd9174-ca
      namespace: team
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      ownerReferences:
      - apiVersion: mesh.open-cluster-management.io/v1alpha1
        controller: true
        kind: MultiClusterMesh
        name: prod
        uid: ${mesh.uid}
    spec:
      commonName: Istio CA
      duration: 1440h0m0s
      isCA: true
      issuerRef:
        group: cert-manager.io
        kind: Issuer
        name: mesh-root
      privateKey:
        rotationPolicy: Always
      renewBefore: 360h0m0s
      secretName: team-prod-west-61b3623422dd9174-ca
      secretTemplate:
        labels:
          app.kubernetes.io/component: secret-controller
          app.kubernetes.io/managed-by: multicluster-mesh
          mesh.open-cluster-management.io/cluster-name: west
          mesh.open-cluster-management.io/content: issued-ca
          mesh.open-cluster-management.io/mesh-name: prod
          mesh.open-cluster-management.io/mesh-namespace: team
      subject:
        organizationalUnits: [west]
        organizations: [prod]
      uris: ['spiffe://prod/cluster/west/ca/istio-ca']
