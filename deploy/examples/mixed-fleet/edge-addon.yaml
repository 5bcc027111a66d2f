# For the hub's admin: a mirror, a proxy and tolerations for our own pods on the edge site `edge-1`.
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnDeploymentConfig
metadata:
  name: edge
  namespace: multicluster-mesh-system
spec:
  registries:
    - mirror: mirror.edge.example/mesh
  nodePlacement:
    tolerations:
      - {key: edge, operator: Exists}
  proxyConfig:
    httpsProxy: https://proxy.edge.example:3129
    noProxy: .edge.example
    # Replace this with the output of `base64 -w0 proxy-ca.pem`.
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJpekNDQVRHZ0F3SUJBZ0lVTWs1eGFlcW1IUnN4UDAyaGpyM25QZVVPYmJ3d0NnWUlLb1pJemowRUF3SXcKR3pFWk1CY0dBMVVFQXd3UVJYaGhiWEJzWlNCd2NtOTRlU0JEUVRBZUZ3MHlOekF4TURJeE56QTROREphRncwegpOakV5TXpBeE56QTROREphTUJzeEdUQVhCZ05WQkFNTUVFVjRZVzF3YkdVZ2NISnZlSGtnUTBFd1dUQVRCZ2NxCmhrak9QUUlCQmdncWhrak9QUU1CQndOQ0FBU1lMcUdnQVBESldGb1d0Z2RSN3Z3eGcvUXFhZlhnSC9PVklPNXQKUDFXZ3ZBdncyNmRFa2Vla0RCQzBmNzVFbU1PZ0lOKzdqTTN6MTd2SnpvZlNNWnpJbzFNd1VUQWRCZ05WSFE0RQpGZ1FVN1diejRmaEQ1cGlvQVJ6SVNlSWFjUnZGbnM4d0h3WURWUjBqQkJnd0ZvQVU3V2J6NGZoRDVwaW9BUnpJClNlSWFjUnZGbnM4d0R3WURWUjBUQVFIL0JBVXdBd0VCL3pBS0JnZ3Foa2pPUFFRREFnTklBREJGQWlFQTRXQ3AKNWZKaTZpa0VGZDR0T0dreTN4ZjB5ZUdQSTRXYjBRdWY5KzI1QzNjQ0lCazM3NTdMN3JlallMYWdBTkFhUXhlWQpMOTM2NGE5eWxkU01BaTRPc1JReAotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  name: multicluster-mesh
  namespace: edge-1
spec:
  configs:
    - group: addon.open-cluster-management.io
      resource: addondeploymentconfigs
      namespace: multicluster-mesh-system
      name: edge
