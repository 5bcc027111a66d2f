# One mesh for three kinds of cluster, told apart by the ManagedCluster label `kind`. The spec is for OpenShift,
# with OpenShift Service Mesh 3 and a load balancer. Before you apply it, see mixed-fleet/edge-addon.yaml.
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
  controlPlane:
    istio:
      version: v1.30.3
  overrides:
    # Sail and internal load balancers. Peers dial the publisher, so the API server can stay private.
    - clusterSelector:
        matchLabels: {kind: eks}
      operator: &sail
        name: sailoperator
        source: operatorhubio-catalog
        sourceNamespace: olm
      istio:
        gateway:
          serviceAnnotations: &internal
            service.beta.kubernetes.io/aws-load-balancer-scheme: internal
      publisher:
        serviceType: LoadBalancer
        serviceAnnotations: *internal
    # An edge site calls the others and shares nothing. It gets its gateway only once it shares something.
    - clusterSelector:
        matchLabels: {kind: edge}
      operator: *sail
      istio:
        values:
          global:
            hub: mirror.edge.example/istio
          pilot:
            tolerations: &edge
              - {key: edge, operator: Exists}
        gateway:
          serviceType: NodePort
          tolerations: *edge
      share:
        namespaces: []
