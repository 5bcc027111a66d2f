# The controllers, from a copy of this repository.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: multicluster-mesh
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/multicluster-mesh.git
    targetRevision: v0.3.0
    path: deploy/chart
    helm:
      valuesObject:
        image:
          repository: registry.example.com/multicluster-mesh
        # Argo CD applies the chart's CRDs at each sync.
        manageCRD: false
  destination:
    server: https://kubernetes.default.svc
    namespace: multicluster-mesh-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
# Your meshes, from a folder with files like deploy/examples/minimal.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: meshes
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/fleet.git
    targetRevision: main
    path: meshes
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    # Pruning a mesh would withdraw it from every cluster.
    automated: {prune: false, selfHeal: true}
    # The first sync may come before the CRD.
    retry: {limit: 10}
