- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-agent
      namespace: east
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: east
        mesh.open-cluster-management.io/content: agent
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      annotations:
        mesh.open-cluster-management.io/revision: 9c94d307cb45c4e6
    spec:
      deleteOption:
        propagationPolicy: SelectivelyOrphan
        selectivelyOrphans:
          orphaningRules:
          - group: ''
            name: multicluster-mesh-link-report
            namespace: istio-system
            resource: configmaps
      manifestConfigs:
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: serviceaccounts
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: rbac.authorization.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: roles
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: rbac.authorization.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: rolebindings
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: configmaps
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: services
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: networking.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: networkpolicies
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: policy
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: poddisruptionbudgets
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - feedbackRules:
        - jsonPaths:
          - name: generation
            path: .metadata.generation
          - name: observedGeneration
            path: .status.observedGeneration
          - name: replicas
            path: .status.replicas
          - name: updatedReplicas
            path: .status.updatedReplicas
          - name: availableReplicas
            path: .status.availableReplicas
          type: JSONPaths
        resourceIdentifier:
          group: apps
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: deployments
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: coordination.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: leases
        updateStrategy:
          type: CreateOnly
      - feedbackRules:
        - jsonPaths:
          - name: report
            path: .data.report
          type: JSONPaths
        resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-report
          namespace: istio-system
          resource: configmaps
        updateStrategy:
          type: ReadOnly
      workload:
        manifests:
        - apiVersion: v1
          kind: ServiceAccount
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: Role
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          rules:
          - apiGroups:
            - ''
            resources:
            - secrets
            verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
            - list
            - watch
            - create
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh-link-report
            resources:
            - configmaps
            verbs:
            - update
            - patch
            - delete
          - apiGroups:
            - ''
            resourceNames:
            - istio-system
            resources:
            - namespaces
            verbs:
            - get
          - apiGroups:
            - apps
            resources:
            - deployments
            verbs:
            - list
            - watch
          - apiGroups:
            - networking.k8s.io
            resources:
            - networkpolicies
            verbs:
            - list
            - watch
          - apiGroups:
            - coordination.k8s.io
            resourceNames:
            - multicluster-mesh-link-agent
            resources:
            - leases
            verbs:
            - get
            - create
            - update
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: Role
            name: multicluster-mesh-link-agent
          subjects:
          - kind: ServiceAccount
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          data:
            settings: '{"mesh":"team/prod","cluster":"east","mode":"Relayed","directSecrets":false,"restoreGraceSeconds":3600}'
          kind: ConfigMap
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          kind: Service
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            ports:
            - name: https
              port: 8443
              protocol: TCP
            selector:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/name: multicluster-mesh
        - apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            ingress:
            - from:
              - podSelector: {}
              ports:
              - port: 8443
                protocol: TCP
            - ports:
              - port: 8080
                protocol: TCP
              - port: 8081
                protocol: TCP
            podSelector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            policyTypes:
            - Ingress
        - apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            maxUnavailable: 1
            selector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            unhealthyPodEvictionPolicy: AlwaysAllow
        - apiVersion: apps/v1
          kind: Deployment
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            replicas: 2
            selector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            strategy:
              rollingUpdate:
                maxSurge: 1
                maxUnavailable: 0
              type: RollingUpdate
            template:
              metadata:
                labels:
                  app.kubernetes.io/component: link-agent
                  app.kubernetes.io/name: multicluster-mesh
                  istio.io/dataplane-mode: none
                  sidecar.istio.io/inject: 'false'
              spec:
                affinity:
                  podAntiAffinity:
                    preferredDuringSchedulingIgnoredDuringExecution:
                    - podAffinityTerm:
                        labelSelector:
                          matchLabels:
                            app.kubernetes.io/component: link-agent
                            app.kubernetes.io/name: multicluster-mesh
                        topologyKey: kubernetes.io/hostname
                      weight: 100
                containers:
                - args:
                  - --listen=:8443
                  command:
                  - /link-agent
                  env:
                  - name: POD_NAME
                    valueFrom:
                      fieldRef:
                        fieldPath: metadata.name
                  - name: POD_NAMESPACE
                    valueFrom:
                      fieldRef:
                        fieldPath: metadata.namespace
                  image: registry.test/multicluster-mesh:1
                  imagePullPolicy: IfNotPresent
                  livenessProbe:
                    failureThreshold: 6
                    httpGet:
                      path: /healthz
                      port: health
                    timeoutSeconds: 5
                  name: link-agent
                  ports:
                  - containerPort: 8443
                    name: https
                    protocol: TCP
                  - containerPort: 8080
                    name: metrics
                    protocol: TCP
                  - containerPort: 8081
                    name: health
                    protocol: TCP
                  readinessProbe:
                    httpGet:
                      path: /readyz
                      port: health
                    periodSeconds: 2
                    timeoutSeconds: 5
                  resources:
                    limits:
                      memory: 256Mi
                    requests:
                      cpu: 10m
                      memory: 32Mi
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop:
                      - ALL
                    readOnlyRootFilesystem: true
                enableServiceLinks: false
                securityContext:
                  runAsNonRoot: true
                  seccompProfile:
                    type: RuntimeDefault
                serviceAccountName: multicluster-mesh-link-agent
        - apiVersion: coordination.k8s.io/v1
          kind: Lease
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          kind: ConfigMap
          metadata:
            name: multicluster-mesh-link-report
            namespace: istio-system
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
      - resourceIdentifier:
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
      annotations:
        mesh.open-cluster-management.io/access: Relayed
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: Role
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
            namespace: istio-system
          rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - list
            - watch
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
            namespace: istio-system
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: Role
            name: multicluster-mesh:team:prod
          subjects:
          - kind: ServiceAccount
            name: team-prod-istio-reader
            namespace: open-cluster-management-agent-addon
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
          - apiGroups:
            - ''
            resources:
            - namespaces
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - nodes
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - pods
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - services
            verbs:
            - list
            - watch
          - apiGroups:
            - discovery.k8s.io
            resources:
            - endpointslices
            verbs:
            - list
            - watch
          - apiGroups:
            - apiextensions.k8s.io
            resources:
            - customresourcedefinitions
            verbs:
            - list
            - watch
          - apiGroups:
            - networking.istio.io
            resources:
            - workloadentries
            verbs:
            - list
            - watch
          - apiGroups:
            - gateway.networking.k8s.io
            resources:
            - gateways
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh:none
            resources:
            - secrets
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh:none
            resources:
            - configmaps
            verbs:
            - list
            - watch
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
            name: team-prod-istio-reader
            namespace: open-cluster-management-agent-addon
- manager: multicluster-mesh-manifestwork-controller
  object:
    apiVersion: work.open-cluster-management.io/v1
    kind: ManifestWork
    metadata:
      name: team-prod-ab0ac7d8bddb5b51-agent
      namespace: west
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/managed-by: multicluster-mesh
        mesh.open-cluster-management.io/cluster-name: west
        mesh.open-cluster-management.io/content: agent
        mesh.open-cluster-management.io/mesh-name: prod
        mesh.open-cluster-management.io/mesh-namespace: team
      annotations:
        mesh.open-cluster-management.io/revision: 9c94d307cb45c4e6
    spec:
      deleteOption:
        propagationPolicy: SelectivelyOrphan
        selectivelyOrphans:
          orphaningRules:
          - group: ''
            name: multicluster-mesh-link-report
            namespace: istio-system
            resource: configmaps
      manifestConfigs:
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: serviceaccounts
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: rbac.authorization.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: roles
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: rbac.authorization.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: rolebindings
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: configmaps
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: services
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: networking.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: networkpolicies
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: policy
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: poddisruptionbudgets
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - feedbackRules:
        - jsonPaths:
          - name: generation
            path: .metadata.generation
          - name: observedGeneration
            path: .status.observedGeneration
          - name: replicas
            path: .status.replicas
          - name: updatedReplicas
            path: .status.updatedReplicas
          - name: availableReplicas
            path: .status.availableReplicas
          type: JSONPaths
        resourceIdentifier:
          group: apps
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: deployments
        updateStrategy:
          serverSideApply:
            force: true
          type: ServerSideApply
      - resourceIdentifier:
          group: coordination.k8s.io
          name: multicluster-mesh-link-agent
          namespace: istio-system
          resource: leases
        updateStrategy:
          type: CreateOnly
      - feedbackRules:
        - jsonPaths:
          - name: report
            path: .data.report
          type: JSONPaths
        resourceIdentifier:
          group: ''
          name: multicluster-mesh-link-report
          namespace: istio-system
          resource: configmaps
        updateStrategy:
          type: ReadOnly
      workload:
        manifests:
        - apiVersion: v1
          kind: ServiceAccount
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: Role
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          rules:
          - apiGroups:
            - ''
            resources:
            - secrets
            verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
            - list
            - watch
            - create
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh-link-report
            resources:
            - configmaps
            verbs:
            - update
            - patch
            - delete
          - apiGroups:
            - ''
            resourceNames:
            - istio-system
            resources:
            - namespaces
            verbs:
            - get
          - apiGroups:
            - apps
            resources:
            - deployments
            verbs:
            - list
            - watch
          - apiGroups:
            - networking.k8s.io
            resources:
            - networkpolicies
            verbs:
            - list
            - watch
          - apiGroups:
            - coordination.k8s.io
            resourceNames:
            - multicluster-mesh-link-agent
            resources:
            - leases
            verbs:
            - get
            - create
            - update
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: Role
            name: multicluster-mesh-link-agent
          subjects:
          - kind: ServiceAccount
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          data:
            settings: '{"mesh":"team/prod","cluster":"west","mode":"Relayed","directSecrets":false,"restoreGraceSeconds":3600}'
          kind: ConfigMap
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          kind: Service
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            ports:
            - name: https
              port: 8443
              protocol: TCP
            selector:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/name: multicluster-mesh
        - apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            ingress:
            - from:
              - podSelector: {}
              ports:
              - port: 8443
                protocol: TCP
            - ports:
              - port: 8080
                protocol: TCP
              - port: 8081
                protocol: TCP
            podSelector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            policyTypes:
            - Ingress
        - apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            maxUnavailable: 1
            selector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            unhealthyPodEvictionPolicy: AlwaysAllow
        - apiVersion: apps/v1
          kind: Deployment
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
          spec:
            replicas: 2
            selector:
              matchLabels:
                app.kubernetes.io/component: link-agent
                app.kubernetes.io/name: multicluster-mesh
            strategy:
              rollingUpdate:
                maxSurge: 1
                maxUnavailable: 0
              type: RollingUpdate
            template:
              metadata:
                labels:
                  app.kubernetes.io/component: link-agent
                  app.kubernetes.io/name: multicluster-mesh
                  istio.io/dataplane-mode: none
                  sidecar.istio.io/inject: 'false'
              spec:
                affinity:
                  podAntiAffinity:
                    preferredDuringSchedulingIgnoredDuringExecution:
                    - podAffinityTerm:
                        labelSelector:
                          matchLabels:
                            app.kubernetes.io/component: link-agent
                            app.kubernetes.io/name: multicluster-mesh
                        topologyKey: kubernetes.io/hostname
                      weight: 100
                containers:
                - args:
                  - --listen=:8443
                  command:
                  - /link-agent
                  env:
                  - name: POD_NAME
                    valueFrom:
                      fieldRef:
                        fieldPath: metadata.name
                  - name: POD_NAMESPACE
                    valueFrom:
                      fieldRef:
                        fieldPath: metadata.namespace
                  image: registry.test/multicluster-mesh:1
                  imagePullPolicy: IfNotPresent
                  livenessProbe:
                    failureThreshold: 6
                    httpGet:
                      path: /healthz
                      port: health
                    timeoutSeconds: 5
                  name: link-agent
                  ports:
                  - containerPort: 8443
                    name: https
                    protocol: TCP
                  - containerPort: 8080
                    name: metrics
                    protocol: TCP
                  - containerPort: 8081
                    name: health
                    protocol: TCP
                  readinessProbe:
                    httpGet:
                      path: /readyz
                      port: health
                    periodSeconds: 2
                    timeoutSeconds: 5
                  resources:
                    limits:
                      memory: 256Mi
                    requests:
                      cpu: 10m
                      memory: 32Mi
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop:
                      - ALL
                    readOnlyRootFilesystem: true
                enableServiceLinks: false
                securityContext:
                  runAsNonRoot: true
                  seccompProfile:
                    type: RuntimeDefault
                serviceAccountName: multicluster-mesh-link-agent
        - apiVersion: coordination.k8s.io/v1
          kind: Lease
          metadata:
            labels:
              app.kubernetes.io/component: link-agent
              app.kubernetes.io/managed-by: multicluster-mesh
              app.kubernetes.io/name: multicluster-mesh
            name: multicluster-mesh-link-agent
            namespace: istio-system
        - apiVersion: v1
          kind: ConfigMap
          metadata:
            name: multicluster-mesh-link-report
            namespace: istio-system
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
      - resourceIdentifier:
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
      annotations:
        mesh.open-cluster-management.io/access: Relayed
    spec:
      deleteOption:
        propagationPolicy: Foreground
      manifestConfigs: []
      workload:
        manifests:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: Role
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
            namespace: istio-system
          rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - list
            - watch
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            labels:
              app.kubernetes.io/component: rbac-controller
              app.kubernetes.io/managed-by: multicluster-mesh
              mesh.open-cluster-management.io/mesh-name: prod
              mesh.open-cluster-management.io/mesh-namespace: team
            name: multicluster-mesh:team:prod
            namespace: istio-system
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: Role
            name: multicluster-mesh:team:prod
          subjects:
          - kind: ServiceAccount
            name: team-prod-istio-reader
            namespace: open-cluster-management-agent-addon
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
          - apiGroups:
            - ''
            resources:
            - namespaces
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - nodes
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - pods
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resources:
            - services
            verbs:
            - list
            - watch
          - apiGroups:
            - discovery.k8s.io
            resources:
            - endpointslices
            verbs:
            - list
            - watch
          - apiGroups:
            - apiextensions.k8s.io
            resources:
            - customresourcedefinitions
            verbs:
            - list
            - watch
          - apiGroups:
            - networking.istio.io
            resources:
            - workloadentries
            verbs:
            - list
            - watch
          - apiGroups:
            - gateway.networking.k8s.io
            resources:
            - gateways
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh:none
            resources:
            - secrets
            verbs:
            - list
            - watch
          - apiGroups:
            - ''
            resourceNames:
            - multicluster-mesh:none
            resources:
            - configmaps
            verbs:
            - list
            - watch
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
            name: team-prod-istio-reader
            namespace: open-cluster-management-agent-addon
