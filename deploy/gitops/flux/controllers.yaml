# The controllers, from a copy of this repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: multicluster-mesh
  namespace: flux-system
spec:
  interval: 1h
  url: https://git.example.com/multicluster-mesh.git
  ref: {tag: v0.3.0}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: multicluster-mesh
  namespace: flux-system
spec:
  interval: 1h
  releaseName: multicluster-mesh
  targetNamespace: multicluster-mesh-system
  chart:
    spec:
      chart: deploy/chart
      sourceRef: {kind: GitRepository, name: multicluster-mesh}
  install: {createNamespace: true, crds: CreateReplace}
  upgrade: {crds: CreateReplace}
  values:
    image:
      repository: registry.example.com/multicluster-mesh
    # Flux replaces the CRDs at each upgrade.
    manageCRD: false
