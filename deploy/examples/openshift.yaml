# trust.yaml with OpenShift Service Mesh 3, which is what the operator's defaults name.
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
  operator: {}
