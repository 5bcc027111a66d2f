# Only for a mesh without controlPlane.istio, or a cluster that has opted out of it.
# For each managed cluster, not the hub. Apply it once the mesh is Ready: an istiod that starts
# before its CA has arrived signs for itself until it is restarted. OpenShift also needs an IstioCNI.
apiVersion: sailoperator.io/v1
kind: Istio
metadata:
  name: default
spec:
  # Set `version` to one that docs/direct.md lists as safe, if the mesh is Direct.

  # The mesh's controlPlane.namespace.
  namespace: istio-system
  values:
    pilot:
      env:
        # Lets istiod follow a change of root without a restart.
        ISTIO_MULTIROOT_MESH: "true"
        # Keeps a new istiod from getting ready without its peers' endpoints while the link agent restarts.
        PILOT_REMOTE_CLUSTER_TIMEOUT: 3m
    global:
      # The same on every cluster.
      meshID: prod
      multiCluster:
        # The ManagedCluster's name, or its cluster-id annotation.
        clusterName: east
      # The topology.istio.io/network label of the namespace above.
      network: east
