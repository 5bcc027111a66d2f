- manager: kubectl
  object:
    apiVersion: mesh.open-cluster-management.io/v1alpha1
    kind: MultiClusterMesh
    metadata:
      name: prod
      namespace: team
      annotations:
        mesh.open-cluster-management.io/rotate-identities: '1'
    spec:
      clusterSet: fleet
      controlPlane:
        namespace: istio-system
      security:
        discovery:
          readSecrets: true
          revokeOnLeave: true
          tokenValidity: 360h
        trust:
          certManager:
            issuerRef:
              group: cert-manager.io
              kind: Issuer
              name: mesh-root
