//! The content that a delivery amounts to.

use berth_manifests::{Application, Catalog, Content, Destination, PackedContent};
use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::{
    AllocatedShare, ContentRef, Delivery, Labels, ManifestRef, NegotiatedApi, PlacementKey,
    Resources, TargetKey, WorkloadPlacementSpec,
};

use super::Allocator;
use crate::records::Placement;

/// All that a share's content depends on. Shares that agree in this are rendered once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RenderKey {
    placement_uid: Option<String>,
    revision: String,
    namespace: String,
    apis: Vec<NegotiatedApi>,
    /// Whether each override reaches the target.
    overrides: Vec<bool>,
    /// Its part of a divided Job's completions.
    completions: Option<u32>,
    /// The Jobs that have ended, and must not run again.
    skipped: Vec<ManifestRef>,
    /// If the pods refer to something that the hub has lost: the content that may have its last copy.
    previous: Option<ContentRef>,
}

/// One revision of a placement.
struct RenderSource<'a> {
    spec: &'a WorkloadPlacementSpec,
    application: &'a Application,
    catalog: &'a Catalog,
}

impl Allocator<'_> {
    /// Gives an entry the delivery's revision, and the content of that. Returns its autoscaled workloads.
    pub(super) fn render(
        &mut self,
        key: &PlacementKey,
        (target, delivery): (&TargetKey, &Delivery),
        entry: &mut AllocatedShare,
    ) -> Result<Vec<ManifestRef>, String> {
        let (records, revisions) = (self.records, self.revisions);
        let record = records.get(key);
        let placement = record.and_then(|it| it.placement.as_ref());
        let spec = placement
            .filter(|it| it.uid() == entry.placement_ref.uid.as_deref())
            .and_then(Placement::spec);
        let has_it = entry.revision == delivery.revision && entry.content.is_some();
        let labels = self.labels_for_overrides(key, target, spec);
        let previous =
            entry.content.as_ref().and_then(|it| self.contents.packed(key, &target.workspace, it));
        // Under `suspend`, a change of the target's labels must not reach it through the overrides.
        let is_frozen = spec.is_none_or(|it| it.suspend && has_it && previous.is_some());
        let current = self.planner.contents(key).filter(|_| !is_frozen);
        let current =
            current.filter(|it| it.application.revision.as_deref() == Some(&delivery.revision));
        let stable = revisions.stable(key, record);
        let saved = stable.filter(|it| **it.manifests.revision() == delivery.revision);
        let source = match current {
            Some(it) => RenderSource {
                spec: &it.placement.spec,
                application: it.application,
                catalog: it.catalog,
            },
            None if has_it && (previous.is_some() || saved.is_none()) => return Ok(Vec::new()),
            None => match saved.and_then(|it| it.manifests.open()) {
                Some(it) => RenderSource {
                    spec: &it.spec,
                    application: &it.application,
                    catalog: &it.catalog,
                },
                None => {
                    return Err(format!(
                        "the hub no longer has the manifests of revision {}",
                        delivery.revision
                    ));
                }
            },
        };

        let runs = record.and_then(|it| it.decision.as_ref()?.jobs.as_deref());
        // A rebuilt decision may have guessed the size. Jobs that have ended need none.
        let mut needed = Resources::default();
        needed.add(&source.application.demand.replica.requests, delivery.replicas);
        let has_ended =
            runs.and_then(|it| it.share(target)).is_some_and(|it| it.ended_at.is_some());
        if entry.revision.is_empty() && !has_ended && !needed.fits_in(&delivery.resources) {
            return Err("its decision reserves less than its pods request".to_owned());
        }
        let assigned = runs.and_then(|it| it.share(target)?.completions);
        // A share that is leaving has handed its completions on, and goes on with them until it is withdrawn.
        let completions = assigned.or(entry.completions.filter(|_| runs.is_some()));
        let reaches = |it: &berth_placement_api::Override| {
            it.cluster_selector.as_ref().is_none_or(|it| selects(it, &labels))
        };
        let render_key = RenderKey {
            placement_uid: entry.placement_ref.uid.clone(),
            revision: delivery.revision.clone(),
            namespace: entry.member_namespace.clone(),
            apis: delivery.apis.clone(),
            overrides: source.spec.overrides.iter().map(reaches).collect(),
            completions: completions.map(i32::unsigned_abs),
            skipped: runs.into_iter().flat_map(|it| it.skipped().cloned()).collect(),
            previous: previous
                .filter(|_| !source.application.absent.is_empty())
                .map(|it| it.reference().clone()),
        };
        entry.scaled = source.application.scaled.as_deref().map(ManifestRef::from);
        let packed = if let Some(packed) = self.contents.rendered(key, &render_key) {
            packed.clone()
        } else {
            let mut content = source.render(&key.namespace, &render_key, &labels)?;
            self.secrets.fill(key, stable.map(|it| &it.secrets), &mut content)?;
            let absent = &source.application.absent;
            if !absent.is_empty() {
                let stable = stable.map(|it| it.content(&key.namespace));
                let earlier = previous.and_then(PackedContent::unpack).into_iter().chain(stable);
                earlier.for_each(|it| content.restore(absent, it));
                let is_missing = |id: &ManifestRef| {
                    content.manifests.iter().all(|it| ManifestRef::of(it) != *id)
                };
                content.missing = absent.iter().map(ManifestRef::from).filter(is_missing).collect();
            }
            content.pack(&entry.placement_ref, entry.scaled.as_ref())
        };
        entry.revision.clone_from(&delivery.revision);
        entry.completions =
            completions.filter(|_| entry.scaled.as_ref().is_some_and(|it| it.kind == "Job"));
        entry.cluster_scoped = source.application.cluster_scoped;
        entry.content = Some(packed.reference().clone());
        let autoscaled = source.application.autoscaled.iter().map(ManifestRef::from).collect();
        self.contents.keep(key, &target.workspace, render_key, packed);
        Ok(autoscaled)
    }

    /// The labels that choose a share's overrides. An edit of them reaches a running share no sooner than its placement.
    fn labels_for_overrides(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        spec: Option<&WorkloadPlacementSpec>,
    ) -> Labels {
        let stable = self.revisions.stable(key, self.records.get(key));
        let may_matter = spec.is_none_or(|it| !it.overrides.is_empty())
            || stable.is_some_and(|it| it.manifests.has_overrides());
        let Some(cluster) = self.targets.target(target).filter(|_| may_matter) else {
            return Labels::new();
        };
        let share = self.allocations.open_share(key, target);
        let accepted = cluster
            .status
            .accepted
            .as_ref()
            .filter(|_| share.last().is_some() && cluster.has_unaccepted_edit());
        let known = accepted.map(|it| share.labels.as_ref().unwrap_or(&it.labels));
        let labels = known.unwrap_or(labels_of(&cluster.metadata)).clone();
        share.labels.insert(labels).clone()
    }
}

impl RenderSource<'_> {
    fn render(
        &self,
        namespace: &str,
        render_key: &RenderKey,
        labels: &Labels,
    ) -> Result<Content, String> {
        let mut destination = Destination::new(&render_key.namespace, 1, labels);
        (destination.apis, destination.completions) = (&render_key.apis, render_key.completions);
        let rendered = self.catalog.render(namespace, self.spec, self.application, &destination);
        let mut manifests = rendered.map_err(|error| error.to_string())?;
        manifests.retain(|it| {
            render_key.skipped.is_empty() || !render_key.skipped.contains(&ManifestRef::of(it))
        });
        Ok(Content { manifests, ..Content::default() })
    }
}
