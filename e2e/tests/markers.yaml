# One object of each kind that a publisher serves. What peers must not get says do-not-leak.
# The test adds annotations and a finalizer to each.
- apiVersion: v1
  kind: Namespace
  metadata: {name: planted}
- apiVersion: v1
  kind: ServiceAccount
  metadata: {namespace: planted, name: default}
- apiVersion: v1
  kind: Secret
  metadata: {namespace: istio-system, name: do-not-leak}
- apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: istio-system, name: istio-do-not-leak}
  data: {password: do-not-leak}
- apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: istio-system, name: istio, labels: {team: do-not-leak}}
  binaryData: {do-not-leak: ""}
  data:
    meshNetworks: do-not-leak
    mesh: |
      trustDomain: example.org
      defaultConfig: {proxyMetadata: {PASSWORD: do-not-leak}}
      extensionProviders: [{name: do-not-leak}]
- apiVersion: v1
  kind: Node
  metadata: {name: planted}
  spec:
    providerID: do-not-leak
    taints: [{key: do-not-leak, effect: NoSchedule}]
  status:
    addresses: [{type: InternalIP, address: 10.1.0.1}]
    conditions: [{type: Ready, status: "True", reason: do-not-leak, message: do-not-leak}]
    images: [{names: [do-not-leak]}]
    nodeInfo: {machineID: do-not-leak, kernelVersion: do-not-leak}
    volumesInUse: [do-not-leak]
- apiVersion: v1
  kind: Pod
  metadata:
    namespace: planted
    name: planted
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: do-not-leak}]
  spec:
    schedulerName: do-not-leak
    imagePullSecrets: [{name: do-not-leak}]
    nodeSelector: {pool: do-not-leak}
    tolerations: [{key: do-not-leak}]
    hostAliases: [{ip: 10.0.0.1, hostnames: [do-not-leak]}]
    dnsConfig: {searches: [do-not-leak]}
    readinessGates: [{conditionType: do-not-leak}]
    volumes: [{name: do-not-leak, secret: {secretName: do-not-leak}}]
    initContainers:
      - {name: do-not-leak-init, image: do-not-leak, args: [do-not-leak]}
      - name: do-not-leak-sidecar
        image: do-not-leak
        restartPolicy: Always
        ports: [{containerPort: 15090}]
        env: [{name: PASSWORD, value: do-not-leak}]
    containers:
      - name: do-not-leak
        image: do-not-leak
        command: [do-not-leak]
        args: [--password=do-not-leak]
        workingDir: /do-not-leak
        env: [{name: DB_PASSWORD, value: do-not-leak}]
        envFrom: [{secretRef: {name: do-not-leak}}]
        ports: [{name: http, containerPort: 80}]
        volumeMounts: [{name: do-not-leak, mountPath: /do-not-leak}]
        livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: do-not-leak}]}}
        lifecycle: {preStop: {exec: {command: [do-not-leak]}}}
  status:
    phase: Running
    message: do-not-leak
    podIP: 10.1.2.3
    conditions:
      - {type: Ready, status: "True", reason: do-not-leak, message: do-not-leak}
      - {type: do-not-leak, status: "True"}
    containerStatuses:
      - {name: do-not-leak, image: do-not-leak, imageID: do-not-leak, ready: true, restartCount: 0}
- apiVersion: v1
  kind: Service
  metadata: {namespace: planted, name: planted}
  spec: {type: LoadBalancer, loadBalancerClass: example.com/do-not-leak, ports: [{port: 80}]}
  status:
    conditions:
      - {type: Ready, status: "True", reason: Up, message: do-not-leak, lastTransitionTime: "2026-01-01T00:00:00Z"}
    loadBalancer: {ingress: [{ip: 192.0.2.1, ports: [{port: 80, protocol: TCP, error: do-not-leak}]}]}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {namespace: planted, name: planted, generateName: do-not-leak}
  addressType: IPv4
  endpoints:
    - addresses: [10.1.2.3]
      hints: {forZones: [{name: do-not-leak}]}
      targetRef: {kind: Pod, name: planted, uid: do-not-leak, fieldPath: do-not-leak}
- apiVersion: networking.istio.io/v1
  kind: WorkloadEntry
  metadata: {namespace: planted, name: planted}
  spec: {address: 10.1.2.4, later: do-not-leak}
  status: {conditions: [{type: Healthy, status: "False", message: do-not-leak}]}
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  metadata: {namespace: planted, name: planted}
  spec:
    infrastructure: {annotations: {password: do-not-leak}}
    listeners:
      - {name: tls, port: 443, hostname: do-not-leak, tls: {certificateRefs: [{name: do-not-leak}], options: {a: do-not-leak}}}
  status: {conditions: [{message: do-not-leak}]}
- apiVersion: multicluster.x-k8s.io/v1alpha1
  kind: ServiceExport
  metadata: {namespace: planted, name: planted}
  spec: {exportedAnnotations: {password: do-not-leak}}
- apiVersion: multicluster.x-k8s.io/v1alpha1
  kind: ServiceImport
  metadata: {namespace: planted, name: planted}
  spec: {type: ClusterSetIP, later: do-not-leak}
  status: {clusters: [{cluster: do-not-leak}]}
