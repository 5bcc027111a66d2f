# Every field, at its default where it has one. Apply minimal.yaml and cert-manager-root.yaml first.
# Each example is the whole spec of team/prod: applying it withdraws what it leaves out.
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
  namespace: team
spec:
  clusterSet: fleet
  confirmBulkWithdrawal: true
  deletionPolicy: Delete
  suspend: false
  clusterSelector:
    matchExpressions:
      - {key: environment, operator: NotIn, values: [lab]}
  controlPlane:
    namespace: istio-system
  security:
    discovery:
      mode: Relayed
      tokenValidity: 360h
      # Counts only with `mode: Direct`.
      readSecrets: true
      revokeOnLeave: true
    trust:
      certManager:
        issuerRef:
          name: mesh-root
          kind: Issuer
          group: cert-manager.io
  operator:
    name: servicemeshoperator3
    namespace: multicluster-mesh-operator
    channel: stable
    source: redhat-operators
    sourceNamespace: openshift-marketplace
    startingCSV: servicemeshoperator3.v3.1.0
    installPlanApproval: Automatic
  topology:
    links:
      - readers:
          matchLabels: {}
        sources: {}
