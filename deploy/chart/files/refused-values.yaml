# Generated from api/src by `make generate`.
keys:
  accessLogEncoding: move it to values.meshConfig.accessLogEncoding
  accessLogFile: move it to values.meshConfig.accessLogFile
  accessLogFormat: move it to values.meshConfig.accessLogFormat
  affinity: move it to values.pilot.affinity
  autoscaleBehavior: move it to values.pilot.autoscaleBehavior
  autoscaleEnabled: move it to values.pilot.autoscaleEnabled
  autoscaleMax: move it to values.pilot.autoscaleMax
  autoscaleMin: move it to values.pilot.autoscaleMin
  components: it is an IstioOperator's; put what components.pilot.k8s has under values.pilot
  cpu: move it to values.pilot.cpu
  defaultConfig: move it to values.meshConfig.defaultConfig
  defaultProviders: move it to values.meshConfig.defaultProviders
  deploymentLabels: move it to values.pilot.deploymentLabels
  discoverySelectors: move it to values.meshConfig.discoverySelectors
  enableAutoMtls: move it to values.meshConfig.enableAutoMtls
  enablePrometheusMerge: move it to values.meshConfig.enablePrometheusMerge
  enableTracing: move it to values.meshConfig.enableTracing
  env: move it to values.pilot.env
  envVarFrom: move it to values.pilot.envVarFrom
  extensionProviders: move it to values.meshConfig.extensionProviders
  extraContainerArgs: move it to values.pilot.extraContainerArgs
  gateways: >-
    set our gateway in spec.controlPlane.istio.gateway, and install any other
    yourself
  hub: move it to values.global.hub
  image: move it to values.pilot.image
  imagePullPolicy: move it to values.global.imagePullPolicy
  imagePullSecrets: move it to values.global.imagePullSecrets
  jwksResolverExtraRootCA: move it to values.pilot.jwksResolverExtraRootCA
  keepaliveMaxServerConnectionAge: move it to values.pilot.keepaliveMaxServerConnectionAge
  localityLbSetting: move it to values.meshConfig.localityLbSetting
  logAsJson: move it to values.global.logAsJson
  memory: move it to values.pilot.memory
  meshNetworks: move it to values.global.meshNetworks
  nodeSelector: move it to values.pilot.nodeSelector
  outboundTrafficPolicy: move it to values.meshConfig.outboundTrafficPolicy
  platform: move it to values.global.platform
  podAnnotations: move it to values.pilot.podAnnotations
  podLabels: move it to values.pilot.podLabels
  proxy: move it to values.global.proxy
  replicaCount: move it to values.pilot.replicaCount
  resources: move it to values.pilot.resources
  rollingMaxSurge: move it to values.pilot.rollingMaxSurge
  rollingMaxUnavailable: move it to values.pilot.rollingMaxUnavailable
  seccompProfile: move it to values.pilot.seccompProfile
  serviceAccountAnnotations: move it to values.pilot.serviceAccountAnnotations
  serviceAnnotations: move it to values.pilot.serviceAnnotations
  serviceSettings: move it to values.meshConfig.serviceSettings
  spec: move what its values and meshConfig have up to here
  tag: move it to values.global.tag
  taint: move it to values.pilot.taint
  tolerations: move it to values.pilot.tolerations
  topologySpreadConstraints: move it to values.pilot.topologySpreadConstraints
  traceSampling: move it to values.pilot.traceSampling
  trustDomain: use controlPlane.trustDomain
  trustDomainAliases: move it to values.meshConfig.trustDomainAliases
  values: move its keys up one level
  variant: move it to values.global.variant
  volumeMounts: move it to values.pilot.volumeMounts
  volumes: move it to values.pilot.volumes
  ztunnel: the mesh installs sidecar mode only
profiles:
- ambient
- openshift-ambient
- remote
