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
          message: expires 2023-11-14T22:13:20Z
          reason: Issued
          status: 'True'
          type: TokenIssued
        identity:
          readerOf: 1
          sourceOf: 1
          uid: ${east.uid}
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          message: expires 2023-11-14T22:13:20Z
          reason: Issued
          status: 'True'
          type: TokenIssued
        identity:
          readerOf: 1
          sourceOf: 1
          uid: ${west.uid}
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 2 of 2 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: IdentitiesReady
      revocation:
        firstNameSpent: false
        relayed: true
        rounds: 0
        secretsReadable: false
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
        staged:
          serial: 0
          slot: 0
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Staged
          status: 'True'
          type: RemoteSecretReady
        staged:
          serial: 0
          slot: 1
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 2 of 2 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: SecretsReady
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
          access: Relayed
          namespace: open-cluster-management-agent-addon
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Granted
          status: 'True'
          type: AccessGranted
        grant:
          access: Relayed
          namespace: open-cluster-management-agent-addon
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 2 of 2 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: AccessReady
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
          reason: Linked
          status: 'True'
          type: LinksHealthy
      - clusterName: west
        conditions:
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Delivered
          status: 'True'
          type: PeersDelivered
        - lastTransitionTime: '2023-11-14T22:13:20Z'
          reason: Linked
          status: 'True'
          type: LinksHealthy
      conditions:
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 2 of 2 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: DeliveryReady
      - lastTransitionTime: '2023-11-14T22:13:20Z'
        message: 2 of 2 clusters ready
        observedGeneration: 1
        reason: Ready
        status: 'True'
        type: Ready
      discovery:
        mode: Relayed
      observedGeneration: 1
      readyClusters: 2/2
      rollout:
        agent:
          lastGood: '"registry.test/multicluster-mesh:1"'
