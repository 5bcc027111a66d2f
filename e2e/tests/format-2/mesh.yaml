- manager: kubectl
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
    spec:
      clusterSet: fleet
      confirmBulkWithdrawal: false
      controlPlane:
        namespace: istio-system
      deletionPolicy: Delete
      rollout:
        maxConcurrency: 25%
        minReady: 0s
      security:
        discovery:
          mode: Relayed
          readSecrets: true
          revokeOnLeave: true
          tokenValidity: 360h
        trust:
          caValidity: 1440h
          rootRotation:
            soak: 25h
            strategy: Overlap
