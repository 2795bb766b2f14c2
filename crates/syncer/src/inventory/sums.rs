//! What the nodes can allocate, and what the pods on them request.

use std::collections::BTreeMap;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{Labels, NodeCount, ResourceList, Resources, SyncTargetStatus, Taint};
use serde::Deserialize;
use serde_json::Value;

use super::groups::group;
use crate::client::{items, text};
use crate::member::Pod;

/// A node of the member.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NodeInfo {
    pub(super) is_ready: bool,
    /// Whether it is neither cordoned nor being deleted.
    pub(super) is_schedulable: bool,
    pub(super) allocatable: Resources,
    pub(super) labels: Labels,
    pub(super) taints: Vec<Taint>,
}

impl NodeInfo {
    pub(crate) fn read(object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let is_ready = items(&status["conditions"])
            .iter()
            .any(|it| it["type"] == "Ready" && it["status"] == "True");
        let is_schedulable =
            spec["unschedulable"] != true && metadata["deletionTimestamp"].is_null();
        let allocatable = status["allocatable"].as_object().into_iter().flatten();
        let amounts = allocatable.filter_map(|(name, quantity)| {
            Some((name.as_str(), Resources::amount(name, text(quantity).parse().ok()?).ok()?))
        });
        let taints =
            items(&spec["taints"]).iter().filter_map(|taint| Taint::deserialize(taint).ok());
        let mut taints: Vec<_> = taints.map(|taint| Taint { time_added: None, ..taint }).collect();
        taints.sort_by(|a, b| (&a.key, &a.effect).cmp(&(&b.key, &b.effect)));
        let labels = Labels::deserialize(&metadata["labels"]).unwrap_or_default();
        Self { is_ready, is_schedulable, allocatable: amounts.collect(), labels, taints }
    }
}

/// Fills in the count of nodes, the resources and the node groups. Each of berth's pods comes with the name of its share.
///
/// What a share's pods request beyond what is `reserved` for it counts as somebody else's, so that it is not promised again.
pub(super) fn count<'a>(
    status: &mut SyncTargetStatus,
    nodes: &BTreeMap<String, NodeInfo>,
    pods: impl Iterator<Item = (&'a Pod, Option<&'a str>)>,
    reserved: impl Fn(&str) -> Option<&'a Resources>,
) {
    let [mut available, mut allocated, mut managed] = <[Resources; 3]>::default();
    let (mut free, mut by_share) = (BTreeMap::new(), BTreeMap::<_, Resources>::new());
    let mut count = NodeCount::default();
    for node in nodes.values() {
        count.total += 1;
        count.ready += i32::from(node.is_ready);
    }
    status.nodes = Some(count);
    for (name, node) in nodes.iter().filter(|(_, node)| node.is_ready && node.is_schedulable) {
        available.add(&node.allocatable, 1);
        free.insert(name, (node, node.allocatable.clone()));
    }
    for (pod, share) in pods {
        let Some((_, free)) = free.get_mut(&pod.node) else { continue };
        allocated.add(&pod.requests, 1);
        match share {
            Some(share) => by_share.entry(share).or_default().add(&pod.requests, 1),
            None => free.subtract(&pod.requests),
        }
    }
    for (share, requested) in by_share {
        managed.add(&requested.least(reserved(share).unwrap_or(&requested)), 1);
    }
    status.available_resources = Some(with_zeros(&available));
    status.allocated_resources = allocated.to_list();
    status.managed_resources = managed.to_list();
    status.node_groups = group(&free.into_values().collect::<Vec<_>>());
}

/// A list that left out `pods` would set them no limit.
pub(super) fn with_zeros(resources: &Resources) -> ResourceList {
    let mut list = resources.to_list();
    for name in [CPU, MEMORY, PODS] {
        list.entry(name.to_owned()).or_insert_with(|| Resources::quantity(name, 0));
    }
    list
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(ready: &str, cordoned: bool) -> NodeInfo {
        NodeInfo::read(&json!({"spec": {"unschedulable": cordoned}, "status": {
            "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "1"},
            "conditions": [{"type": "Ready", "status": ready}],
        }}))
    }

    #[test]
    fn only_nodes_that_take_pods_count_and_berths_pods_leave_them_free() {
        let nodes = [("a", "True"), ("b", "True"), ("cordoned", "True"), ("lost", "Unknown")]
            .map(|(name, ready)| (name.to_owned(), node(ready, name == "cordoned")))
            .into();
        let requests: Resources = [(CPU, 1000), (PODS, 1)].into_iter().collect();
        let pods = ["a", "b", "cordoned", ""].map(|node| Pod {
            node: node.into(),
            requests: requests.clone(),
            ..Pod::default()
        });
        let mut status = SyncTargetStatus::default();
        count(
            &mut status,
            &nodes,
            pods.iter().map(|pod| (pod, (pod.node != "b").then_some("web"))),
            |_| None,
        );
        let expected = json!({
            "nodes": {"total": 4, "ready": 3},
            "availableResources": {"cpu": "8", "memory": "16Gi", "pods": "2"},
            "allocatedResources": {"cpu": "2", "pods": "2"},
            "managedResources": {"cpu": "1", "pods": "1"},
            "nodeGroups": [
                {"count": 1, "free": {"cpu": "3", "memory": "8Gi", "pods": "0"}},
                {"count": 1, "free": {"cpu": "4", "memory": "8Gi", "pods": "1"}},
            ],
        });
        assert_eq!(json!(status), expected);
    }

    #[test]
    fn what_a_share_takes_beyond_its_reservation_is_not_managed() {
        let cpu = |amount| Resources::from_iter([(CPU, amount)]);
        let pod = Pod { node: "a".into(), requests: cpu(1000), ..Pod::default() };
        let pods = ["small", "small", "large"].into_iter().map(|share| (&pod, Some(share)));
        let (reserved, mut status) = ([cpu(500), cpu(3000)], SyncTargetStatus::default());
        let nodes = [("a".to_owned(), node("True", false))].into();
        count(&mut status, &nodes, pods, |share| Some(&reserved[usize::from(share == "large")]));
        assert_eq!(json!(status.managed_resources), json!({"cpu": "1500m"}));
    }
}
