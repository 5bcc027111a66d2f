# Your meshes, from a folder with files like deploy/examples/minimal.yaml.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: meshes
  namespace: flux-system
spec:
  interval: 10m
  # The first attempt may come before the CRD.
  retryInterval: 1m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./meshes
  # Pruning a mesh would withdraw it from every cluster.
  prune: false
  wait: true
  # It has to cover a rollout to all clusters.
  timeout: 30m
