- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
    status:
      clusterStatus:
      - clusterName: east
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: PeersDelivered
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: TrustDelivered
      - clusterName: north
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: PeersDelivered
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: TrustDelivered
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: PeersDelivered
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: TrustDelivered
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 3 of 3 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: DeliveryReady
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 3 of 3 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: Ready
      readyClusters: 3/3
- manager: multicluster-mesh-msa-controller
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
    status:
      clusterStatus:
      - clusterName: east
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          message: expires ${east.token-not-after}
          reason: Issued
          status: 'True'
          type: TokenIssued
        identity:
          readerOf: 1
          serial: 1700000000
          sourceOf: 1
          uid: ${east.uid}
      - clusterName: north
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          message: expires ${north.token-not-after}
          reason: Issued
          status: 'True'
          type: TokenIssued
        identity:
          readerOf: 1
          serial: 1700000000
          sourceOf: 1
          uid: ${north.uid}
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          message: expires ${west.token-not-after}
          reason: Issued
          status: 'True'
          type: TokenIssued
        identity:
          readerOf: 1
          serial: 1700000000
          sourceOf: 1
          uid: ${west.uid}
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 3 of 3 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: IdentitiesReady
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: round 1 is complete
        observedGeneration: 1
        reason: Revoked
        status: 'True'
        type: Revoked
      revocation:
        firstNameSpent: true
        request: 391552c099c101b1
        rounds: 1
        secretsReadable: true
        started: '2023-11-14T22:13:20Z'
- manager: multicluster-mesh-rbac-controller
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
    status:
      clusterStatus:
      - clusterName: east
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Granted
          status: 'True'
          type: AccessGranted
        grant:
          namespace: open-cluster-management-agent-addon
      - clusterName: north
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Granted
          status: 'True'
          type: AccessGranted
        grant:
          namespace: open-cluster-management-agent-addon
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Granted
          status: 'True'
          type: AccessGranted
        grant:
          namespace: open-cluster-management-agent-addon
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 3 of 3 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: AccessReady
- manager: multicluster-mesh-secret-controller
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
    status:
      clusterStatus:
      - clusterName: east
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Staged
          status: 'True'
          type: RemoteSecretReady
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Issued
          status: 'True'
          type: CertificateIssued
        staged:
          serial: 1700000000
          slot: 0
      - clusterName: north
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Staged
          status: 'True'
          type: RemoteSecretReady
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Issued
          status: 'True'
          type: CertificateIssued
        staged:
          serial: 1700000000
          slot: 1
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Staged
          status: 'True'
          type: RemoteSecretReady
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Issued
          status: 'True'
          type: CertificateIssued
        staged:
          serial: 1700000000
          slot: 2
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 3 of 3 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: SecretsReady
      root:
        certificate: ${root.certificate}
        sha256: ${root.sha256}
        since: '2023-11-14T22:13:20Z'
