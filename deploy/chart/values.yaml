image:
  # From a checkout, build one with `make image` and push it to your registry.
  repository: multicluster-mesh
  # Defaults to the chart's appVersion.
  tag: ""
  # As sha256:..., and used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# For the chart's objects and the controllers' pods. No selector uses them, so they can change.
commonLabels: {}

# For each controller's container.
env: []

# No user ID is set, so that OpenShift can assign one. The image's own is not root.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Where the controllers run. The same key under a controller replaces the one here.
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# Limits the traffic of the controllers' pods.
networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read the metrics. An empty list admits nobody.
  metricsFrom:
    - namespaceSelector: {}
  # The hub's API server and DNS, by their usual ports, since their addresses differ on each hub.
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        # OpenShift's DNS pods listen here.
        - {protocol: UDP, port: 5353}
        - {protocol: TCP, port: 5353}

# The link agent and the publisher, which run on the members of a Relayed mesh.
agent:
  # With its tag or digest. Every cluster must be able to pull it. Defaults to the image above, if its
  # repository names a registry.
  image: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the control-plane namespace of each cluster. They are not delivered.
  pullSecrets: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    # Each has one thread, so this limit never slows it. A quota on limits.cpu refuses a pod without one.
    limits: {cpu: "1", memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  # Defaults to that of each cluster's istiod.
  priorityClassName: ""
  # As in a container, such as HTTPS_PROXY and NO_PROXY.
  env: []

publisher:
  # Each cluster's API server must reach this port of its pods. Firewalls admit it already for istiod's webhooks.
  port: 15017

# How long anything waits before it is taken from a cluster. A slip that is undone by then changes nothing.
withdrawalDelay: 1m
# How long our objects, and an agent's links, wait for a mesh or a cluster that nobody saw go. A hub that is
# being restored has only some of them.
restoreGrace: 1h

logLevel: info
logFormat: text

# Lets rbac-controller keep both CRDs current. Turn it off where GitOps owns them.
manageCRD: true

# Keeps the controllers from writing or deleting other people's objects on the hub, and refuses istio.values
# that cannot work. It is left out on a hub before Kubernetes 1.30. `helm template` cannot tell, so turn it off there.
admissionPolicy:
  enabled: true

# What peers may do on each cluster. Set at most one of the two.
readerRole:
  # PolicyRules to add to the reader role.
  extraRules: []
  # A ClusterRole that each cluster already has, to bind instead of the reader role.
  existingClusterRole: ""

# Lists this add-on among the hub's.
clusterManagementAddOn:
  enabled: true
  # The namespace and name of the AddOnDeploymentConfig for clusters whose add-on names none.
  defaultConfig: {}

# Both need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where a browser finds this release's files. Each alert then gets a runbook_url. A published chart has it set.
  repositoryURL: ""

# A ConfigMap with the label grafana_dashboard, which Grafana's sidecar looks for.
grafanaDashboard:
  enabled: false
  labels: {}

# Each controller also takes nodeSelector, tolerations, affinity, topologySpreadConstraints,
# priorityClassName, podLabels, podAnnotations and extraArgs.
controllers:
  msa:
    enabled: true
    replicas: 1
    resources:
      requests: {cpu: 10m, memory: 48Mi}
      limits: {memory: 128Mi}
  rbac:
    enabled: true
    replicas: 1
    resources:
      requests: {cpu: 10m, memory: 48Mi}
      limits: {memory: 128Mi}
  secret:
    enabled: true
    replicas: 1
    resources:
      requests: {cpu: 10m, memory: 96Mi}
      limits: {memory: 256Mi}
  manifestwork:
    enabled: true
    replicas: 1
    resources:
      requests: {cpu: 10m, memory: 160Mi}
      limits: {memory: 512Mi}
