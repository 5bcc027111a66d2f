apiVersion: v2
name: multicluster-mesh
description: Turns a fleet of Open Cluster Management clusters into one Istio mesh
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [istio, multicluster, open-cluster-management]
annotations:
  artifacthub.io/license: Apache-2.0
