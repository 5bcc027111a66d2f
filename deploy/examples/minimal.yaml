# Endpoint discovery between all clusters of the ManagedClusterSet "fleet". Trust and Istio stay yours.
# Each example is the whole spec of team/prod: applying it withdraws what it leaves out.
apiVersion: v1
kind: Namespace
metadata:
  name: team
---
# A hub admin's consent that this namespace may use the set.
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata:
  name: fleet
  namespace: team
spec:
  clusterSet: fleet
---
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
  namespace: team
spec:
  clusterSet: fleet
