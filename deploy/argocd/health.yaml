# Tells Argo CD whether a WorkloadPlacement and a Workload are healthy. It is a patch:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
data:
  # By default Argo CD overlooks a change of status that leaves the health as it is, and so shows an old message.
  resource.ignoreResourceUpdatesEnabled: "false"
  resource.customizations.health.workload.kcp.io_Workload: |
    if (obj.status or {}).observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "berth has not seen this generation yet"}
    end
    return {status = "Healthy", message = "Its placements say how it runs"}
  resource.customizations.health.placement.kcp.io_WorkloadPlacement: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "berth has not seen this generation yet"}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local stalled, ready = conditions.Stalled or {}, conditions.Ready or {}

    if stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    elseif status.phase == "Failed" then
      return {status = "Degraded", message = ready.message}
    elseif ready.status == "True" or ready.reason == "NotReported" then
      return {status = "Healthy", message = ready.message}
    elseif obj.spec ~= nil and obj.spec.suspend then
      return {status = "Suspended", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
