# Generated from api/src by `make generate`.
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
