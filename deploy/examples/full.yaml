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
    # It can be set once, and never removed.
    # trustDomain: cluster.local
    # Installs Istio, which then stays on the clusters with its CA and its operator.
    # istio:
    #   version: v1.30.3
    #   values: {meshConfig: {accessLogFile: /dev/stdout}}
    #   cni: Auto
    #   gateway:
    #     serviceType: LoadBalancer
    #     serviceAnnotations: {}
    #     sourceRanges: [198.51.100.0/24]
    #     loadBalancerClass: example.com/internal
    #     replicas: 2
    #     resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 2, memory: 1Gi}}
    #     nodeSelector: {}
    #     tolerations: []
  publisher:
    serviceType: ClusterIP
    # For a LoadBalancer:
    # serviceAnnotations: {}
    # sourceRanges: [198.51.100.0/24]
  # Without this, every namespace is shared.
  # share:
  #   namespaces: [shop]
  rollout:
    canary:
      matchLabels: {stage: canary}
    maxConcurrency: 25%
    minReady: 1m
    progressDeadline: 10m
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
      caValidity: 1440h
      # privateKey: {algorithm: RSA, size: 2048}
      # From `openssl x509 -in root.pem -noout -fingerprint -sha256`. Naming another root starts a rotation.
      # root: "AB:CD:..."
      rootRotation:
        strategy: Overlap
        soak: 25h
  operator:
    name: servicemeshoperator3
    namespace: multicluster-mesh-operator
    channel: stable
    source: redhat-operators
    sourceNamespace: openshift-marketplace
    startingCSV: servicemeshoperator3.v3.1.0
    installPlanApproval: Automatic
  # See mixed-fleet.yaml.
  # overrides: []
  topology:
    links:
      - readers:
          matchLabels: {}
        sources: {}
