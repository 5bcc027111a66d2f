- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-links-0
      namespace: east
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: links
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: v1
          kind: Secret
          metadata:
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/content: links
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh-links-0
            namespace: istio-system
          type: Opaque
          decodedData:
            west.json: '{"slot":1,"urls":["https://127.0.0.1:${west.port}"]}'
            west.token.digest: ${west.token-digest}
          data:
            _sealed: ${east.sealed}
            _sealed-to: ${east.sealed-to}
            west.ca: ${west.api-ca-der}
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-links-0
      namespace: west
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: links
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: v1
          kind: Secret
          metadata:
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/content: links
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh-links-0
            namespace: istio-system
          type: Opaque
          decodedData:
            east.json: '{"slot":0,"urls":["https://127.0.0.1:${east.port}"]}'
            east.token.digest: ${east.token-digest}
          data:
            _sealed: ${west.sealed}
            _sealed-to: ${west.sealed-to}
            east.ca: ${east.api-ca-der}
