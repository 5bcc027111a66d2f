# What the source has when two istiods are compared. Nothing dials these addresses.
- apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: istio-system, name: istio}
  data: {mesh: "trustDomain: example.org\nenableTracing: true\n"}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
    labels: {istio.io/dataplane-mode: ambient}
    annotations: {networking.istio.io/traffic-distribution: PreferClose}
- {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: app}}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-1
    labels: {topology.kubernetes.io/region: north, topology.kubernetes.io/zone: zone-a, topology.istio.io/subzone: rack-1}
  status: {addresses: [{type: InternalIP, address: 10.0.0.1}, {type: ExternalIP, address: 192.0.2.1}]}
- apiVersion: v1
  kind: Pod
  metadata:
    namespace: shop
    name: web-1
    generateName: web-5d8f-
    labels: {app: web, version: v1, pod-template-hash: 5d8f, security.istio.io/tlsMode: istio}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, uid: "1", controller: true}]
  spec:
    nodeName: node-1
    serviceAccountName: app
    initContainers:
      - {name: istio-proxy, image: proxy, restartPolicy: Always, ports: [{name: metrics, containerPort: 15090}]}
    containers: [{name: app, image: app, ports: [{name: http, containerPort: 8080}]}]
  status: {phase: Running, podIP: 10.1.0.1, conditions: &ready [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    namespace: shop
    name: web-2
    labels: {app: web, istio-locality: south.zone-b}
    annotations: {ambient.istio.io/redirection: enabled}
  spec: {nodeName: node-1, serviceAccountName: app, containers: [{name: app, image: app}]}
  status: {phase: Running, podIP: 10.1.0.3, conditions: *ready}
- apiVersion: v1
  kind: Pod
  metadata: {namespace: shop, name: web-3, labels: {app: web}}
  spec: {nodeName: node-1, serviceAccountName: app, containers: [{name: app, image: app}]}
  status: {phase: Running, podIP: 10.1.0.4, conditions: [{type: Ready, status: "False"}]}
- apiVersion: v1
  kind: Pod
  metadata: {namespace: shop, name: on-host, labels: {app: web}}
  spec: {nodeName: node-1, serviceAccountName: app, hostNetwork: true, containers: [{name: app, image: app}]}
  status: {phase: Running, podIP: 10.0.0.1, conditions: *ready}
- apiVersion: v1
  kind: Pod
  metadata: {namespace: shop, name: db-0, labels: {app: db}}
  spec: {nodeName: node-1, serviceAccountName: app, hostname: db-0, subdomain: db, containers: [{name: db, image: db}]}
  status: {phase: Running, podIP: 10.1.0.2, conditions: *ready}
- apiVersion: v1
  kind: Service
  metadata:
    namespace: shop
    name: web
    labels: {istio.io/global: "true"}
    annotations: {networking.istio.io/exportTo: "*", alpha.istio.io/kubernetes-serviceaccounts: legacy}
  spec:
    selector: {app: web}
    sessionAffinity: ClientIP
    ports:
      - {name: http, port: 80, targetPort: http, appProtocol: http2}
      - {name: tcp-metrics, port: 9090, targetPort: metrics}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}
  addressType: IPv4
  ports: [{name: http, port: 8080}, {name: tcp-metrics, port: 15090}]
  endpoints:
    - {addresses: [10.1.0.1], nodeName: node-1, zone: zone-a, targetRef: {kind: Pod, namespace: shop, name: web-1}}
    - {addresses: [10.1.0.3], conditions: {ready: true}, targetRef: {kind: Pod, namespace: shop, name: web-2}}
    - {addresses: [10.1.0.4], conditions: {ready: false}, targetRef: {kind: Pod, namespace: shop, name: web-3}}
    - {addresses: [10.0.0.1], targetRef: {kind: Pod, namespace: shop, name: on-host}}
- apiVersion: v1
  kind: Service
  metadata: {namespace: shop, name: db}
  spec: {clusterIP: None, selector: {app: db}, publishNotReadyAddresses: true, ports: [{name: tcp, port: 5432}]}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {namespace: shop, name: db, labels: {kubernetes.io/service-name: db, service.kubernetes.io/headless: ""}}
  addressType: IPv4
  ports: [{name: tcp, port: 5432}]
  endpoints: [{addresses: [10.1.0.2], hostname: db-0, targetRef: {kind: Pod, namespace: shop, name: db-0}}]
- apiVersion: v1
  kind: Service
  metadata: {namespace: shop, name: elsewhere}
  spec: {type: ExternalName, externalName: web.shop.svc.cluster.local}
- apiVersion: networking.istio.io/v1
  kind: WorkloadEntry
  metadata: {namespace: shop, name: vm}
  spec: {address: 10.9.0.1, labels: {app: web}, ports: {http: 8081}, serviceAccount: vm, locality: east/zone-c, weight: 3}
- apiVersion: v1
  kind: Service
  metadata:
    namespace: istio-system
    name: eastwest
    labels: {topology.istio.io/network: west}
    annotations: {traffic.istio.io/nodeSelector: "{}"}
  spec: {type: NodePort, ports: [{name: tls, port: 15443, nodePort: 31443}]}
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  metadata: {namespace: istio-system, name: ambient, labels: {topology.istio.io/network: west}}
  spec:
    gatewayClassName: istio-east-west
    listeners:
      - {name: mesh, port: 15008, protocol: HBONE, tls: {mode: Terminate, options: {gateway.istio.io/tls-terminate-mode: ISTIO_MUTUAL}}}
  status: {addresses: [{type: IPAddress, value: 192.0.2.2}]}
