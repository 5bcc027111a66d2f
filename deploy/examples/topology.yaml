# Clusters labelled tier=core read every cluster, and every cluster reads them. Edges never read
# each other. Apply minimal.yaml first.
# Each example is the whole spec of team/prod: applying it withdraws what it leaves out.
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
  namespace: team
spec:
  clusterSet: fleet
  topology:
    links:
      - readers:
          matchLabels: {tier: core}
        sources: {}
      - readers: {}
        sources:
          matchLabels: {tier: core}
