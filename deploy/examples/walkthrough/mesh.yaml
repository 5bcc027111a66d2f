# The whole mesh: the Sail operator, a CA, Istio and an east-west gateway on each cluster.
# Apply minimal.yaml and cert-manager-root.yaml first. docs/walkthrough.md has every step.
# Each example is the whole spec of team/prod: applying it withdraws what it leaves out.
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
  namespace: team
spec:
  clusterSet: fleet
  # For OpenShift Service Mesh 3, write `operator: {}` and name a version of Istio that it has.
  operator:
    name: sailoperator
    source: operatorhubio-catalog
    sourceNamespace: olm
  controlPlane:
    istio:
      version: v1.30.3
  security:
    trust:
      certManager:
        issuerRef:
          name: mesh-root
