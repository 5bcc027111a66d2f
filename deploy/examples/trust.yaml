# Discovery and a CA for each cluster. Apply minimal.yaml and cert-manager-root.yaml first.
# Each example is the whole spec of team/prod: applying it withdraws what it leaves out.
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
  namespace: team
spec:
  clusterSet: fleet
  security:
    trust:
      certManager:
        issuerRef:
          name: mesh-root
