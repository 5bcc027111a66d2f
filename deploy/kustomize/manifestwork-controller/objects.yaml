# Generated from deploy/chart by `make generate`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: multicluster-mesh-manifestwork-controller
  namespace: "multicluster-mesh-system"
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multicluster-mesh-manifestwork-controller
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes]
    verbs: [list, watch]
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes/status]
    verbs: [patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, managedclustersets, managedclustersetbindings]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups:
    - mesh.open-cluster-management.io
    resources:
    - meshmembers
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - addon.open-cluster-management.io
    resources:
    - addondeploymentconfigs
    verbs:
    - list
    - watch
  - apiGroups:
    - addon.open-cluster-management.io
    resourceNames:
    - multicluster-mesh
    resources:
    - clustermanagementaddons
    verbs:
    - list
    - watch
  - apiGroups:
    - addon.open-cluster-management.io
    resourceNames:
    - multicluster-mesh
    resources:
    - managedclusteraddons
    verbs:
    - list
    - watch
    - delete
  - apiGroups:
    - addon.open-cluster-management.io
    resources:
    - managedclusteraddons
    verbs:
    - create
  - apiGroups:
    - addon.open-cluster-management.io
    resourceNames:
    - multicluster-mesh
    resources:
    - managedclusteraddons/status
    verbs:
    - patch
  - apiGroups:
    - work.open-cluster-management.io
    resources:
    - manifestworks
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: multicluster-mesh-manifestwork-controller
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: multicluster-mesh-manifestwork-controller
subjects:
  - kind: ServiceAccount
    name: multicluster-mesh-manifestwork-controller
    namespace: "multicluster-mesh-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: multicluster-mesh-manifestwork-controller
  namespace: "multicluster-mesh-system"
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multicluster-mesh-manifestwork-controller]
    verbs: [get, create, update]
  # The rosters, which say what every cluster is given. One controller writes them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, get, create, patch, delete]
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - list
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: multicluster-mesh-manifestwork-controller
  namespace: "multicluster-mesh-system"
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: multicluster-mesh-manifestwork-controller
subjects:
  - kind: ServiceAccount
    name: multicluster-mesh-manifestwork-controller
    namespace: "multicluster-mesh-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: multicluster-mesh-manifestwork-controller
  namespace: "multicluster-mesh-system"
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: manifestwork-controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: multicluster-mesh
      app.kubernetes.io/component: manifestwork-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: manifestwork-controller
        app.kubernetes.io/name: multicluster-mesh
    spec:
      serviceAccountName: multicluster-mesh-manifestwork-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "multicluster-mesh:0.3.0"
          imagePullPolicy: IfNotPresent
          command: [/manifestwork-controller]
          args:
            - --controllers=msa,rbac,secret,manifestwork
            - --withdrawal-delay=1m
            - --restore-grace=1h
            - --log-level=info
            - --log-format=text
            - "--agent-pod={\"imagePullPolicy\":\"IfNotPresent\",\"resources\":{\"limits\":{\"cpu\":\"1\",\"memory\":\"256Mi\"},\"requests\":{\"cpu\":\"10m\",\"memory\":\"32Mi\"}}}"
            - --publisher-port=15017
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
