# Generated from deploy/chart by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    mesh.open-cluster-management.io/schema-revision: "4"
  name: meshmembers.mesh.open-cluster-management.io
spec:
  group: mesh.open-cluster-management.io
  names:
    kind: MeshMember
    listKind: MeshMemberList
    plural: meshmembers
    singular: meshmember
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mesh
      name: Mesh
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.links
      name: Links
      type: string
    - jsonPath: .status.istioVersion
      name: Istio
      type: string
    - jsonPath: .status.clusterID
      name: Cluster ID
      priority: 1
      type: string
    - jsonPath: .status.network
      name: Network
      priority: 1
      type: string
    - jsonPath: .status.url
      name: URL
      priority: 1
      type: string
    - jsonPath: .status.root
      name: Root
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One cluster of a MultiClusterMesh. The controllers write it, and an edit
          changes nothing.
        properties:
          spec:
            description: Which cluster of which mesh this is about.
            properties:
              cluster:
                description: The name of the ManagedCluster.
                type: string
              mesh:
                description: The name of the MultiClusterMesh, which is in the same namespace.
                type: string
            required:
            - cluster
            - mesh
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: Whether the cluster has everything, and what it uses.
            nullable: true
            properties:
              clusterID:
                description: What its peers' istiods call it.
                nullable: true
                type: string
              drained:
                description: No peer discovers it, because of its drain label.
                type: boolean
              failingLinks:
                description: The first 50 of its links that fail.
                items:
                  properties:
                    cause:
                      description: |-
                        One of dns, refused, timeout, x509, unauthorized, forbidden, publisher, tunnel, throttled, servererror,
                        stalled, gateway, duplicate, primary, unwritable, proxy, egress, hostnetwork, unwatched and other.
                      type: string
                    source:
                      description: The cluster that it cannot read.
                      type: string
                  required:
                  - cause
                  - source
                  type: object
                type: array
              istioVersion:
                description: The version of its istiod.
                nullable: true
                type: string
              links:
                description: |-
                  Of the clusters that it reads, how many its link agent reaches, as in 2/3. A question mark means that
                  no agent reports.
                nullable: true
                type: string
              message:
                description: The cause and its fix.
                type: string
              network:
                description: The network that its Istio reports, or else the one that the mesh gives it.
                nullable: true
                type: string
              otherCauses:
                description: Up to three further causes and warnings, each of which needs its own fix.
                items:
                  properties:
                    message:
                      description: The cause and its fix.
                      type: string
                    reason:
                      description: As in a condition.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              overrides:
                description: The indexes of the entries of spec.overrides that apply to it.
                items:
                  format: int32
                  type: integer
                type: array
              ready:
                description: True once the cluster has everything, or while it is drained.
                enum:
                - "True"
                - "False"
                - Unknown
                type: string
              reason:
                description: The first cause of its not being ready, or else a warning, or else Ready.
                type: string
              root:
                description: >-
                  The start of the SHA-256 of each root that its istiod publishes, or else that
                  it was delivered.
                nullable: true
                type: string
              topology:
                description: Absent for a cluster that the mesh selects and cannot have.
                nullable: true
                properties:
                  readerOf:
                    description: The links in which the cluster is a reader, one bit for each.
                    format: int64
                    type: integer
                  sourceOf:
                    description: The links in which the cluster is a source, one bit for each.
                    format: int64
                    type: integer
                required:
                - readerOf
                - sourceOf
                type: object
              trustDomains:
                description: The trust domain that its Istio reports, and then its aliases.
                items:
                  type: string
                type: array
              url:
                description: "The URL that its peers try first: its publisher's own, or else its API server's."
                nullable: true
                type: string
            required:
            - ready
            - reason
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: MeshMember
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    mesh.open-cluster-management.io/schema-revision: "4"
  name: multiclustermeshes.mesh.open-cluster-management.io
spec:
  group: mesh.open-cluster-management.io
  names:
    kind: MultiClusterMesh
    listKind: MultiClusterMeshList
    plural: multiclustermeshes
    shortNames:
    - mcm
    singular: multiclustermesh
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.clusterSet
      name: Set
      type: string
    - jsonPath: .status.readyClusters
      name: Clusters
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One Istio mesh across the clusters of a ManagedClusterSet.
        properties:
          spec:
            description: The clusters that form the mesh, and what they are given.
            properties:
              clusterSelector:
                description: Narrows the set to the clusters with these labels.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements that a cluster must all meet.
                    items:
                      properties:
                        key:
                          description: The key of a label.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 500
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that a cluster must all have.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as region or example.com/tier
                      rule: >-
                        self.all(key, size(key) <= 317 &&
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-validations:
                - message: "the selectors may have at most 2000 label keys and values in all: give the clusters a common label, and select by that"
                  rule: "(has(self.matchLabels) ? 2 * size(self.matchLabels) : 0) + (has(self.matchExpressions) ? self.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0) <= 2000"
              clusterSet:
                description: >-
                  The ManagedClusterSet whose clusters form the mesh. It must be bound to this
                  namespace.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                type: string
                x-kubernetes-validations:
                - message: clusterSet must name a ManagedClusterSet
                  rule: self != ''
                - message: "clusterSet is immutable: create another mesh"
                  rule: self == oldSelf
              confirmBulkWithdrawal:
                default: true
                description: |-
                  Whether taking away a fifth of the clusters, or half of the links, CAs, operators or gateways, waits for
                  the confirm-withdrawal annotation.
                type: boolean
              controlPlane:
                default:
                  namespace: istio-system
                description: Where Istio runs on each cluster.
                properties:
                  istio:
                    description: |-
                      Installs Istio in sidecar mode on each cluster, through the Sail operator or OpenShift Service Mesh 3. Without
                      this, Istio is yours to install.
                    nullable: true
                    properties:
                      cni:
                        default: Auto
                        description: "Whether to install Istio's CNI plugin: Enabled, Disabled, or Auto, which does so on OpenShift."
                        enum:
                        - Auto
                        - Enabled
                        - Disabled
                        type: string
                      gateway:
                        default:
                          replicas: 2
                          serviceType: LoadBalancer
                        description: >-
                          The east-west gateway, which a cluster gets when it has a reader on another
                          network.
                        properties:
                          loadBalancerClass:
                            description: >-
                              The class of its load balancer. Kubernetes does not let this change on a
                              Service that exists.
                            maxLength: 317
                            minLength: 1
                            nullable: true
                            type: string
                          nodeSelector:
                            additionalProperties:
                              maxLength: 63
                              type: string
                            description: Its pods run only on nodes with these labels.
                            maxProperties: 32
                            type: object
                            x-kubernetes-validations:
                            - message: each key must be a label key, such as region or example.com/tier
                              rule: >-
                                self.all(key, size(key) <= 317 &&
                                key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          replicas:
                            default: 2
                            description: How many pods it has.
                            format: int32
                            maximum: 100.0
                            minimum: 1.0
                            type: integer
                          resources:
                            description: >-
                              Replaces the default of each pod, which requests 100m of CPU and 128Mi, and is
                              limited to 2 CPUs and 1Gi.
                            nullable: true
                            properties:
                              limits:
                                additionalProperties:
                                  maxLength: 32
                                  pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                description: As in a container.
                                maxProperties: 8
                                type: object
                              requests:
                                additionalProperties:
                                  maxLength: 32
                                  pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                description: As in a container.
                                maxProperties: 8
                                type: object
                            type: object
                          serviceAnnotations:
                            additionalProperties:
                              maxLength: 1024
                              type: string
                            description: >-
                              Annotations for its Service, such as those that ask a cloud for an internal
                              load balancer.
                            maxProperties: 32
                            type: object
                            x-kubernetes-validations:
                            - message: each key must be a label key, such as region or example.com/tier
                              rule: >-
                                self.all(key, size(key) <= 317 &&
                                key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          serviceType:
                            default: LoadBalancer
                            description: |-
                              The type of its Service. With NodePort, other clusters connect to the nodes' external addresses. With
                              ClusterIP, give them its address in values.global.meshNetworks.
                            enum:
                            - LoadBalancer
                            - NodePort
                            - ClusterIP
                            type: string
                          sourceRanges:
                            description: The CIDRs that its load balancer admits. Without this, it admits all.
                            items:
                              maxLength: 43
                              pattern: ^[0-9a-fA-F:.]+/[0-9]{1,3}$
                              type: string
                            maxItems: 64
                            type: array
                          tolerations:
                            description: The taints that its pods tolerate.
                            items:
                              description: >-
                                The pod this Toleration is attached to tolerates any taint that matches the
                                triple <key,value,effect> using the matching operator <operator>.
                              properties:
                                effect:
                                  description: >-
                                    Effect indicates the taint effect to match. Empty means match all taint
                                    effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                  type: string
                                key:
                                  description: >-
                                    Key is the taint key that the toleration applies to. Empty means match all
                                    taint keys. If the key is empty, operator must be Exists; this combination means to
                                    match all values and all keys.
                                  type: string
                                operator:
                                  description: >-
                                    Operator represents a key's relationship to the value. Valid operators are
                                    Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                    that a pod can tolerate all taints of a particular category.
                                  type: string
                                tolerationSeconds:
                                  description: >-
                                    TolerationSeconds represents the period of time the toleration (which must be
                                    of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                    default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                    and negative values will be treated as 0 (evict immediately) by the system.
                                  format: int64
                                  type: integer
                                value:
                                  description: >-
                                    Value is the taint value the toleration matches to. If the operator is Exists,
                                    the value should be empty, otherwise just a regular string.
                                  type: string
                              type: object
                            maxItems: 32
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            sourceRanges and loadBalancerClass work only with serviceType LoadBalancer;
                            remove them
                          rule: >-
                            self.serviceType == 'LoadBalancer' || !(has(self.sourceRanges) ||
                            has(self.loadBalancerClass))
                      values:
                        description: >-
                          The values of Sail's Istio resource, of at most 32 KiB. The mesh sets the mesh
                          ID, cluster name, network and trust domain itself, and refuses them here.
                        nullable: true
                        properties:
                          global:
                            description: As in Sail's Istio resource.
                            properties:
                              istioNamespace:
                                description: "Refused: use controlPlane.namespace."
                                type: string
                                x-kubernetes-validations:
                                - message: "the mesh sets global.istioNamespace itself; remove it: use controlPlane.namespace"
                                  rule: "false"
                              meshID:
                                description: "Refused: it is the mesh's name."
                                type: string
                                x-kubernetes-validations:
                                - message: "the mesh sets global.meshID itself; remove it: it is the mesh's name"
                                  rule: "false"
                              multiCluster:
                                description: As in Sail's Istio resource.
                                properties:
                                  clusterName:
                                    description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                    type: string
                                    x-kubernetes-validations:
                                    - message: "the mesh sets global.multiCluster.clusterName itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                      rule: "false"
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              network:
                                description: "Refused: label the ManagedClusters topology.istio.io/network."
                                type: string
                                x-kubernetes-validations:
                                - message: "the mesh sets global.network itself; remove it: label the ManagedClusters topology.istio.io/network"
                                  rule: "false"
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          meshConfig:
                            description: As in Sail's Istio resource.
                            properties:
                              defaultConfig:
                                description: As in Sail's Istio resource.
                                properties:
                                  meshId:
                                    description: "Refused: it is the mesh's name."
                                    type: string
                                    x-kubernetes-validations:
                                    - message: "the mesh sets meshConfig.defaultConfig.meshId itself; remove it: it is the mesh's name"
                                      rule: "false"
                                  proxyMetadata:
                                    description: As in Sail's Istio resource.
                                    properties:
                                      ISTIO_META_CLUSTER_ID:
                                        description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                        type: string
                                        x-kubernetes-validations:
                                        - message: "the mesh sets meshConfig.defaultConfig.proxyMetadata.ISTIO_META_CLUSTER_ID itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                          rule: "false"
                                      ISTIO_META_NETWORK:
                                        description: "Refused: label the ManagedClusters topology.istio.io/network."
                                        type: string
                                        x-kubernetes-validations:
                                        - message: "the mesh sets meshConfig.defaultConfig.proxyMetadata.ISTIO_META_NETWORK itself; remove it: label the ManagedClusters topology.istio.io/network"
                                          rule: "false"
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              trustDomain:
                                description: "Refused: use controlPlane.trustDomain."
                                type: string
                                x-kubernetes-validations:
                                - message: "the mesh sets meshConfig.trustDomain itself; remove it: use controlPlane.trustDomain"
                                  rule: "false"
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pilot:
                            description: As in Sail's Istio resource.
                            properties:
                              env:
                                description: As in Sail's Istio resource.
                                properties:
                                  CLUSTER_ID:
                                    description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                    type: string
                                    x-kubernetes-validations:
                                    - message: "the mesh sets pilot.env.CLUSTER_ID itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                      rule: "false"
                                  ISTIO_MULTIROOT_MESH:
                                    description: "Refused: it is always true, so that the root can change."
                                    type: string
                                    x-kubernetes-validations:
                                    - message: "the mesh sets pilot.env.ISTIO_MULTIROOT_MESH itself; remove it: it is always true, so that the root can change"
                                      rule: "false"
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          revision:
                            description: "Refused: the mesh updates the default revision in place."
                            type: string
                            x-kubernetes-validations:
                            - message: "the mesh sets revision itself; remove it: the mesh updates the default revision in place"
                              rule: "false"
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      version:
                        description: As Sail spells it, such as v1.30.3 or v1.30-latest.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: "version must be as Sail spells it, with a v in front: v1.30.3"
                          rule: self.matches('^(master|v[0-9][-.0-9a-z]*)$')
                    required:
                    - version
                    type: object
                  namespace:
                    default: istio-system
                    description: The namespace of istiod. It is created if missing, and never deleted.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: "this namespace is reserved: choose one that is not default, kube-*, openshift-* or open-cluster-management*"
                      rule: >-
                        self != 'default' && !self.startsWith('kube-') &&
                        !self.startsWith('openshift-') && !self.startsWith('open-cluster-management')
                    - message: "controlPlane.namespace is immutable: create another mesh"
                      rule: self == oldSelf
                  trustDomain:
                    description: |-
                      The trust domain of the workloads' identities. It can be set once. Without it, what the mesh makes is
                      for cluster.local.
                    maxLength: 128
                    minLength: 1
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: trustDomain can be set once, since it is part of every workload's identity
                  rule: "!has(oldSelf.trustDomain) || (has(self.trustDomain) && self.trustDomain == oldSelf.trustDomain)"
              deletionPolicy:
                default: Delete
                description: >-
                  What deleting the mesh does. Delete removes all that was delivered. Orphan
                  leaves it on the clusters.
                enum:
                - Delete
                - Orphan
                type: string
              operator:
                description: >-
                  Installs the mesh operator on each cluster, through OLM. Without this, nothing
                  is installed.
                nullable: true
                properties:
                  channel:
                    default: stable
                    description: The channel to follow. A change is rolled out as spec.rollout says.
                    maxLength: 253
                    minLength: 1
                    type: string
                  installPlanApproval:
                    default: Automatic
                    description: Automatic, or Manual to approve each InstallPlan on its cluster yourself.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  name:
                    default: servicemeshoperator3
                    description: The package, such as servicemeshoperator3 or sailoperator.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    default: multicluster-mesh-operator
                    description: Where it is installed. The namespace is created if missing, and never deleted.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: "this namespace is reserved: choose one that is not default, kube-*, openshift-* or open-cluster-management*"
                      rule: >-
                        self != 'default' && !self.startsWith('kube-') &&
                        !self.startsWith('openshift-') && !self.startsWith('open-cluster-management')
                    - message: "operator.namespace is immutable: remove operator, then add it again"
                      rule: self == oldSelf
                  source:
                    default: redhat-operators
                    description: The CatalogSource.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sourceNamespace:
                    default: openshift-marketplace
                    description: The namespace of the CatalogSource.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  startingCSV:
                    description: The version to install first. Without this, the head of the channel.
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
              overrides:
                description: |-
                  Other settings for some of the clusters, of at most 64 KiB in all. Those that select a cluster are merged over
                  the spec in order.
                items:
                  description: |-
                    Other settings for the clusters that it selects. Each part is merged over the spec's as a JSON merge patch is: a
                    list is replaced whole, and null puts a field back to its default.
                  properties:
                    clusterSelector:
                      description: Selects ManagedClusters by label. An empty selector selects all of them.
                      properties:
                        matchExpressions:
                          description: Requirements that a cluster must all meet.
                          items:
                            properties:
                              key:
                                description: The key of a label.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 500
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that a cluster must all have.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a label key, such as region or example.com/tier
                            rule: >-
                              self.all(key, size(key) <= 317 &&
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      type: object
                    istio:
                      description: As in controlPlane.istio, without the version.
                      nullable: true
                      properties:
                        cni:
                          description: "Whether to install Istio's CNI plugin: Enabled, Disabled, or Auto, which does so on OpenShift."
                          nullable: true
                          pattern: ^(Auto|Enabled|Disabled)$
                          type: string
                        gateway:
                          description: >-
                            The east-west gateway, which a cluster gets when it has a reader on another
                            network.
                          nullable: true
                          properties:
                            loadBalancerClass:
                              description: >-
                                The class of its load balancer. Kubernetes does not let this change on a
                                Service that exists.
                              maxLength: 317
                              minLength: 1
                              nullable: true
                              type: string
                            nodeSelector:
                              additionalProperties:
                                maxLength: 63
                                nullable: true
                                type: string
                              description: Its pods run only on nodes with these labels.
                              maxProperties: 32
                              nullable: true
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key, such as region or example.com/tier
                                rule: >-
                                  self.all(key, size(key) <= 317 &&
                                  key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            replicas:
                              description: How many pods it has.
                              format: int32
                              maximum: 100.0
                              minimum: 1.0
                              nullable: true
                              type: integer
                            resources:
                              description: >-
                                Replaces the default of each pod, which requests 100m of CPU and 128Mi, and is
                                limited to 2 CPUs and 1Gi.
                              nullable: true
                              properties:
                                limits:
                                  additionalProperties:
                                    maxLength: 32
                                    nullable: true
                                    pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container.
                                  maxProperties: 8
                                  nullable: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    maxLength: 32
                                    nullable: true
                                    pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container.
                                  maxProperties: 8
                                  nullable: true
                                  type: object
                              type: object
                            serviceAnnotations:
                              additionalProperties:
                                maxLength: 1024
                                nullable: true
                                type: string
                              description: >-
                                Annotations for its Service, such as those that ask a cloud for an internal
                                load balancer.
                              maxProperties: 32
                              nullable: true
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key, such as region or example.com/tier
                                rule: >-
                                  self.all(key, size(key) <= 317 &&
                                  key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            serviceType:
                              description: |-
                                The type of its Service. With NodePort, other clusters connect to the nodes' external addresses. With
                                ClusterIP, give them its address in values.global.meshNetworks.
                              nullable: true
                              pattern: ^(LoadBalancer|NodePort|ClusterIP)$
                              type: string
                            sourceRanges:
                              description: The CIDRs that its load balancer admits. Without this, it admits all.
                              items:
                                maxLength: 43
                                pattern: ^[0-9a-fA-F:.]+/[0-9]{1,3}$
                                type: string
                              maxItems: 64
                              nullable: true
                              type: array
                            tolerations:
                              description: The taints that its pods tolerate.
                              items:
                                description: >-
                                  The pod this Toleration is attached to tolerates any taint that matches the
                                  triple <key,value,effect> using the matching operator <operator>.
                                properties:
                                  effect:
                                    description: >-
                                      Effect indicates the taint effect to match. Empty means match all taint
                                      effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                    type: string
                                  key:
                                    description: >-
                                      Key is the taint key that the toleration applies to. Empty means match all
                                      taint keys. If the key is empty, operator must be Exists; this combination means to
                                      match all values and all keys.
                                    type: string
                                  operator:
                                    description: >-
                                      Operator represents a key's relationship to the value. Valid operators are
                                      Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                      that a pod can tolerate all taints of a particular category.
                                    type: string
                                  tolerationSeconds:
                                    description: >-
                                      TolerationSeconds represents the period of time the toleration (which must be
                                      of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                      default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                      and negative values will be treated as 0 (evict immediately) by the system.
                                    format: int64
                                    type: integer
                                  value:
                                    description: >-
                                      Value is the taint value the toleration matches to. If the operator is Exists,
                                      the value should be empty, otherwise just a regular string.
                                    type: string
                                type: object
                              maxItems: 32
                              nullable: true
                              type: array
                          type: object
                        values:
                          description: >-
                            The values of Sail's Istio resource, of at most 32 KiB. The mesh sets the mesh
                            ID, cluster name, network and trust domain itself, and refuses them here.
                          nullable: true
                          properties:
                            global:
                              description: As in Sail's Istio resource.
                              nullable: true
                              properties:
                                istioNamespace:
                                  description: "Refused: use controlPlane.namespace."
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: "the mesh sets global.istioNamespace itself; remove it: use controlPlane.namespace"
                                    rule: "false"
                                meshID:
                                  description: "Refused: it is the mesh's name."
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: "the mesh sets global.meshID itself; remove it: it is the mesh's name"
                                    rule: "false"
                                multiCluster:
                                  description: As in Sail's Istio resource.
                                  nullable: true
                                  properties:
                                    clusterName:
                                      description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                      nullable: true
                                      type: string
                                      x-kubernetes-validations:
                                      - message: "the mesh sets global.multiCluster.clusterName itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                        rule: "false"
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                network:
                                  description: "Refused: label the ManagedClusters topology.istio.io/network."
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: "the mesh sets global.network itself; remove it: label the ManagedClusters topology.istio.io/network"
                                    rule: "false"
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            meshConfig:
                              description: As in Sail's Istio resource.
                              nullable: true
                              properties:
                                defaultConfig:
                                  description: As in Sail's Istio resource.
                                  nullable: true
                                  properties:
                                    meshId:
                                      description: "Refused: it is the mesh's name."
                                      nullable: true
                                      type: string
                                      x-kubernetes-validations:
                                      - message: "the mesh sets meshConfig.defaultConfig.meshId itself; remove it: it is the mesh's name"
                                        rule: "false"
                                    proxyMetadata:
                                      description: As in Sail's Istio resource.
                                      nullable: true
                                      properties:
                                        ISTIO_META_CLUSTER_ID:
                                          description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                          nullable: true
                                          type: string
                                          x-kubernetes-validations:
                                          - message: "the mesh sets meshConfig.defaultConfig.proxyMetadata.ISTIO_META_CLUSTER_ID itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                            rule: "false"
                                        ISTIO_META_NETWORK:
                                          description: "Refused: label the ManagedClusters topology.istio.io/network."
                                          nullable: true
                                          type: string
                                          x-kubernetes-validations:
                                          - message: "the mesh sets meshConfig.defaultConfig.proxyMetadata.ISTIO_META_NETWORK itself; remove it: label the ManagedClusters topology.istio.io/network"
                                            rule: "false"
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                trustDomain:
                                  description: "Refused: use controlPlane.trustDomain."
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: "the mesh sets meshConfig.trustDomain itself; remove it: use controlPlane.trustDomain"
                                    rule: "false"
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            pilot:
                              description: As in Sail's Istio resource.
                              nullable: true
                              properties:
                                env:
                                  description: As in Sail's Istio resource.
                                  nullable: true
                                  properties:
                                    CLUSTER_ID:
                                      description: "Refused: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id."
                                      nullable: true
                                      type: string
                                      x-kubernetes-validations:
                                      - message: "the mesh sets pilot.env.CLUSTER_ID itself; remove it: annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id"
                                        rule: "false"
                                    ISTIO_MULTIROOT_MESH:
                                      description: "Refused: it is always true, so that the root can change."
                                      nullable: true
                                      type: string
                                      x-kubernetes-validations:
                                      - message: "the mesh sets pilot.env.ISTIO_MULTIROOT_MESH itself; remove it: it is always true, so that the root can change"
                                        rule: "false"
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            revision:
                              description: "Refused: the mesh updates the default revision in place."
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: "the mesh sets revision itself; remove it: the mesh updates the default revision in place"
                                rule: "false"
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    operator:
                      description: >-
                        As spec.operator. Without that, only the clusters of such an override get an
                        operator.
                      nullable: true
                      properties:
                        channel:
                          description: The channel to follow. A change is rolled out as spec.rollout says.
                          maxLength: 253
                          minLength: 1
                          nullable: true
                          type: string
                        installPlanApproval:
                          description: Automatic, or Manual to approve each InstallPlan on its cluster yourself.
                          nullable: true
                          pattern: ^(Automatic|Manual)$
                          type: string
                        name:
                          description: The package, such as servicemeshoperator3 or sailoperator.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Where it is installed. The namespace is created if missing, and never deleted.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: "this namespace is reserved: choose one that is not default, kube-*, openshift-* or open-cluster-management*"
                            rule: >-
                              self != 'default' && !self.startsWith('kube-') &&
                              !self.startsWith('openshift-') && !self.startsWith('open-cluster-management')
                        source:
                          description: The CatalogSource.
                          maxLength: 253
                          minLength: 1
                          nullable: true
                          type: string
                        sourceNamespace:
                          description: The namespace of the CatalogSource.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        startingCSV:
                          description: The version to install first. Without this, the head of the channel.
                          maxLength: 253
                          nullable: true
                          type: string
                      type: object
                    publisher:
                      description: As spec.publisher.
                      nullable: true
                      properties:
                        serviceAnnotations:
                          additionalProperties:
                            maxLength: 1024
                            nullable: true
                            type: string
                          description: >-
                            Annotations for its Service, such as those that ask a cloud for an internal
                            load balancer.
                          maxProperties: 32
                          nullable: true
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a label key, such as region or example.com/tier
                            rule: >-
                              self.all(key, size(key) <= 317 &&
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                        serviceType:
                          description: >-
                            With ClusterIP, readers come through the source's API server. With
                            LoadBalancer, they dial the publisher itself.
                          nullable: true
                          pattern: ^(ClusterIP|LoadBalancer)$
                          type: string
                        sourceRanges:
                          description: The CIDRs that its load balancer admits. Without this, it admits all.
                          items:
                            maxLength: 43
                            pattern: ^[0-9a-fA-F:.]+/[0-9]{1,3}$
                            type: string
                          maxItems: 64
                          nullable: true
                          type: array
                      type: object
                    share:
                      description: Replaces spec.share.
                      nullable: true
                      properties:
                        namespaces:
                          description: >-
                            Peers see and can call only these namespaces. An empty list shares none. Taking
                            one away is a withdrawal.
                          items:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 500
                          type: array
                      required:
                      - namespaces
                      type: object
                  required:
                  - clusterSelector
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: "the selectors may have at most 2000 label keys and values in all: give the clusters a common label, and select by that"
                  rule: "self.map(o, (has(o.clusterSelector.matchLabels) ? 2 * size(o.clusterSelector.matchLabels) : 0) + (has(o.clusterSelector.matchExpressions) ? o.clusterSelector.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0)).sum() <= 2000"
              publisher:
                description: How readers reach the server on each source that gives them what istiod needs.
                nullable: true
                properties:
                  serviceAnnotations:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: >-
                      Annotations for its Service, such as those that ask a cloud for an internal
                      load balancer.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as region or example.com/tier
                      rule: >-
                        self.all(key, size(key) <= 317 &&
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  serviceType:
                    default: ClusterIP
                    description: >-
                      With ClusterIP, readers come through the source's API server. With
                      LoadBalancer, they dial the publisher itself.
                    enum:
                    - ClusterIP
                    - LoadBalancer
                    type: string
                  sourceRanges:
                    description: The CIDRs that its load balancer admits. Without this, it admits all.
                    items:
                      maxLength: 43
                      pattern: ^[0-9a-fA-F:.]+/[0-9]{1,3}$
                      type: string
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - message: sourceRanges works only with serviceType LoadBalancer; remove it
                  rule: self.serviceType == 'LoadBalancer' || !has(self.sourceRanges)
              rollout:
                default:
                  maxConcurrency: 25%
                  minReady: 1m
                  progressDeadline: 10m
                description: |-
                  Paces a change of Istio, of the operator's settings or of the link agent's image, on the clusters that already
                  have them. A cluster that does not become healthy stops it.
                properties:
                  canary:
                    description: >-
                      The clusters with these labels go first, and the others wait until all of those
                      are healthy.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that a cluster must all meet.
                        items:
                          properties:
                            key:
                              description: The key of a label.
                              maxLength: 317
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 500
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that a cluster must all have.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a label key, such as region or example.com/tier
                          rule: >-
                            self.all(key, size(key) <= 317 &&
                            key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-validations:
                    - message: "the selectors may have at most 2000 label keys and values in all: give the clusters a common label, and select by that"
                      rule: "(has(self.matchLabels) ? 2 * size(self.matchLabels) : 0) + (has(self.matchExpressions) ? self.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0) <= 2000"
                  maxConcurrency:
                    default: 25%
                    description: "How many clusters are changed at once: a number, or a percentage that is rounded down to no less than one."
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: maxConcurrency must be a number from 1, or a percentage from 1% to 100%
                      rule: "type(self) == int ? self >= 1 : self.matches('^((100|[1-9][0-9]?)%|[1-9][0-9]{0,3})$')"
                  minReady:
                    default: 1m
                    description: |-
                      How long a cluster must stay healthy before it makes room for the next, as a Go duration. On a cluster
                      whose klusterlet only polls, as before OCM 1.2, it counts as at least 2m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: "minReady must be a duration in h, m or s. There is no unit for days: for 30d, write 720h"
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                    - message: minReady must be from 0s to 720h
                      rule: "!self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') || (duration(self) >= duration('0s') && duration(self) <= duration('720h'))"
                  progressDeadline:
                    default: 10m
                    description: >-
                      How long a cluster may be unhealthy in its turn, in all, before it stops the
                      rollout. From 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: "progressDeadline must be a duration in h, m or s. There is no unit for days: for 30d, write 720h"
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                    - message: progressDeadline must be from 1m to 720h
                      rule: "!self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') || (duration(self) >= duration('1m') && duration(self) <= duration('720h'))"
                type: object
              security:
                default:
                  discovery:
                    mode: Relayed
                    readSecrets: true
                    revokeOnLeave: true
                    tokenValidity: 360h
                  trust:
                    caValidity: 1440h
                    rootRotation:
                      soak: 25h
                      strategy: Overlap
                description: The credentials of the mesh.
                properties:
                  discovery:
                    default:
                      mode: Relayed
                      readSecrets: true
                      revokeOnLeave: true
                      tokenValidity: 360h
                    description: The identity with which peers read a cluster.
                    properties:
                      mode:
                        default: Relayed
                        description: |-
                          Relayed puts a link agent between each istiod and its peers, so that no peer can read a Secret and no
                          rotation reaches istiod. Direct gives the tokens to istiod itself, for fleets that can run no agent.
                        enum:
                        - Relayed
                        - Direct
                        type: string
                      readSecrets:
                        default: true
                        description: >-
                          In Direct mode, whether peers may read Secrets. Stock istiod cannot finish
                          syncing a peer without that.
                        type: boolean
                      revokeOnLeave:
                        default: true
                        description: >-
                          Whether to replace the identities whose tokens a cluster held, when it may no
                          longer have them.
                        type: boolean
                      tokenValidity:
                        default: 360h
                        description: >-
                          How long a token lasts, as a Go duration from 10m to 8760h. It is rotated at
                          80% of that.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: "tokenValidity must be a duration in h, m or s. There is no unit for days: for 30d, write 720h"
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                        - message: tokenValidity must be from 10m to 8760h
                          rule: "!self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') || (duration(self) >= duration('10m') && duration(self) <= duration('8760h'))"
                    type: object
                  trust:
                    default:
                      caValidity: 1440h
                      rootRotation:
                        soak: 25h
                        strategy: Overlap
                    description: The root of trust that the clusters share.
                    properties:
                      caValidity:
                        default: 1440h
                        description: >-
                          How long each cluster's CA lasts, as a Go duration from 1h to 87600h. It is
                          renewed when a quarter is left.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: "caValidity must be a duration in h, m or s. There is no unit for days: for 30d, write 720h"
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                        - message: caValidity must be from 1h to 87600h
                          rule: "!self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') || (duration(self) >= duration('1h') && duration(self) <= duration('87600h'))"
                      certManager:
                        description: >-
                          Gives each cluster an intermediate CA from cert-manager. Without this, trust is
                          yours to set up.
                        nullable: true
                        properties:
                          issuerRef:
                            description: >-
                              The issuer that signs the clusters' CAs. An Issuer must be in the mesh's
                              namespace.
                            properties:
                              group:
                                default: cert-manager.io
                                description: The API group of that kind.
                                maxLength: 253
                                minLength: 1
                                type: string
                              kind:
                                default: Issuer
                                description: Issuer, ClusterIssuer, or the kind of an external issuer.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The name of the issuer.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - issuerRef
                        type: object
                      privateKey:
                        description: >-
                          The key of each cluster's CA. Without this, cert-manager makes an RSA key of
                          2048 bits.
                        nullable: true
                        properties:
                          algorithm:
                            default: RSA
                            description: RSA or ECDSA.
                            enum:
                            - RSA
                            - ECDSA
                            type: string
                          size:
                            description: "In bits: 2048, 3072 or 4096 for RSA, and 256 or 384 for ECDSA. Without this, the smallest."
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: size must be 2048, 3072 or 4096 for RSA, and 256 or 384 for ECDSA
                          rule: "!has(self.size) || self.size in (self.algorithm == 'RSA' ? [2048, 3072, 4096] : [256, 384])"
                      root:
                        description: |-
                          The SHA-256 fingerprint of the root that the mesh is to have. Naming another root starts a rotation. It
                          wins over the annotation accept-root.
                        maxLength: 256
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            root must be a SHA-256 fingerprint, as `openssl x509 -noout -fingerprint
                            -sha256` prints it
                          rule: self.matches('([0-9a-fA-F]{2}:?){32}')
                      rootRotation:
                        default:
                          soak: 25h
                          strategy: Overlap
                        description: How the mesh moves to another root.
                        properties:
                          soak:
                            default: 25h
                            description: |-
                              How long each phase lasts once every cluster has it, from 10s. It must be longer than the life of a
                              workload's certificate.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: "soak must be a duration in h, m or s. There is no unit for days: for 30d, write 720h"
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                            - message: soak must be from 10s to 8760h
                              rule: "!self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') || (duration(self) >= duration('10s') && duration(self) <= duration('8760h'))"
                          strategy:
                            default: Overlap
                            description: |-
                              Overlap trusts both roots for a while, so that no call fails. Immediate switches at once, for a root that
                              is compromised: calls fail until every istiod and workload has restarted.
                            enum:
                            - Overlap
                            - Immediate
                            type: string
                        type: object
                    type: object
                type: object
              share:
                description: What each cluster shows its peers.
                nullable: true
                properties:
                  namespaces:
                    description: >-
                      Peers see and can call only these namespaces. An empty list shares none. Taking
                      one away is a withdrawal.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 500
                    type: array
                required:
                - namespaces
                type: object
              suspend:
                description: "Freezes the mesh: tokens and CAs are renewed, but no edit counts and no cluster joins."
                type: boolean
              topology:
                description: Who reads whom. Without this, everyone reads everyone.
                nullable: true
                properties:
                  links:
                    description: Links are one-way, and add up.
                    items:
                      description: >-
                        Each member that readers selects gets the remote secret of each that sources
                        selects.
                      properties:
                        readers:
                          description: Selects ManagedClusters by label. An empty selector selects all of them.
                          properties:
                            matchExpressions:
                              description: Requirements that a cluster must all meet.
                              items:
                                properties:
                                  key:
                                    description: The key of a label.
                                    maxLength: 317
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 500
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that a cluster must all have.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key, such as region or example.com/tier
                                rule: >-
                                  self.all(key, size(key) <= 317 &&
                                  key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          type: object
                        sources:
                          description: Selects ManagedClusters by label. An empty selector selects all of them.
                          properties:
                            matchExpressions:
                              description: Requirements that a cluster must all meet.
                              items:
                                properties:
                                  key:
                                    description: The key of a label.
                                    maxLength: 317
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 500
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that a cluster must all have.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key, such as region or example.com/tier
                                rule: >-
                                  self.all(key, size(key) <= 317 &&
                                  key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          type: object
                      required:
                      - readers
                      - sources
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-validations:
                    - message: "links must not be empty: to let everyone read everyone, remove topology"
                      rule: size(self) > 0
                    - message: "the selectors may have at most 2000 label keys and values in all: give the clusters a common label, and select by that"
                      rule: "self.map(l, (has(l.readers.matchLabels) ? 2 * size(l.readers.matchLabels) : 0) + (has(l.readers.matchExpressions) ? l.readers.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0) + (has(l.sources.matchLabels) ? 2 * size(l.sources.matchLabels) : 0) + (has(l.sources.matchExpressions) ? l.sources.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0)).sum() <= 2000"
                required:
                - links
                type: object
            required:
            - clusterSet
            type: object
            x-kubernetes-validations:
            - message: operator.namespace must differ from controlPlane.namespace
              rule: "!has(self.operator) || self.operator.__namespace__ != self.controlPlane.__namespace__"
            - message: >-
                mode Direct cannot enforce share, since peers read the API server; use Relayed,
                or remove share
              rule: "!has(self.share) || self.security.discovery.mode != 'Direct'"
            - message: >-
                mode Direct cannot enforce share, since peers read the API server; use Relayed,
                or remove share
              rule: "!has(self.overrides) || self.security.discovery.mode != 'Direct' || self.overrides.all(o, !has(o.share))"
            - message: >-
                an override of istio needs controlPlane.istio; add that, or remove the
                override's
              rule: "!has(self.overrides) || has(self.controlPlane.istio) || self.overrides.all(o, !has(o.istio))"
            - message: an override's operator.namespace must differ from controlPlane.namespace
              rule: "!has(self.overrides) || self.overrides.all(o, !has(o.operator) || !has(o.operator.__namespace__) || o.operator.__namespace__ != self.controlPlane.__namespace__)"
          status:
            default: {}
            description: How far each cluster has come.
            nullable: true
            properties:
              clusterStatus:
                description: >-
                  The conditions and records of each cluster. `kubectl get meshmembers` is easier
                  to read.
                items:
                  properties:
                    clusterName:
                      description: The name of a ManagedCluster, and so of its namespace on the hub.
                      type: string
                    conditions:
                      description: One for each thing that the cluster is given.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When the status last changed.
                            format: date-time
                            type: string
                          message:
                            description: The cause in full and, where a person is needed, the fix.
                            type: string
                          observedGeneration:
                            description: >-
                              Set on the mesh's conditions. A cluster's conditions are as new as their
                              controller's summary.
                            format: int64
                            nullable: true
                            type: integer
                          reason:
                            description: The cause, in one word.
                            type: string
                          status:
                            description: True or False.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: What the condition is about.
                            type: string
                        required:
                        - lastTransitionTime
                        - reason
                        - status
                        - type
                        type: object
                        x-kubernetes-map-type: atomic
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    delivery:
                      description: "manifestwork-controller's record: the work of each reachable reader holds this identity's token."
                      nullable: true
                      properties:
                        applied:
                          description: >-
                            Each reachable reader has also applied that work, and its link agent, if it has
                            one, uses that identity.
                          type: boolean
                        offline:
                          description: A reader that is offline has not.
                          type: boolean
                        serial:
                          description: Numbers a cluster's identities. The first is 0, and each later one is higher.
                          format: int64
                          type: integer
                      required:
                      - applied
                      - serial
                      type: object
                      x-kubernetes-map-type: atomic
                    grant:
                      description: rbac-controller's record.
                      nullable: true
                      properties:
                        access:
                          description: Which role the identity has. Absent for Direct.
                          enum:
                          - Direct
                          - Narrowing
                          - Relayed
                          - Widening
                          type: string
                        custom:
                          description: >-
                            A hub admin chose or widened the role, so it may cover Secrets whatever the
                            mesh says.
                          type: boolean
                        namespace:
                          description: The namespace of the ServiceAccount that is granted.
                          nullable: true
                          type: string
                        narrowed:
                          description: When the cluster had applied the change from the Direct role to the Relayed one.
                          format: date-time
                          nullable: true
                          type: string
                        published:
                          description: >-
                            The role allows only the publisher. Otherwise a Relayed role also lists the API
                            server, as it did in format 2.
                          type: boolean
                        serial:
                          description: >-
                            The cluster has applied that this successor is granted, and that no older
                            identity reads Secrets.
                          format: int64
                          nullable: true
                          type: integer
                        terminating:
                          description: >-
                            The cluster has yet to remove the grant of an earlier membership, or of an
                            earlier mesh of this name.
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    identity:
                      description: "msa-controller's ledger of one cluster: what it has been allowed to read, and its identities."
                      nullable: true
                      properties:
                        deadline:
                          description: >-
                            When the identities before a serial go, whether or not all readers have applied
                            it.
                          nullable: true
                          properties:
                            at:
                              description: When they go.
                              format: date-time
                              type: string
                            before:
                              description: Numbers a cluster's identities. The first is 0, and each later one is higher.
                              format: int64
                              type: integer
                          required:
                          - at
                          - before
                          type: object
                        directUntil:
                          description: >-
                            When the cluster stops waiting for the last of its readers to move to the link
                            agent.
                          format: date-time
                          nullable: true
                          type: string
                        exposed:
                          description: The newest identity is exposed, and is replaced in the next round.
                          type: boolean
                        offlineUntil:
                          description: >-
                            Until when the retiring identities stay for readers that are offline. Absent
                            after a request to revoke.
                          format: date-time
                          nullable: true
                          type: string
                        readerOf:
                          description: The links in which the cluster is a reader, one bit for each.
                          format: int64
                          type: integer
                        retiring:
                          description: Exposed identities that have a successor and still exist, oldest first.
                          items:
                            description: Numbers a cluster's identities. The first is 0, and each later one is higher.
                            format: int64
                            type: integer
                          type: array
                        secureBy:
                          description: >-
                            When the other clusters stop waiting for this one to take Secret access from
                            its retiring identities.
                          format: date-time
                          nullable: true
                          type: string
                        serial:
                          description: The serial of the cluster's newest identity.
                          format: int64
                          type: integer
                        since:
                          description: >-
                            A serial. Any cluster's identity with this or a higher one was made after the
                            oldest retiring one was exposed.
                          format: int64
                          nullable: true
                          type: integer
                        sourceOf:
                          description: The links in which the cluster is a source, one bit for each.
                          format: int64
                          type: integer
                        uid:
                          description: The start of the ManagedCluster's UID.
                          type: string
                      required:
                      - readerOf
                      - sourceOf
                      - uid
                      type: object
                      x-kubernetes-map-type: atomic
                    platform:
                      description: |-
                        What the other controllers must know of a cluster's operator and Istio. manifestwork-controller's record, and
                        absent while there is nothing to say.
                      nullable: true
                      properties:
                        lacksIstio:
                          description: It is seen to have no Istio of ours, so its ID and network can change at once.
                          type: boolean
                        lacksOperator:
                          description: It is seen to have no operator of ours, so there is none to withdraw.
                          type: boolean
                        losesRoots:
                          description: >-
                            Its version of Istio gives sidecars only the last of several roots, so the root
                            must not change.
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    staged:
                      description: secret-controller's record.
                      nullable: true
                      properties:
                        duplicate:
                          description: The cluster asked for a URL or an ID that another member had first.
                          type: boolean
                        handover:
                          description: Present while the cluster has identities that are retiring.
                          nullable: true
                          properties:
                            moved:
                              description: >-
                                When the cluster's turn to move to the successor came, or the wait for its
                                deleted identity began.
                              format: date-time
                              nullable: true
                              type: string
                            secured:
                              description: >-
                                No older identity can read the Secrets on this cluster, so new tokens may be
                                stored there.
                              type: boolean
                            to:
                              description: >-
                                The successor that this is about. No identity between the staged one and it
                                will be staged.
                              format: int64
                              type: integer
                          required:
                          - to
                          type: object
                        serial:
                          description: The newest identity whose token may have been staged.
                          format: int64
                          nullable: true
                          type: integer
                        slot:
                          description: Decides which ManifestWork carries this cluster's remote secret.
                          format: int32
                          type: integer
                      required:
                      - slot
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - clusterName
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - clusterName
                x-kubernetes-list-type: map
              conditions:
                description: |-
                  Ready, and one summary from each controller. Reconciling, Stalled, Withdrawing, RootRotating and Progressing
                  are there while they apply, and Revoked once a revocation has begun.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause in full and, where a person is needed, the fix.
                      type: string
                    observedGeneration:
                      description: >-
                        Set on the mesh's conditions. A cluster's conditions are as new as their
                        controller's summary.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              discovery:
                description: manifestwork-controller's record of the mode in which it delivers.
                nullable: true
                properties:
                  agentConfigs:
                    additionalProperties:
                      properties:
                        addon:
                          description: A digest of the UID of the add-on that named it.
                          type: string
                        config:
                          description: A digest of the AddOnDeploymentConfig's namespace and name.
                          type: string
                      required:
                      - addon
                      - config
                      type: object
                    description: By cluster, the AddOnDeploymentConfig that its ManagedClusterAddOn has named.
                    type: object
                  directReaders:
                    description: >-
                      In Relayed, the readers that still have direct secrets, in order. No reader is
                      ever added.
                    items:
                      description: The name of a ManagedCluster, and so of its namespace on the hub.
                      type: string
                    type: array
                  exposedCas:
                    additionalProperties:
                      type: string
                    description: >-
                      By cluster, a digest of a CA that is now sealed, and whose key was in a work in
                      the clear. It is issued again.
                    type: object
                  hasAgents:
                    description: >-
                      In Direct, some reader still has its link agent, and so needs its sources'
                      publishers.
                    type: boolean
                  mode:
                    description: Relayed or Direct.
                    enum:
                    - Relayed
                    - Direct
                    type: string
                  provedPublishers:
                    description: >-
                      The sources whose role still lists their API server, though every reader has
                      proved their publisher.
                    items:
                      description: The name of a ManagedCluster, and so of its namespace on the hub.
                      type: string
                    type: array
                required:
                - mode
                type: object
                x-kubernetes-map-type: atomic
              observedGeneration:
                default: -1
                description: >-
                  The generation that Ready, Reconciling and Stalled are about, or -1 before the
                  first.
                format: int64
                nullable: true
                type: integer
              readyClusters:
                description: Ready and total clusters, as in 2/3.
                nullable: true
                type: string
              revocation:
                description: msa-controller's record of the mesh's rounds of revocation.
                nullable: true
                properties:
                  firstNameSpent:
                    description: An identity has been exposed, so no cluster that joins gets the first name.
                    type: boolean
                  relayed:
                    description: No present identity dates from a time when the mesh was Direct.
                    type: boolean
                  request:
                    description: A digest of the rotate-identities annotation that was last acted on.
                    nullable: true
                    type: string
                  rounds:
                    description: How many rounds have been started.
                    format: int64
                    type: integer
                  secretsReadable:
                    description: Whether the present identities may ever have been able to read Secrets.
                    type: boolean
                  started:
                    description: When the last round started.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - firstNameSpent
                - rounds
                - secretsReadable
                type: object
                x-kubernetes-map-type: atomic
              rollout:
                description: >-
                  How far each kind of change has been rolled out. manifestwork-controller's
                  record.
                nullable: true
                properties:
                  agent:
                    description: The rollout of one thing.
                    nullable: true
                    properties:
                      lastGood:
                        description: >-
                          The settings that were last healthy across the mesh, in JSON. A cluster that
                          joins during a rollout gets them.
                        nullable: true
                        type: string
                      lastGoodOverrides:
                        description: The overrides that went with them, in JSON.
                        nullable: true
                        type: string
                      lastGoodRevisions:
                        description: >-
                          A digest of the settings that a cluster had then, where those differed from
                          lastGood.
                        items:
                          description: The clusters that have one value.
                          properties:
                            clusters:
                              description: Their names.
                              items:
                                description: The name of a ManagedCluster, and so of its namespace on the hub.
                                type: string
                              type: array
                            value:
                              description: What each of them has.
                              type: string
                          required:
                          - clusters
                          - value
                          type: object
                        type: array
                      updating:
                        description: The clusters whose turn has come, until they have been healthy for minReady.
                        items:
                          description: One cluster's turn in a rollout.
                          properties:
                            cluster:
                              description: The name of a ManagedCluster, and so of its namespace on the hub.
                              type: string
                            healthySince:
                              description: Since when it has been healthy with those settings.
                              format: date-time
                              nullable: true
                              type: string
                            revision:
                              description: A digest of the settings that it is getting.
                              type: string
                            since:
                              description: When its turn came, moved on by the time for which it was healthy in between.
                              format: date-time
                              type: string
                          required:
                          - cluster
                          - revision
                          - since
                          type: object
                        type: array
                    type: object
                  istio:
                    description: The rollout of one thing.
                    nullable: true
                    properties:
                      lastGood:
                        description: >-
                          The settings that were last healthy across the mesh, in JSON. A cluster that
                          joins during a rollout gets them.
                        nullable: true
                        type: string
                      lastGoodOverrides:
                        description: The overrides that went with them, in JSON.
                        nullable: true
                        type: string
                      lastGoodRevisions:
                        description: >-
                          A digest of the settings that a cluster had then, where those differed from
                          lastGood.
                        items:
                          description: The clusters that have one value.
                          properties:
                            clusters:
                              description: Their names.
                              items:
                                description: The name of a ManagedCluster, and so of its namespace on the hub.
                                type: string
                              type: array
                            value:
                              description: What each of them has.
                              type: string
                          required:
                          - clusters
                          - value
                          type: object
                        type: array
                      updating:
                        description: The clusters whose turn has come, until they have been healthy for minReady.
                        items:
                          description: One cluster's turn in a rollout.
                          properties:
                            cluster:
                              description: The name of a ManagedCluster, and so of its namespace on the hub.
                              type: string
                            healthySince:
                              description: Since when it has been healthy with those settings.
                              format: date-time
                              nullable: true
                              type: string
                            revision:
                              description: A digest of the settings that it is getting.
                              type: string
                            since:
                              description: When its turn came, moved on by the time for which it was healthy in between.
                              format: date-time
                              type: string
                          required:
                          - cluster
                          - revision
                          - since
                          type: object
                        type: array
                    type: object
                  operator:
                    description: The rollout of one thing.
                    nullable: true
                    properties:
                      lastGood:
                        description: >-
                          The settings that were last healthy across the mesh, in JSON. A cluster that
                          joins during a rollout gets them.
                        nullable: true
                        type: string
                      lastGoodOverrides:
                        description: The overrides that went with them, in JSON.
                        nullable: true
                        type: string
                      lastGoodRevisions:
                        description: >-
                          A digest of the settings that a cluster had then, where those differed from
                          lastGood.
                        items:
                          description: The clusters that have one value.
                          properties:
                            clusters:
                              description: Their names.
                              items:
                                description: The name of a ManagedCluster, and so of its namespace on the hub.
                                type: string
                              type: array
                            value:
                              description: What each of them has.
                              type: string
                          required:
                          - clusters
                          - value
                          type: object
                        type: array
                      updating:
                        description: The clusters whose turn has come, until they have been healthy for minReady.
                        items:
                          description: One cluster's turn in a rollout.
                          properties:
                            cluster:
                              description: The name of a ManagedCluster, and so of its namespace on the hub.
                              type: string
                            healthySince:
                              description: Since when it has been healthy with those settings.
                              format: date-time
                              nullable: true
                              type: string
                            revision:
                              description: A digest of the settings that it is getting.
                              type: string
                            since:
                              description: When its turn came, moved on by the time for which it was healthy in between.
                              format: date-time
                              type: string
                          required:
                          - cluster
                          - revision
                          - since
                          type: object
                        type: array
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              root:
                description: >-
                  The mesh's root, and how far a rotation to it has come. secret-controller's
                  record.
                nullable: true
                properties:
                  certificate:
                    description: In PEM. During a rotation, every root that a cluster may still have.
                    type: string
                  immediate:
                    description: Whether the strategy was Immediate when this was recorded.
                    nullable: true
                    type: boolean
                  phase:
                    description: Adding, Signing or Dropping. Absent outside a rotation.
                    enum:
                    - Adding
                    - Signing
                    - Dropping
                    - null
                    nullable: true
                    type: string
                  request:
                    description: >-
                      A digest of the text that last named a root, in the spec or the accept-root
                      annotation.
                    nullable: true
                    type: string
                  requested:
                    description: >-
                      When a person last changed that text, or chose the strategy Immediate. A
                      restored hub has no later time.
                    format: date-time
                    nullable: true
                    type: string
                  sha256:
                    description: The fingerprint of the root that the mesh has, or is moving to.
                    type: string
                  since:
                    description: When the root, the phase or that text last changed.
                    format: date-time
                    type: string
                  staged:
                    description: Since when the staged CA of every member is as the phase wants it.
                    format: date-time
                    nullable: true
                    type: string
                  trusted:
                    description: During a rotation, the fingerprints of the roots that every workload trusts.
                    items:
                      type: string
                    type: array
                required:
                - certificate
                - sha256
                - since
                type: object
                x-kubernetes-map-type: atomic
              rootSoak:
                description: >-
                  How far the clusters have come with the phase of a root rotation.
                  manifestwork-controller's record.
                nullable: true
                properties:
                  appliedBy:
                    description: A digest of the members' names, while all of them are known to have applied it.
                    nullable: true
                    type: string
                  phase:
                    description: A digest of the phase that this is about.
                    type: string
                  started:
                    description: >-
                      When every member had applied it. A member that is then seen to be behind
                      starts the soak again.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - phase
                type: object
                x-kubernetes-map-type: atomic
              withdrawal:
                description: What is waiting to be taken from the clusters.
                nullable: true
                properties:
                  amount:
                    description: How much would go.
                    properties:
                      cas:
                        default: 0
                        description: CAs that are no longer renewed.
                        format: int64
                        type: integer
                      clusters:
                        default: 0
                        description: Clusters that leave the mesh.
                        format: int64
                        type: integer
                      gateways:
                        default: 0
                        description: East-west gateways.
                        format: int64
                        type: integer
                      links:
                        default: 0
                        description: One for each reader of each source.
                        format: int64
                        type: integer
                      operators:
                        default: 0
                        description: Installations of the operator.
                        format: int64
                        type: integer
                      shares:
                        description: Clusters that stay, and share fewer namespaces.
                        format: int64
                        type: integer
                    type: object
                  causes:
                    default: []
                    description: The first three causes, in words.
                    items:
                      type: string
                    type: array
                  clusters:
                    default: []
                    description: >-
                      The first 50 of the clusters that would leave, or whose labels take something
                      away.
                    items:
                      description: The name of a ManagedCluster, and so of its namespace on the hub.
                      type: string
                    type: array
                  due:
                    description: When the first part goes by itself. Absent while all of it needs confirmation.
                    format: date-time
                    nullable: true
                    type: string
                  id:
                    description: Put this in the mesh's confirm-withdrawal annotation to go ahead at once.
                    type: string
                required:
                - amount
                - id
                type: object
                x-kubernetes-map-type: atomic
            type: object
        required:
        - spec
        title: MultiClusterMesh
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multicluster-mesh-viewer
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes, meshmembers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multicluster-mesh-editor
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [multiclustermeshes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [mesh.open-cluster-management.io]
    resources: [meshmembers]
    verbs: [get, list, watch]
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  name: multicluster-mesh
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
spec:
  addOnMeta:
    displayName: Multicluster Mesh
    description: Joins the clusters of a ManagedClusterSet into one Istio mesh.
  supportedConfigs:
    - group: addon.open-cluster-management.io
      resource: addondeploymentconfigs
  installStrategy:
    type: Manual
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: multicluster-mesh-own-objects
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [secrets, configmaps]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: ["addon.open-cluster-management.io"]
        apiVersions: ["*"]
        resources: [managedclusteraddons]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: ["authentication.open-cluster-management.io"]
        apiVersions: ["*"]
        resources: [managedserviceaccounts]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: ["cert-manager.io"]
        apiVersions: ["*"]
        resources: [certificates]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: ["work.open-cluster-management.io"]
        apiVersions: ["*"]
        resources: [manifestworks]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    # Any namespace matches, since kustomize can move the accounts and would not rewrite this.
    - name: by-a-controller
      expression: >-
        has(request.userInfo.username) && request.userInfo.username.matches(
        '^system:serviceaccount:[^:]+:multicluster-mesh-(msa|rbac|secret|manifestwork)-controller$')
  variables:
    - name: accountNamespace
      expression: request.userInfo.username.split(':')[2]
    # A controller's field manager has the name of its account.
    - name: manager
      expression: request.userInfo.username.split(':')[3]
    # The request has no name when a collection is deleted.
    - name: name
      expression: "object == null ? oldObject.metadata.name : object.metadata.name"
    - name: isNamedAsCA
      expression: variables.name.matches('-[0-9a-f]{16}-ca$')
  validations:
    # The stored object is judged, so a controller cannot make one its own by labelling it.
    - expression: >-
        oldObject == null ||
        oldObject.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'multicluster-mesh' ||
        oldObject.metadata.?managedFields.orValue([]).exists(entry, entry.?manager.orValue('') == variables.manager)
      message: the object has neither our managed-by label nor this controller's field manager
      reason: Forbidden
    - expression: >-
        object == null ||
        object.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'multicluster-mesh'
      message: what a controller writes must have our managed-by label
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'secrets' ||
        request.namespace == variables.accountNamespace || variables.isNamedAsCA
      message: outside the controllers' namespace, only the Secret of a cluster's CA may be deleted
      reason: Forbidden
    # Kubernetes would fill it with the token of another controller.
    - expression: >-
        request.resource.resource != 'secrets' || object == null ||
        object.?type.orValue('') != 'kubernetes.io/service-account-token'
      message: a controller may not ask for a ServiceAccount's token
      reason: Forbidden
    # cert-manager overwrites and labels whichever Secret a Certificate names.
    - expression: >-
        request.resource.resource != 'certificates' || object == null ||
        (variables.isNamedAsCA && object.?spec.?secretName.orValue('') == variables.name)
      message: a Certificate and its Secret must both have the name of a cluster's CA
      reason: Forbidden
    # OCM would install another add-on's agent on the cluster.
    - expression: request.resource.resource != 'managedclusteraddons' || variables.name == 'multicluster-mesh'
      message: a ManagedClusterAddOn must have the name of our add-on
      reason: Forbidden
    # The add-on writes a ServiceAccount and a Secret with the same name.
    - expression: >-
        request.resource.resource != 'managedserviceaccounts' || oldObject != null ||
        variables.name.matches('-istio-reader(-[0-9]+)?$')
      message: a ManagedServiceAccount must have the name of a mesh's reader
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: multicluster-mesh-istio-values
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mesh.open-cluster-management.io]
        apiVersions: ["*"]
        resources: [multiclustermeshes]
        operations: [CREATE, UPDATE]
  variables:
    - name: istio
      expression: object.?spec.?controlPlane.?istio.orValue({})
    - name: oldIstio
      expression: "oldObject == null ? {} : oldObject.?spec.?controlPlane.?istio.orValue({})"
    - name: values
      expression: variables.istio.?values.orValue({})
    # Values that are stored already must not keep a mesh from being annotated or suspended.
    - name: valuesAreStored
      expression: variables.values == variables.oldIstio.?values.orValue({})
    - name: advice
      expression: "{\"accessLogEncoding\":\"move it to values.meshConfig.accessLogEncoding\",\"accessLogFile\":\"move it to values.meshConfig.accessLogFile\",\"accessLogFormat\":\"move it to values.meshConfig.accessLogFormat\",\"affinity\":\"move it to values.pilot.affinity\",\"autoscaleBehavior\":\"move it to values.pilot.autoscaleBehavior\",\"autoscaleEnabled\":\"move it to values.pilot.autoscaleEnabled\",\"autoscaleMax\":\"move it to values.pilot.autoscaleMax\",\"autoscaleMin\":\"move it to values.pilot.autoscaleMin\",\"components\":\"it is an IstioOperator's; put what components.pilot.k8s has under values.pilot\",\"cpu\":\"move it to values.pilot.cpu\",\"defaultConfig\":\"move it to values.meshConfig.defaultConfig\",\"defaultProviders\":\"move it to values.meshConfig.defaultProviders\",\"deploymentLabels\":\"move it to values.pilot.deploymentLabels\",\"discoverySelectors\":\"move it to values.meshConfig.discoverySelectors\",\"enableAutoMtls\":\"move it to values.meshConfig.enableAutoMtls\",\"enablePrometheusMerge\":\"move it to values.meshConfig.enablePrometheusMerge\",\"enableTracing\":\"move it to values.meshConfig.enableTracing\",\"env\":\"move it to values.pilot.env\",\"envVarFrom\":\"move it to values.pilot.envVarFrom\",\"extensionProviders\":\"move it to values.meshConfig.extensionProviders\",\"extraContainerArgs\":\"move it to values.pilot.extraContainerArgs\",\"gateways\":\"set our gateway in spec.controlPlane.istio.gateway, and install any other yourself\",\"hub\":\"move it to values.global.hub\",\"image\":\"move it to values.pilot.image\",\"imagePullPolicy\":\"move it to values.global.imagePullPolicy\",\"imagePullSecrets\":\"move it to values.global.imagePullSecrets\",\"jwksResolverExtraRootCA\":\"move it to values.pilot.jwksResolverExtraRootCA\",\"keepaliveMaxServerConnectionAge\":\"move it to values.pilot.keepaliveMaxServerConnectionAge\",\"localityLbSetting\":\"move it to values.meshConfig.localityLbSetting\",\"logAsJson\":\"move it to values.global.logAsJson\",\"memory\":\"move it to values.pilot.memory\",\"meshNetworks\":\"move it to values.global.meshNetworks\",\"nodeSelector\":\"move it to values.pilot.nodeSelector\",\"outboundTrafficPolicy\":\"move it to values.meshConfig.outboundTrafficPolicy\",\"platform\":\"move it to values.global.platform\",\"podAnnotations\":\"move it to values.pilot.podAnnotations\",\"podLabels\":\"move it to values.pilot.podLabels\",\"proxy\":\"move it to values.global.proxy\",\"replicaCount\":\"move it to values.pilot.replicaCount\",\"resources\":\"move it to values.pilot.resources\",\"rollingMaxSurge\":\"move it to values.pilot.rollingMaxSurge\",\"rollingMaxUnavailable\":\"move it to values.pilot.rollingMaxUnavailable\",\"seccompProfile\":\"move it to values.pilot.seccompProfile\",\"serviceAccountAnnotations\":\"move it to values.pilot.serviceAccountAnnotations\",\"serviceAnnotations\":\"move it to values.pilot.serviceAnnotations\",\"serviceSettings\":\"move it to values.meshConfig.serviceSettings\",\"spec\":\"move what its values and meshConfig have up to here\",\"tag\":\"move it to values.global.tag\",\"taint\":\"move it to values.pilot.taint\",\"tolerations\":\"move it to values.pilot.tolerations\",\"topologySpreadConstraints\":\"move it to values.pilot.topologySpreadConstraints\",\"traceSampling\":\"move it to values.pilot.traceSampling\",\"trustDomain\":\"use controlPlane.trustDomain\",\"trustDomainAliases\":\"move it to values.meshConfig.trustDomainAliases\",\"values\":\"move its keys up one level\",\"variant\":\"move it to values.global.variant\",\"volumeMounts\":\"move it to values.pilot.volumeMounts\",\"volumes\":\"move it to values.pilot.volumes\",\"ztunnel\":\"the mesh installs sidecar mode only\"}"
    - name: misplaced
      expression: variables.advice.filter(key, key in variables.values)
    - name: overrides
      expression: object.?spec.?overrides.orValue([])
    - name: overridesAreStored
      expression: oldObject != null && variables.overrides == oldObject.?spec.?overrides.orValue([])
    - name: overridingValues
      expression: variables.overrides.map(o, o.?istio.?values.orValue({})).filter(values, values != null)
    - name: misplacedInOverrides
      expression: variables.advice.filter(key, variables.overridingValues.exists(values, key in values))
    - name: turnsToClusterIP
      expression: >-
        variables.istio.?gateway.?serviceType.orValue('') == 'ClusterIP' &&
        variables.oldIstio.?gateway.?serviceType.orValue('') != 'ClusterIP'
    - name: leavesLoadBalancer
      expression: >-
        variables.istio.?gateway.?serviceType.orValue('LoadBalancer') != 'LoadBalancer' && size(variables.oldIstio) > 0 &&
        variables.oldIstio.?gateway.?serviceType.orValue('LoadBalancer') == 'LoadBalancer'
  validations:
    - expression: variables.valuesAreStored || size(bytes('%s'.format([variables.values]))) <= 32768
      message: spec.controlPlane.istio.values may have at most 32 KiB; shorten it
    - expression: variables.valuesAreStored || size(variables.misplaced) == 0
      messageExpression: >-
        'Sail would drop part of spec.controlPlane.istio.values. ' +
        variables.misplaced.map(key, key + ': ' + variables.advice[key]).join('. ')
    - expression: variables.valuesAreStored || !(variables.values.?profile.orValue('') in ["ambient","openshift-ambient","remote"])
      message: the mesh installs an istiod in sidecar mode only; remove spec.controlPlane.istio.values.profile, or install Istio yourself
    - expression: variables.overridesAreStored || size(bytes('%s'.format([variables.overrides]))) <= 65536
      message: spec.overrides may have at most 64 KiB; shorten it
    - expression: variables.overridesAreStored || size(variables.misplacedInOverrides) == 0
      messageExpression: >-
        'Sail would drop part of an override of istio.values. ' +
        variables.misplacedInOverrides.map(key, key + ': ' + variables.advice[key]).join('. ')
    - expression: >-
        variables.overridesAreStored ||
        variables.overridingValues.all(values, !(values.?profile.orValue('') in ["ambient","openshift-ambient","remote"]))
      message: the mesh installs an istiod in sidecar mode only; remove istio.values.profile from spec.overrides
    - expression: "!variables.turnsToClusterIP || variables.values.?global.?meshNetworks.hasValue()"
      message: a gateway of serviceType ClusterIP has no address; give each network's in spec.controlPlane.istio.values.global.meshNetworks
    # A gateway changes in its cluster's turn, and its readers must know the new address by then.
    - expression: >-
        !variables.leavesLoadBalancer || !variables.values.?global.?meshNetworks.hasValue() ||
        variables.oldIstio.?values.?global.?meshNetworks.hasValue()
      message: add values.global.meshNetworks first, and change serviceType once that is rolled out
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: multicluster-mesh-own-objects
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: multicluster-mesh-own-objects
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: multicluster-mesh-istio-values
  labels:
    app.kubernetes.io/name: multicluster-mesh
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: multicluster-mesh-istio-values
  validationActions: [Deny]
