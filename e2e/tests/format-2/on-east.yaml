- manager: link-agent
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: multicluster-mesh-last-good-west
      namespace: istio-system
      labels:
        app.kubernetes.io/component: link-agent
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: last-good
      annotations:
        mesh.open-cluster-management.io/mesh: team/prod
      ownerReferences:
      - apiVersion: v1
        kind: ConfigMap
        name: multicluster-mesh-link-agent
        uid: ${east.settings-uid}
    type: Opaque
    decodedData:
      west.json: '{"slot":0,"urls":["https://127.0.0.1:${west.port}"]}'
      west.token: ${west.token}
    data:
      west.ca: ${west.api-ca-der}
- manager: link-agent
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: multicluster-mesh-remote-west-4ljfl
      namespace: istio-system
      labels:
        app.kubernetes.io/component: link-agent
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: remote-secret
      annotations:
        networking.istio.io/cluster: west
      ownerReferences:
      - apiVersion: v1
        kind: ConfigMap
        name: multicluster-mesh-link-agent
        uid: ${east.settings-uid}
    type: Opaque
    decodedData:
      west: |
        apiVersion: v1
        clusters:
        - cluster:
            certificate-authority-data: "${east.relay-ca}"
            server: "${east.relay-url}/clusters/west"
            tls-server-name: multicluster-mesh-link-agent
          name: "west"
        contexts:
        - context:
            cluster: "west"
            user: "west"
          name: "west"
        current-context: "west"
        kind: Config
        users:
        - name: "west"
          user:
            token: "${east.relay-token}"
