- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-root
      namespace: multicluster-mesh-system
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/content: root
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      ca.crt: ${root.certificate}
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-east-06a51d75f0224915-cacerts
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/not-after: ${east.ca-not-after}
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      ca.crt: ${root.certificate}
      tls.crt: ${east.ca-certificate}
      tls.key: ${east.ca-key}
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-east-06a51d75f0224915-remote-secret
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/address: https://127.0.0.1:${east.port}/
        mesh.open-cluster-management.io/cluster-id: east
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/not-after: ${east.token-not-after}
        mesh.open-cluster-management.io/not-before: ${east.token-not-before}
        mesh.open-cluster-management.io/slot: '0'
        networking.istio.io/cluster: east
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: remote-secret
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      east: |
        apiVersion: v1
        clusters:
        - cluster:
            certificate-authority-data: "${east.api-ca}"
            server: "https://127.0.0.1:${east.port}"
          name: "east"
        contexts:
        - context:
            cluster: "east"
            user: "east"
          name: "east"
        current-context: "east"
        kind: Config
        preferences: {}
        users:
        - name: "east"
          user:
            token: "${east.token}"
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-north-b857c6da5ae80194-cacerts
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/not-after: ${north.ca-not-after}
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      ca.crt: ${root.certificate}
      tls.crt: ${north.ca-certificate}
      tls.key: ${north.ca-key}
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-north-b857c6da5ae80194-remote-secret
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/address: https://127.0.0.1:${north.port}/
        mesh.open-cluster-management.io/cluster-id: north
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/not-after: ${north.token-not-after}
        mesh.open-cluster-management.io/not-before: ${north.token-not-before}
        mesh.open-cluster-management.io/slot: '1'
        networking.istio.io/cluster: north
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/content: remote-secret
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      north: |
        apiVersion: v1
        clusters:
        - cluster:
            certificate-authority-data: "${north.api-ca}"
            server: "https://127.0.0.1:${north.port}"
          name: "north"
        contexts:
        - context:
            cluster: "north"
            user: "north"
          name: "north"
        current-context: "north"
        kind: Config
        preferences: {}
        users:
        - name: "north"
          user:
            token: "${north.token}"
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-west-61b3623422dd9174-cacerts
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/not-after: ${west.ca-not-after}
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      ca.crt: ${root.certificate}
      tls.crt: ${west.ca-certificate}
      tls.key: ${west.ca-key}
    type: Opaque
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-west-61b3623422dd9174-remote-secret
      namespace: multicluster-mesh-system
      annotations:
        mesh.open-cluster-management.io/address: https://127.0.0.1:${west.port}/
        mesh.open-cluster-management.io/cluster-id: west
        mesh.open-cluster-management.io/identity: '1700000000'
        mesh.open-cluster-management.io/not-after: ${west.token-not-after}
        mesh.open-cluster-management.io/not-before: ${west.token-not-before}
        mesh.open-cluster-management.io/slot: '2'
        networking.istio.io/cluster: west
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: remote-secret
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    decodedData:
      west: |
        apiVersion: v1
        clusters:
        - cluster:
            certificate-authority-data: "${west.api-ca}"
            server: "https://127.0.0.1:${west.port}"
          name: "west"
        contexts:
        - context:
            cluster: "west"
            user: "west"
          name: "west"
        current-context: "west"
        kind: Config
        preferences: {}
        users:
        - name: "west"
          user:
            token: "${west.token}"
    type: Opaque
