apiVersion: v1
kind: Namespace
metadata:
  name: multicluster-mesh-system
