- manager: link-agent
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: multicluster-mesh-last-good-east
      namespace: istio-system
      labels:
        app.kubernetes.io/component: link-agent
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: last-good
      annotations:
        mesh.open-cluster-management.io/mesh: team/prod
      ownerReferences:
      - apiVersion: v1
        kind: ConfigMap
        name: multicluster-mesh-link-agent
        uid: ${west.settings-uid}
    type: Opaque
    decodedData:
      east.json: '{"slot":0,"urls":["https://127.0.0.1:${east.port}"]}'
      east.token: ${east.token}
    data:
      east.ca: ${east.api-ca-der}
- manager: link-agent
  object:
    apiVersion: v1
    kind: Secret
    metadata:
      name: multicluster-mesh-remote-east-tsvt4
      namespace: istio-system
      labels:
        app.kubernetes.io/component: link-agent
        app.kubernetes.io/managed-by: multicluster-mesh
        istio/multiCluster: 'true'
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: remote-secret
      annotations:
        networking.istio.io/cluster: east
      ownerReferences:
      - apiVersion: v1
        kind: ConfigMap
        name: multicluster-mesh-link-agent
        uid: ${west.settings-uid}
    type: Opaque
    decodedData:
      east: |
        apiVersion: v1
        clusters:
        - cluster:
            certificate-authority-data: "${west.relay-ca}"
            server: "${west.relay-url}/clusters/east"
            tls-server-name: multicluster-mesh-link-agent
          name: "east"
        contexts:
        - context:
            cluster: "east"
            user: "east"
          name: "east"
        current-context: "east"
        kind: Config
        users:
        - name: "east"
          user:
            token: "${west.relay-token}"
