- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-cacerts
      namespace: east
      annotations:
        mesh.open-cluster-management.io/namespace: istio-system
        mesh.open-cluster-management.io/step: own
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs:
      - feedbackRules:
        - jsonPaths:
          - name: owner
            path: .metadata.labels.mesh\.open-cluster-management\.io/owner
          type: JSONPaths
        feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: cacerts
          namespace: istio-system
          resource: secrets
        updateStrategy:
          type: Update
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            ca.crt: ${root.certificate}
            tls.crt: ${east.ca-certificate}
            tls.key: ${east.ca-key}
          kind: Secret
          metadata:
            labels:
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/owner: ab0ac7d8bddb5b51
            name: cacerts
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-namespace
      namespace: east
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: namespace
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: SelectivelyOrphan
        selectivelyOrphans:
          orphaningRules:
          - group: ''
            name: istio-system
            namespace: ''
            resource: namespaces
      manifestConfigs:
      - feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: istio-system
          namespace: ''
          resource: namespaces
        updateStrategy:
          type: CreateOnly
      workload:
        manifests:
        - apiVersion: v1
          kind: Namespace
          metadata:
            labels:
              topology.istio.io/network: east
            name: istio-system
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-peers-0
      namespace: east
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: peers
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            north: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${north.api-ca}"
                  server: "https://127.0.0.1:${north.port}"
                name: "north"
              contexts:
              - context:
                  cluster: "north"
                  user: "north"
                name: "north"
              current-context: "north"
              kind: Config
              preferences: {}
              users:
              - name: "north"
                user:
                  token: "${north.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: north
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: north
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-north
            namespace: istio-system
          type: Opaque
        - apiVersion: v1
          decodedData:
            west: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${west.api-ca}"
                  server: "https://127.0.0.1:${west.port}"
                name: "west"
              contexts:
              - context:
                  cluster: "west"
                  user: "west"
                name: "west"
              current-context: "west"
              kind: Config
              preferences: {}
              users:
              - name: "west"
                user:
                  token: "${west.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: west
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: west
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-west
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-rbac-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-rbac
      namespace: east
      labels:
        app.kubernetes.io/component: rbac-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          rules:
          - apiGroups: [config.istio.io, security.istio.io, networking.istio.io, authentication.istio.io, rbac.istio.io,
              telemetry.istio.io, extensions.istio.io]
            resources: ['*']
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [endpoints, pods, services, nodes, replicationcontrollers, namespaces, configmaps]
            verbs: [get, list, watch]
          - apiGroups: [networking.x-k8s.io, gateway.networking.k8s.io]
            resources: [gateways]
            verbs: [get, list, watch]
          - apiGroups: [apiextensions.k8s.io]
            resources: [customresourcedefinitions]
            verbs: [get, list, watch]
          - apiGroups: [discovery.k8s.io]
            resources: [endpointslices]
            verbs: [get, list, watch]
          - apiGroups: [multicluster.x-k8s.io]
            resources: [serviceexports, serviceimports]
            verbs: [get, list, watch]
          - apiGroups: [apps]
            resources: [replicasets]
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [secrets]
            verbs: [get, list, watch]
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: ClusterRole
            name: multicluster-mesh:team:prod
          subjects:
          - kind: ServiceAccount
            name: team-prod-istio-reader-1700000000
            namespace: open-cluster-management-agent-addon
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-cacerts
      namespace: north
      annotations:
        mesh.open-cluster-management.io/namespace: istio-system
        mesh.open-cluster-management.io/step: own
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs:
      - feedbackRules:
        - jsonPaths:
          - name: owner
            path: .metadata.labels.mesh\.open-cluster-management\.io/owner
          type: JSONPaths
        feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: cacerts
          namespace: istio-system
          resource: secrets
        updateStrategy:
          type: Update
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            ca.crt: ${root.certificate}
            tls.crt: ${north.ca-certificate}
            tls.key: ${north.ca-key}
          kind: Secret
          metadata:
            labels:
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/owner: ab0ac7d8bddb5b51
            name: cacerts
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-namespace
      namespace: north
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/content: namespace
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: SelectivelyOrphan
        selectivelyOrphans:
          orphaningRules:
          - group: ''
            name: istio-system
            namespace: ''
            resource: namespaces
      manifestConfigs:
      - feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: istio-system
          namespace: ''
          resource: namespaces
        updateStrategy:
          type: CreateOnly
      workload:
        manifests:
        - apiVersion: v1
          kind: Namespace
          metadata:
            labels:
              topology.istio.io/network: north
            name: istio-system
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-peers-0
      namespace: north
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/content: peers
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            east: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${east.api-ca}"
                  server: "https://127.0.0.1:${east.port}"
                name: "east"
              contexts:
              - context:
                  cluster: "east"
                  user: "east"
                name: "east"
              current-context: "east"
              kind: Config
              preferences: {}
              users:
              - name: "east"
                user:
                  token: "${east.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: east
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: east
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-east
            namespace: istio-system
          type: Opaque
        - apiVersion: v1
          decodedData:
            west: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${west.api-ca}"
                  server: "https://127.0.0.1:${west.port}"
                name: "west"
              contexts:
              - context:
                  cluster: "west"
                  user: "west"
                name: "west"
              current-context: "west"
              kind: Config
              preferences: {}
              users:
              - name: "west"
                user:
                  token: "${west.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: west
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: west
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-west
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-rbac-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-rbac
      namespace: north
      labels:
        app.kubernetes.io/component: rbac-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: north
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          rules:
          - apiGroups: [config.istio.io, security.istio.io, networking.istio.io, authentication.istio.io, rbac.istio.io,
              telemetry.istio.io, extensions.istio.io]
            resources: ['*']
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [endpoints, pods, services, nodes, replicationcontrollers, namespaces, configmaps]
            verbs: [get, list, watch]
          - apiGroups: [networking.x-k8s.io, gateway.networking.k8s.io]
            resources: [gateways]
            verbs: [get, list, watch]
          - apiGroups: [apiextensions.k8s.io]
            resources: [customresourcedefinitions]
            verbs: [get, list, watch]
          - apiGroups: [discovery.k8s.io]
            resources: [endpointslices]
            verbs: [get, list, watch]
          - apiGroups: [multicluster.x-k8s.io]
            resources: [serviceexports, serviceimports]
            verbs: [get, list, watch]
          - apiGroups: [apps]
            resources: [replicasets]
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [secrets]
            verbs: [get, list, watch]
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: ClusterRole
            name: multicluster-mesh:team:prod
          subjects:
          - kind: ServiceAccount
            name: team-prod-istio-reader-1700000000
            namespace: open-cluster-management-agent-addon
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-cacerts
      namespace: west
      annotations:
        mesh.open-cluster-management.io/namespace: istio-system
        mesh.open-cluster-management.io/step: own
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: cacerts
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs:
      - feedbackRules:
        - jsonPaths:
          - name: owner
            path: .metadata.labels.mesh\.open-cluster-management\.io/owner
          type: JSONPaths
        feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: cacerts
          namespace: istio-system
          resource: secrets
        updateStrategy:
          type: Update
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            ca.crt: ${root.certificate}
            tls.crt: ${west.ca-certificate}
            tls.key: ${west.ca-key}
          kind: Secret
          metadata:
            labels:
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/owner: ab0ac7d8bddb5b51
            name: cacerts
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-namespace
      namespace: west
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: namespace
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: SelectivelyOrphan
        selectivelyOrphans:
          orphaningRules:
          - group: ''
            name: istio-system
            namespace: ''
            resource: namespaces
      manifestConfigs:
      - feedbackScrapeType: Poll
        resourceIdentifier:
          group: ''
          name: istio-system
          namespace: ''
          resource: namespaces
        updateStrategy:
          type: CreateOnly
      workload:
        manifests:
        - apiVersion: v1
          kind: Namespace
          metadata:
            labels:
              topology.istio.io/network: west
            name: istio-system
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-peers-0
      namespace: west
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: peers
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: v1
          decodedData:
            east: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${east.api-ca}"
                  server: "https://127.0.0.1:${east.port}"
                name: "east"
              contexts:
              - context:
                  cluster: "east"
                  user: "east"
                name: "east"
              current-context: "east"
              kind: Config
              preferences: {}
              users:
              - name: "east"
                user:
                  token: "${east.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: east
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: east
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-east
            namespace: istio-system
          type: Opaque
        - apiVersion: v1
          decodedData:
            north: |
              apiVersion: v1
              clusters:
              - cluster:
                  certificate-authority-data: "${north.api-ca}"
                  server: "https://127.0.0.1:${north.port}"
                name: "north"
              contexts:
              - context:
                  cluster: "north"
                  user: "north"
                name: "north"
              current-context: "north"
              kind: Config
              preferences: {}
              users:
              - name: "north"
                user:
                  token: "${north.token}"
          kind: Secret
          metadata:
            annotations:
              networking.istio.io/cluster: north
            labels:
              app.kubernetes.io/component: manifestwork-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              istio/multiCluster: 'true'
              mesh.open-cluster-management.io/cluster-name: north
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: istio-remote-secret-north
            namespace: istio-system
          type: Opaque
- manager: multicluster-mesh-rbac-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-rbac
      namespace: west
      labels:
        app.kubernetes.io/component: rbac-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          rules:
          - apiGroups: [config.istio.io, security.istio.io, networking.istio.io, authentication.istio.io, rbac.istio.io,
              telemetry.istio.io, extensions.istio.io]
            resources: ['*']
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [endpoints, pods, services, nodes, replicationcontrollers, namespaces, configmaps]
            verbs: [get, list, watch]
          - apiGroups: [networking.x-k8s.io, gateway.networking.k8s.io]
            resources: [gateways]
            verbs: [get, list, watch]
          - apiGroups: [apiextensions.k8s.io]
            resources: [customresourcedefinitions]
            verbs: [get, list, watch]
          - apiGroups: [discovery.k8s.io]
            resources: [endpointslices]
            verbs: [get, list, watch]
          - apiGroups: [multicluster.x-k8s.io]
            resources: [serviceexports, serviceimports]
            verbs: [get, list, watch]
          - apiGroups: [apps]
            resources: [replicasets]
            verbs: [get, list, watch]
          - apiGroups: ['']
            resources: [secrets]
            verbs: [get, list, watch]
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: ClusterRole
            name: multicluster-mesh:team:prod
          subjects:
          - kind: ServiceAccount
            name: team-prod-istio-reader-1700000000
            namespace: open-cluster-management-agent-addon
