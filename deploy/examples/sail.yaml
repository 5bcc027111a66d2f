# trust.yaml with the Sail operator, on clusters whose OLM has the OperatorHub catalog.
# On OpenShift, the source is community-operators in openshift-marketplace.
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
  operator:
    name: sailoperator
    source: operatorhubio-catalog
    sourceNamespace: olm
