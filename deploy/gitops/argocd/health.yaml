# A patch for Argo CD's settings:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/gitops/argocd/health.yaml
data:
  resource.customizations.health.mesh.open-cluster-management.io_MultiClusterMesh: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end

    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    local function because(health, name)
      local message = conditions[name].reason
      if (conditions[name].message or "") ~= "" then
        message = message .. ": " .. conditions[name].message
      end
      return {status = health, message = message}
    end

    if obj.spec ~= nil and obj.spec.suspend then
      return {status = "Suspended", message = "spec.suspend is set"}
    end
    -- Conditions about an earlier spec say nothing about this one.
    if status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
      return {status = "Progressing", message = "Waiting for manifestwork-controller to see this spec"}
    end
    if holds("Stalled") then
      return because("Degraded", "Stalled")
    end
    if holds("Reconciling") then
      return because("Progressing", "Reconciling")
    end
    if holds("Ready") then
      return because("Healthy", "Ready")
    end
    return because("Progressing", "Ready")
