# Cases for `promtool test rules`.
rule_files: [../../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: multicluster_mesh_ready{mesh_namespace="team",mesh="prod"}
        values: 1 0+0x30
      - series: multicluster_mesh_ready{mesh_namespace="team",mesh="fine"}
        values: 0+0x10 1+0x20
      # One token of 100 minutes, and one that is rotated in time.
      - series: multicluster_mesh_token_issued_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 0+0x100
      - series: multicluster_mesh_token_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 6000+0x100
      - series: multicluster_mesh_token_issued_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 0+0x80 4800+0x20
      - series: multicluster_mesh_token_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 6000+0x80 10800+0x20
      # A CA of 60 days with just over 10 left, and one of two hours that is only half used.
      - series: multicluster_mesh_certificate_issued_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: -4318000+0x100
      - series: multicluster_mesh_certificate_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 866000+0x100
      - series: multicluster_mesh_certificate_issued_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 0+0x100
      - series: multicluster_mesh_certificate_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 7200+0x100
      - series: multicluster_mesh_root_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod"}
        values: 7778000+0x100
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="msa-controller"}
        values: 0+0x30
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="rbac-controller"}
        values: 1+0x30
      - series: multicluster_mesh_leader{job="multicluster-mesh-metrics",app_kubernetes_io_component="rbac-controller"}
        values: 1+0x30
      - series: multicluster_mesh_caches_filled{job="multicluster-mesh-metrics",app_kubernetes_io_component="rbac-controller"}
        values: 1+0x30
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="secret-controller"}
        values: 1+0x30
      - series: multicluster_mesh_leader{job="multicluster-mesh-metrics",app_kubernetes_io_component="secret-controller"}
        values: 1+0x30
      - series: multicluster_mesh_caches_filled{job="multicluster-mesh-metrics",app_kubernetes_io_component="secret-controller"}
        values: 0+0x30
    alert_rule_test:
      - eval_time: 15m
        alertname: MulticlusterMeshControllerDown
        exp_alerts:
          - exp_labels: {severity: warning, app_kubernetes_io_component: msa-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollerdown
              summary: No replica of msa-controller is leading with its watches working.
          - exp_labels: {severity: warning, app_kubernetes_io_component: secret-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollerdown
              summary: No replica of secret-controller is leading with its watches working.
      - {eval_time: 30m, alertname: MulticlusterMeshCertificateNearExpiry}
      - {eval_time: 30m, alertname: MulticlusterMeshRootNearExpiry}
      - eval_time: 60m
        alertname: MulticlusterMeshCertificateNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcertificatenearexpiry
              summary: The CA of cluster stuck in mesh team/prod was not renewed.
      - eval_time: 60m
        alertname: MulticlusterMeshRootNearExpiry
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshrootnearexpiry
              summary: The root of mesh team/prod expires within 90 days.
      - {eval_time: 10m, alertname: MulticlusterMeshNotReady}
      - eval_time: 20m
        alertname: MulticlusterMeshNotReady
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshnotready
              summary: Mesh team/prod is not ready.
              description: Run `kubectl mesh status prod -n team` for the cause.
      - {eval_time: 85m, alertname: MulticlusterMeshTokenNearExpiry}
      - eval_time: 95m
        alertname: MulticlusterMeshTokenNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshtokennearexpiry
              summary: The token for cluster stuck in mesh team/prod was not rotated.
              description: Its peers stop seeing changes there when it expires. Check the cluster's managed-serviceaccount agent.
  - interval: 1m
    input_series:
      - series: multicluster_mesh_links_failing{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 0 2+0x30
      - series: multicluster_mesh_links_failing{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 1+0x8 0+0x22
      - series: multicluster_mesh_agent_available{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 1 0+0x30
      - series: multicluster_mesh_agent_available{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 0+0x8 1+0x22
      - series: multicluster_mesh_publisher_available{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 1 0+0x30
      - series: multicluster_mesh_publisher_available{mesh_namespace="team",mesh="prod",managed_cluster="fine"}
        values: 0+0x8 1+0x22
    alert_rule_test:
      - {eval_time: 8m, alertname: MulticlusterMeshPublisherMissing}
      - eval_time: 15m
        alertname: MulticlusterMeshPublisherMissing
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshpublishermissing
              summary: No publisher runs on cluster stuck in mesh team/prod.
              description: Its peers see no changes there, and would lose its endpoints on a restart of istiod. Check the Deployment multicluster-mesh-publisher on that cluster.
      - {eval_time: 8m, alertname: MulticlusterMeshLinkFailing}
      - {eval_time: 8m, alertname: MulticlusterMeshAgentMissing}
      - eval_time: 15m
        alertname: MulticlusterMeshLinkFailing
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshlinkfailing
              summary: Cluster stuck in mesh team/prod has a failing link.
              description: Run `kubectl mesh status prod -n team` for the source and the cause.
      - eval_time: 15m
        alertname: MulticlusterMeshAgentMissing
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshagentmissing
              summary: No link agent runs on cluster stuck in mesh team/prod.
              description: Its istiod sees no changes on its peers, and would lose their endpoints on a restart. Check the Deployment multicluster-mesh-link-agent there.
  - interval: 1m
    input_series:
      - series: multicluster_mesh_withdrawal_needs_confirmation{mesh_namespace="team",mesh="prod"}
        values: 0 1+0x30
      - series: multicluster_mesh_withdrawal_needs_confirmation{mesh_namespace="team",mesh="undone"}
        values: 1+0x3 0+0x27
    alert_rule_test:
      - {eval_time: 4m, alertname: MulticlusterMeshWithdrawalNeedsConfirmation}
      - eval_time: 10m
        alertname: MulticlusterMeshWithdrawalNeedsConfirmation
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshwithdrawalneedsconfirmation
              summary: Mesh team/prod is holding a change until someone confirms it.
              description: Run `kubectl mesh status prod -n team`, then undo the cause or confirm it.
  - interval: 1m
    input_series:
      - series: multicluster_mesh_root_rotation_waiting_clusters{mesh_namespace="team",mesh="prod"}
        values: 0 1+0x80
      - series: multicluster_mesh_root_rotation_waiting_clusters{mesh_namespace="team",mesh="soaking"}
        values: 2+0x30 0+0x50
      - series: multicluster_mesh_root_rotation_waiting_clusters{mesh_namespace="team",mesh="late"}
        values: 0+0x80
      - series: multicluster_mesh_root_rotation_stuck{mesh_namespace="team",mesh="prod"}
        values: 0+0x80
      - series: multicluster_mesh_root_rotation_stuck{mesh_namespace="team",mesh="soaking"}
        values: 0+0x80
      - series: multicluster_mesh_root_rotation_stuck{mesh_namespace="team",mesh="late"}
        values: 0 1+0x80
    alert_rule_test:
      - {eval_time: 50m, alertname: MulticlusterMeshRootRotationStuck}
      - eval_time: 70m
        alertname: MulticlusterMeshRootRotationStuck
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshrootrotationstuck
              summary: The root rotation of mesh team/prod is stuck or late.
              description: Run `kubectl mesh status prod -n team` for the cause, and what to do.
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: late}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshrootrotationstuck
              summary: The root rotation of mesh team/late is stuck or late.
              description: Run `kubectl mesh status late -n team` for the cause, and what to do.
  - interval: 1m
    input_series:
      - series: multicluster_mesh_cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="stuck"}
        values: 1 0+0x30
      - series: multicluster_mesh_cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="joining"}
        values: 0+0x10 1+0x20
      - series: multicluster_mesh_cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="removed"}
        values: 0+0x16 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: MulticlusterMeshClusterNotReady}
      - eval_time: 20m
        alertname: MulticlusterMeshClusterNotReady
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshclusternotready
              summary: Cluster stuck in mesh team/prod is not ready.
              description: Run `kubectl mesh status prod -n team` for the cause.
  - interval: 1m
    input_series:
      # One loses its pod, one has it replaced, one has a pod that does not answer, and one is fine.
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="msa-controller"}
        values: 1+0x4 stale
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="rbac-controller",pod="old"}
        values: 1+0x4 stale
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="rbac-controller",pod="new"}
        values: _x10 1+0x20
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="secret-controller"}
        values: 0+0x30
      - series: up{job="multicluster-mesh-metrics",app_kubernetes_io_component="manifestwork-controller"}
        values: 1+0x30
    alert_rule_test:
      - {eval_time: 14m, alertname: MulticlusterMeshControllerMissing}
      - eval_time: 20m
        alertname: MulticlusterMeshControllerMissing
        exp_alerts:
          - exp_labels: {severity: warning, job: multicluster-mesh-metrics, app_kubernetes_io_component: msa-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollermissing
              summary: Prometheus finds no pod of msa-controller.
              description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-msa-controller on the hub.
  # No controller has ever had a pod.
  - interval: 1m
    alert_rule_test:
      - eval_time: 15m
        alertname: MulticlusterMeshControllerMissing
        exp_alerts:
          - exp_labels: {severity: warning, job: multicluster-mesh-metrics, app_kubernetes_io_component: msa-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollermissing
              summary: Prometheus finds no pod of msa-controller.
              description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-msa-controller on the hub.
          - exp_labels: {severity: warning, job: multicluster-mesh-metrics, app_kubernetes_io_component: rbac-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollermissing
              summary: Prometheus finds no pod of rbac-controller.
              description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-rbac-controller on the hub.
          - exp_labels: {severity: warning, job: multicluster-mesh-metrics, app_kubernetes_io_component: secret-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollermissing
              summary: Prometheus finds no pod of secret-controller.
              description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-secret-controller on the hub.
          - exp_labels: {severity: warning, job: multicluster-mesh-metrics, app_kubernetes_io_component: manifestwork-controller}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshcontrollermissing
              summary: Prometheus finds no pod of manifestwork-controller.
              description: A mesh's status may be out of date. Check the Deployment multicluster-mesh-manifestwork-controller on the hub.
  - interval: 1m
    input_series:
      - series: 'multicluster_mesh_gateway_readers_failing{mesh_namespace="team", mesh="prod", managed_cluster="west"}'
        values: 0 1x5 0
    alert_rule_test:
      - {eval_time: 2m, alertname: MulticlusterMeshGatewayFailing}
      - eval_time: 4m
        alertname: MulticlusterMeshGatewayFailing
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: west}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshgatewayfailing
              summary: Calls cannot pass the east-west gateway of cluster west in mesh team/prod.
              description: Run `kubectl mesh status prod -n team` for the readers that fail, and the fix.
      - {eval_time: 7m, alertname: MulticlusterMeshGatewayFailing}
  - interval: 1m
    input_series:
      - series: multicluster_mesh_clusters{mesh_namespace="team",mesh="prod"}
        values: 2x10 1x1500
      - series: multicluster_mesh_cluster_drained{mesh_namespace="team",mesh="prod",managed_cluster="west"}
        values: 0x10 stale
      # Another replica takes over, which is no departure. A later gap does not restart the day of a drain.
      - series: multicluster_mesh_cluster_drained{mesh_namespace="team",mesh="prod",managed_cluster="east",pod="a"}
        values: 0 1x9 stale
      - series: multicluster_mesh_cluster_drained{mesh_namespace="team",mesh="prod",managed_cluster="east",pod="b"}
        values: _x11 1x600 stale _x2 1x900
      # A cluster that was excluded has never been a member.
      - series: multicluster_mesh_cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="south"}
        values: 0x10 stale
      # Nor is it a departure when nothing reports on a mesh.
      - series: multicluster_mesh_clusters{mesh_namespace="team",mesh="unseen"}
        values: 1x10 stale
      - series: multicluster_mesh_cluster_drained{mesh_namespace="team",mesh="unseen",managed_cluster="north"}
        values: 0x10 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: MulticlusterMeshClusterLeft}
      - eval_time: 15m
        alertname: MulticlusterMeshClusterLeft
        exp_alerts:
          - exp_labels: {severity: info, mesh_namespace: team, mesh: prod, managed_cluster: west}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshclusterleft
              summary: Cluster west has left mesh team/prod.
              description: Run `kubectl -n team describe mcm prod` for the cause.
      - {eval_time: 75m, alertname: MulticlusterMeshClusterLeft}
      - {eval_time: 23h, alertname: MulticlusterMeshClusterStillDrained}
      - eval_time: 24h5m
        alertname: MulticlusterMeshClusterStillDrained
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod, managed_cluster: east}
            exp_annotations:
              runbook: docs/runbooks.md#multiclustermeshclusterstilldrained
              summary: Cluster east in mesh team/prod has been drained for a day.
              description: No peer calls it. If its maintenance is over, run `kubectl mesh undrain east`.
