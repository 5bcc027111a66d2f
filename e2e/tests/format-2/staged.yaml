- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-east-06a51d75f0224915-remote-secret
      namespace: multicluster-mesh-system
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: remote-secret
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      annotations:
        mesh.open-cluster-management.io/address: https://127.0.0.1:${east.port}/
        mesh.open-cluster-management.io/cluster-id: east
        mesh.open-cluster-management.io/identity: '0'
        mesh.open-cluster-management.io/not-after: ${east.token-not-after}
        mesh.open-cluster-management.io/not-before: ${east.token-not-before}
        mesh.open-cluster-management.io/slot: '0'
        networking.istio.io/cluster: east
    type: Opaque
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
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: team-prod-west-61b3623422dd9174-remote-secret
      namespace: multicluster-mesh-system
      labels:
        app.kubernetes.io/component: secret-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: remote-secret
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      annotations:
        mesh.open-cluster-management.io/address: https://127.0.0.1:${west.port}/
        mesh.open-cluster-management.io/cluster-id: west
        mesh.open-cluster-management.io/identity: '0'
        mesh.open-cluster-management.io/not-after: ${west.token-not-after}
        mesh.open-cluster-management.io/not-before: ${west.token-not-before}
        mesh.open-cluster-management.io/slot: '1'
        networking.istio.io/cluster: west
    type: Opaque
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
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: v1
    data:
      roster.json: '{"meshUid":"${mesh.uid}","began":"2023-11-14T22:13:20Z","spec":{"clusterSet":"fleet","controlPlane":{"namespace":"istio-system"},"security":{"discovery":{"mode":"Relayed","tokenValidity":"360h","readSecrets":true,"revokeOnLeave":true},"trust":{"rootRotation":{"strategy":"Overlap","soak":"25h"},"caValidity":"1440h"}},"rollout":{"maxConcurrency":"25%","minReady":"0s"},"confirmBulkWithdrawal":false,"deletionPolicy":"Delete"},"clusters":{"east":{"uid":"${east.whole-uid}","readerOf":1,"sourceOf":1,"slot":0},"west":{"uid":"${west.whole-uid}","readerOf":1,"sourceOf":1,"slot":1}}}'
    kind: ConfigMap
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-roster
      namespace: multicluster-mesh-system
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        cluster.open-cluster-management.io/backup: multicluster-mesh
        mesh.open-cluster-management.io/content: roster
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
