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
            exp_annotations: {summary: No replica of msa-controller is leading with its watches working.}
          - exp_labels: {severity: warning, app_kubernetes_io_component: secret-controller}
            exp_annotations: {summary: No replica of secret-controller is leading with its watches working.}
      - {eval_time: 30m, alertname: MulticlusterMeshCertificateNearExpiry}
      - {eval_time: 30m, alertname: MulticlusterMeshRootNearExpiry}
      - eval_time: 60m
        alertname: MulticlusterMeshCertificateNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations: {summary: The CA of cluster stuck in mesh team/prod was not renewed.}
      - eval_time: 60m
        alertname: MulticlusterMeshRootNearExpiry
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations: {summary: The root of mesh team/prod expires within 90 days.}
      - {eval_time: 10m, alertname: MulticlusterMeshNotReady}
      - eval_time: 20m
        alertname: MulticlusterMeshNotReady
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod}
            exp_annotations:
              summary: Mesh team/prod is not ready.
              description: Run `kubectl -n team describe mcm prod` for the cause.
      - {eval_time: 85m, alertname: MulticlusterMeshTokenNearExpiry}
      - eval_time: 95m
        alertname: MulticlusterMeshTokenNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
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
    alert_rule_test:
      - {eval_time: 8m, alertname: MulticlusterMeshLinkFailing}
      - {eval_time: 8m, alertname: MulticlusterMeshAgentMissing}
      - eval_time: 15m
        alertname: MulticlusterMeshLinkFailing
        exp_alerts:
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
              summary: Cluster stuck in mesh team/prod has a failing link.
              description: Run `kubectl -n team describe mcm prod` for the source and the cause.
      - eval_time: 15m
        alertname: MulticlusterMeshAgentMissing
        exp_alerts:
          - exp_labels: {severity: critical, mesh_namespace: team, mesh: prod, managed_cluster: stuck}
            exp_annotations:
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
              summary: Mesh team/prod is holding a bulk withdrawal.
              description: Run `kubectl -n team describe mcm prod`, then undo the cause or confirm it.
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
              summary: The root rotation of mesh team/prod is stuck or late.
              description: Run `kubectl -n team describe mcm prod`. The condition RootRotating says why, and what to do.
          - exp_labels: {severity: warning, mesh_namespace: team, mesh: late}
            exp_annotations:
              summary: The root rotation of mesh team/late is stuck or late.
              description: Run `kubectl -n team describe mcm late`. The condition RootRotating says why, and what to do.
