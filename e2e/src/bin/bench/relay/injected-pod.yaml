# A small application with the fields that injection gives it, and its kubelet's status. Each $WORD is filled in.
metadata:
  name: $APP-$HASH-$SUFFIX
  generateName: $APP-$HASH-
  labels:
    app: $APP
    version: v1
    pod-template-hash: $HASH
    security.istio.io/tlsMode: istio
    service.istio.io/canonical-name: $APP
    service.istio.io/canonical-revision: v1
    topology.istio.io/network: source
  annotations:
    sandbox: $ID1
    istio.io/rev: default
    kubectl.kubernetes.io/default-container: app
    prometheus.io/path: /stats/prometheus
    prometheus.io/port: "15020"
    prometheus.io/scrape: "true"
    sidecar.istio.io/status: '{"initContainers":["istio-init","istio-proxy"],"volumes":["workload-socket","credential-socket","workload-certs","istiod-ca-cert","istio-ca-crl","istio-data","istio-envoy","istio-token","istio-podinfo"],"revision":"default"}'
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: $APP-$HASH, uid: $OWNER, controller: true, blockOwnerDeletion: true}
spec:
  nodeName: $NODE
  containers:
    - name: app
      image: registry.test/$APP@sha256:$DIGEST
      ports: [{name: http, containerPort: 8080}]
      env: [{name: LOG_LEVEL, value: info}, {name: DATABASE, value: $APP.db.svc}, {name: BUILD, value: $OWNER}]
      readinessProbe: {httpGet: {path: /app-health/app/readyz, port: 15020}}
      resources: &resources {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "2", memory: 1Gi}}
  initContainers:
    - name: istio-init
      image: registry.test/proxyv2:1.30.3
      args: [istio-iptables, -p, "15001", -z, "15006", -u, "1337", -m, REDIRECT, -i, "*", -b, "*", -d, "15090,15021,15020"]
      resources: *resources
      securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW], drop: [ALL]}, privileged: false, runAsUser: 0}
    - name: istio-proxy
      image: registry.test/proxyv2:1.30.3
      restartPolicy: Always
      args: [proxy, sidecar, --domain, default.svc.cluster.local, --proxyLogLevel=warning, --log_output_level=default:info]
      ports: [{name: http-envoy-prom, containerPort: 15090}]
      resources: *resources
      lifecycle: {preStop: {exec: {command: [pilot-agent, request, --debug-port=15020, POST, drain]}}}
      readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 15}
      startupProbe: {httpGet: {path: /healthz/ready, port: 15021}, failureThreshold: 600}
      securityContext: {capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true, runAsNonRoot: true, runAsUser: 1337}
      env:
        - {name: PILOT_CERT_PROVIDER, value: "istiod"}
        - {name: CA_ADDR, value: "istiod.istio-system.svc:15012"}
        - {name: PROXY_CONFIG, value: "{}\n"}
        - {name: ISTIO_META_POD_PORTS, value: '[{"name":"http","containerPort":8080,"protocol":"TCP"}]'}
        - {name: ISTIO_META_APP_CONTAINERS, value: "app"}
        - {name: ISTIO_META_CLUSTER_ID, value: "source"}
        - {name: ISTIO_META_INTERCEPTION_MODE, value: "REDIRECT"}
        - {name: ISTIO_META_NETWORK, value: "source"}
        - {name: ISTIO_META_WORKLOAD_NAME, value: "$APP"}
        - {name: ISTIO_META_OWNER, value: "kubernetes://apis/apps/v1/namespaces/default/deployments/$APP"}
        - {name: ISTIO_META_MESH_ID, value: "cluster.local"}
        - {name: TRUST_DOMAIN, value: "cluster.local"}
        - {name: ISTIO_KUBE_APP_PROBERS, value: '{"/app-health/app/readyz":{"httpGet":{"path":"/health","port":8080,"scheme":"HTTP"},"timeoutSeconds":1}}'}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
        - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        - {name: ISTIO_META_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: ISTIO_CPU_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      volumeMounts:
        - {name: workload-socket, mountPath: /var/run/secrets/workload-spiffe-uds}
        - {name: credential-socket, mountPath: /var/run/secrets/credential-uds}
        - {name: workload-certs, mountPath: /var/run/secrets/workload-spiffe-credentials}
        - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
        - {name: istio-ca-crl, mountPath: /var/run/secrets/istio/crl}
        - {name: istio-data, mountPath: /var/lib/istio/data}
        - {name: istio-envoy, mountPath: /etc/istio/proxy}
        - {name: istio-token, mountPath: /var/run/secrets/tokens}
        - {name: istio-podinfo, mountPath: /etc/istio/pod}
  volumes:
    - {name: workload-socket, emptyDir: {}}
    - {name: credential-socket, emptyDir: {}}
    - {name: workload-certs, emptyDir: {}}
    - {name: istio-data, emptyDir: {}}
    - {name: istio-envoy, emptyDir: {medium: Memory}}
    - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
    - {name: istio-ca-crl, configMap: {name: istio-ca-crl, optional: true}}
    - {name: istio-token, projected: {sources: [{serviceAccountToken: {audience: istio-ca, path: istio-token}}]}}
    - name: istio-podinfo
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
status:
  phase: Running
  startTime: &time "2026-01-01T00:00:00Z"
  hostIP: 10.255.0.1
  podIP: $IP
  podIPs: [{ip: $IP}]
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: *time}
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *time}
    - {type: Initialized, status: "True", lastTransitionTime: *time}
    - {type: ContainersReady, status: "True", lastTransitionTime: *time}
    - {type: Ready, status: "True", lastTransitionTime: *time}
  initContainerStatuses:
    - name: istio-init
      image: registry.test/istio-init:1
      imageID: registry.test/istio-init@sha256:$DIGEST
      containerID: containerd://$ID1
      ready: true
      restartCount: 0
      state: {terminated: {exitCode: 0, reason: Completed, startedAt: *time, finishedAt: *time}}
    - name: istio-proxy
      image: registry.test/istio-proxy:1
      imageID: registry.test/istio-proxy@sha256:$DIGEST
      containerID: containerd://$ID2
      ready: true
      restartCount: 0
      state: {running: {startedAt: *time}}
  containerStatuses:
    - name: app
      image: registry.test/app:1
      imageID: registry.test/app@sha256:$DIGEST
      containerID: containerd://$ID3
      ready: true
      restartCount: 0
      state: {running: {startedAt: *time}}
