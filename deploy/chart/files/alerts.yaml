groups:
  - name: multicluster-mesh
    rules:
      - alert: MulticlusterMeshNotReady
        expr: max by (mesh_namespace, mesh) (multicluster_mesh_ready) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshnotready
          summary: Mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} is not ready.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}` for the cause.
      - alert: MulticlusterMeshClusterNotReady
        expr: max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_cluster_ready) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshclusternotready
          summary: Cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} is not ready.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}` for the cause.
      - alert: MulticlusterMeshWithdrawalNeedsConfirmation
        expr: max by (mesh_namespace, mesh) (multicluster_mesh_withdrawal_needs_confirmation) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshwithdrawalneedsconfirmation
          summary: Mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} is holding a change until someone confirms it.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}`, then undo the cause or confirm it.
      # Each member has this series, and no other cluster. The last line keeps this quiet while no controller reports on the mesh.
      - alert: MulticlusterMeshClusterLeft
        expr: |
          max by (mesh_namespace, mesh, managed_cluster) (max_over_time(multicluster_mesh_cluster_drained[1h]))
          unless max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_cluster_drained)
          and on (mesh_namespace, mesh) multicluster_mesh_clusters
        for: 2m
        labels:
          severity: info
        annotations:
          runbook: docs/runbooks.md#multiclustermeshclusterleft
          summary: Cluster {{ $labels.managed_cluster }} has left mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }}.
          description: Run `kubectl -n {{ $labels.mesh_namespace }} describe mcm {{ $labels.mesh }}` for the cause.
      # A restart of the controller must not begin the day again.
      - alert: MulticlusterMeshClusterStillDrained
        expr: max by (mesh_namespace, mesh, managed_cluster) (last_over_time(multicluster_mesh_cluster_drained[15m])) == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshclusterstilldrained
          summary: Cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} has been drained for a day.
          description: No peer calls it. If its maintenance is over, run `kubectl mesh undrain {{ $labels.managed_cluster }}`.
      - alert: MulticlusterMeshLinkFailing
        expr: max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_links_failing) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshlinkfailing
          summary: Cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} has a failing link.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}` for the source and the cause.
      - alert: MulticlusterMeshAgentMissing
        expr: max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_agent_available) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          runbook: docs/runbooks.md#multiclustermeshagentmissing
          summary: No link agent runs on cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }}.
          description: Its istiod sees no changes on its peers, and would lose their endpoints on a restart. Check the Deployment multicluster-mesh-link-agent there.
      - alert: MulticlusterMeshPublisherMissing
        expr: max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_publisher_available) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          runbook: docs/runbooks.md#multiclustermeshpublishermissing
          summary: No publisher runs on cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }}.
          description: Its peers see no changes there, and would lose its endpoints on a restart of istiod. Check the Deployment multicluster-mesh-publisher on that cluster.
      - alert: MulticlusterMeshGatewayFailing
        expr: max by (mesh_namespace, mesh, managed_cluster) (multicluster_mesh_gateway_readers_failing) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          runbook: docs/runbooks.md#multiclustermeshgatewayfailing
          summary: Calls cannot pass the east-west gateway of cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }}.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}` for the readers that fail, and the fix.
      # A token is rotated at 80% of its life, so one past 90% was missed, whatever its validity.
      - alert: MulticlusterMeshTokenNearExpiry
        expr: |
          max by (mesh_namespace, mesh, managed_cluster) (
            (multicluster_mesh_token_expiry_timestamp_seconds - time())
            / (multicluster_mesh_token_expiry_timestamp_seconds - multicluster_mesh_token_issued_timestamp_seconds)
          ) < 0.1
        for: 2m
        labels:
          severity: critical
        annotations:
          runbook: docs/runbooks.md#multiclustermeshtokennearexpiry
          summary: The token for cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} was not rotated.
          description: Its peers stop seeing changes there when it expires. Check the cluster's managed-serviceaccount agent.
      # A CA is renewed when a quarter of its life is left.
      - alert: MulticlusterMeshCertificateNearExpiry
        expr: |
          max by (mesh_namespace, mesh, managed_cluster) (
            (multicluster_mesh_certificate_expiry_timestamp_seconds - time())
            / (multicluster_mesh_certificate_expiry_timestamp_seconds - multicluster_mesh_certificate_issued_timestamp_seconds)
          ) < 1 / 6
        for: 15m
        labels:
          severity: critical
        annotations:
          runbook: docs/runbooks.md#multiclustermeshcertificatenearexpiry
          summary: The CA of cluster {{ $labels.managed_cluster }} in mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} was not renewed.
      - alert: MulticlusterMeshRootNearExpiry
        expr: max by (mesh_namespace, mesh) (multicluster_mesh_root_expiry_timestamp_seconds) - time() < 90 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshrootnearexpiry
          summary: The root of mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} expires within 90 days.
      - alert: MulticlusterMeshRootRotationStuck
        expr: max by (mesh_namespace, mesh) (multicluster_mesh_root_rotation_waiting_clusters + multicluster_mesh_root_rotation_stuck) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshrootrotationstuck
          summary: The root rotation of mesh {{ $labels.mesh_namespace }}/{{ $labels.mesh }} is stuck or late.
          description: Run `kubectl mesh status {{ $labels.mesh }} -n {{ $labels.mesh_namespace }}` for the cause, and what to do.
      # A mesh's status stays as it was while a controller is down, so the first alert cannot see this.
      - alert: MulticlusterMeshControllerDown
        expr: |
          max by (app_kubernetes_io_component) (
            multicluster_mesh_leader * multicluster_mesh_caches_filled or up{job="multicluster-mesh-metrics"} * 0
          ) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook: docs/runbooks.md#multiclustermeshcontrollerdown
          summary: No replica of {{ $labels.app_kubernetes_io_component }} is leading with its watches working.
      # Without a pod there is no target, so the alert above sees nothing. Absence needs a rule for each
      # controller, and the chart leaves out those of controllers that are switched off.
      - alert: MulticlusterMeshControllerMissing
        expr: absent(up{job="multicluster-mesh-metrics", app_kubernetes_io_component="msa-controller"})
        for: 10m
        labels:
          severity: warning
          app_kubernetes_io_component: msa-controller
        annotations: &missing
          runbook: docs/runbooks.md#multiclustermeshcontrollermissing
          summary: Prometheus finds no pod of {{ $labels.app_kubernetes_io_component }}.
          description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-{{ $labels.app_kubernetes_io_component }} on the hub.
      - alert: MulticlusterMeshControllerMissing
        expr: absent(up{job="multicluster-mesh-metrics", app_kubernetes_io_component="rbac-controller"})
        for: 10m
        labels:
          severity: warning
          app_kubernetes_io_component: rbac-controller
        annotations: *missing
      - alert: MulticlusterMeshControllerMissing
        expr: absent(up{job="multicluster-mesh-metrics", app_kubernetes_io_component="secret-controller"})
        for: 10m
        labels:
          severity: warning
          app_kubernetes_io_component: secret-controller
        annotations: *missing
      - alert: MulticlusterMeshControllerMissing
        expr: absent(up{job="multicluster-mesh-metrics", app_kubernetes_io_component="manifestwork-controller"})
        for: 10m
        labels:
          severity: warning
          app_kubernetes_io_component: manifestwork-controller
        annotations: *missing
