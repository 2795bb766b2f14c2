//! How much is known of each workspace, and who may use it.

use berth_control::{Event, Resource, Sight};
use berth_placement_api::WorkspacePath;
use foldhash::HashSet;

use super::objects::ObjectId;
use super::{Cluster, HOME, Model, Order, Source};
use crate::Review;
use crate::kinds::{Export, Kind};
use crate::probe::Probe;

const RULES: [Resource; 2] = [Resource::Policy, Resource::Quota];
const WITHOUT_SECRETS: [Resource; 2] = [Resource::Placement, Resource::Workload];

impl Model {
    pub(super) fn tell_plain_sight(&mut self) {
        if !std::mem::take(&mut self.all_stale) {
            return;
        }
        let argo_cd = self.argo_cd_visibility();
        if self.argo_cd != argo_cd {
            self.argo_cd = argo_cd.clone();
            self.events.push(Event::ArgoCd(argo_cd));
        }
        let sees = |all: &[Resource]| {
            all.iter().all(|&one| {
                let is_known = self.is_current(&Source::Home, Kind::Objects(one))
                    || self.definitions.is_missing(one);
                is_known && !self.definitions.holds_list(one)
            })
        };
        let [rules, tenant, provider] =
            [&RULES, Export::Tenants.resources(), Export::Providers.resources()].map(sees);
        let state = self.clusters.entry(HOME.to_owned()).or_default();
        state.rules_told |= rules;
        let (cluster, governed) = ("root".to_owned(), state.rules_told);
        let sight = Sight { cluster, governed, tenant, provider, hides_secrets: false };
        if state.sight.replace(sight.clone()).as_ref() != Some(&sight) {
            self.events.push(Event::Sight(WorkspacePath::root(), sight));
        }
    }

    pub(super) fn tell_sights(&mut self) {
        if std::mem::take(&mut self.all_stale) {
            self.stale.extend(self.tree.paths().cloned());
        }
        while let Some(path) = self.stale.pop_first() {
            self.tell_sight(path);
        }
    }

    fn tell_sight(&mut self, path: WorkspacePath) {
        let Some(cluster) = self.tree.cluster(path.as_str()) else { return };
        let Some(state) = self.clusters.get(cluster) else { return };
        let before = state.sight.clone().unwrap_or_default();
        let rules_told = state.rules_told || self.sees_all(state, Export::Governance, &RULES);
        if state.membership(Export::Tenants).is_some_and(|it| it.terms.leaving) {
            self.definitions.check_binding(&path);
        }
        let holds_news = self.gates.contains_key(&path) || self.definitions.awaits_binding(&path);
        let hides_secrets = state
            .membership(Export::Tenants)
            .is_some_and(|it| it.terms.bound && !it.terms.shows(Resource::Secret));
        let shown = if hides_secrets { &WITHOUT_SECRETS } else { Export::Tenants.resources() };
        let sight = Sight {
            cluster: cluster.to_owned(),
            hides_secrets,
            governed: rules_told && self.is_vouched_for(&path),
            // A sight comes after the objects that it vouches for.
            tenant: self.sees_all(state, Export::Tenants, shown) && (before.tenant || !holds_news),
            provider: self.sees_all(state, Export::Providers, Export::Providers.resources()),
        };
        let governance = state.membership(Export::Governance);
        let governs = sight.governed
            && governance.is_some_and(|m| !m.terms.leaving && m.terms.shows(Resource::Workspace));
        if governs != state.governs {
            self.stale.extend(self.tree.children(cluster).cloned());
        }
        let offers = sight.provider && state.all(Resource::Target).next().is_some();
        if offers && !(before.provider && self.reviews.is_provider(&path)) {
            self.reviews.provider_appeared(&path, self.now);
        }
        let cut_off_by = (!sight.governed).then(|| self.closed_ancestor(&path)).flatten();
        let news = cut_off_by.clone().filter(|by| state.cut_off_by.as_ref() != Some(by));
        if cut_off_by != state.cut_off_by {
            self.stale.extend(self.tree.children(cluster).cloned());
        }
        if let Some(state) = self.clusters.get_mut(cluster) {
            state.cut_off_by = cut_off_by;
            (state.rules_told, state.governs, state.sight) =
                (rules_told, governs, Some(sight.clone()));
        }
        if sight != before {
            self.events.push(Event::Sight(path.clone(), sight));
        }
        self.events.extend(news.map(|by| Event::CutOff(path, by)));
    }

    /// The nearest ancestor that has unbound governance, or withdrawn its claim.
    fn closed_ancestor(&self, path: &WorkspacePath) -> Option<WorkspacePath> {
        let above = self.tree.parent(path)?;
        let parent = self.clusters.get(self.tree.cluster(above.as_str())?)?;
        let is_closed = match parent.membership(Export::Governance) {
            Some(member) => member.terms.leaving || !member.terms.shows(Resource::Workspace),
            None => self.is_unbound(parent, Export::Governance),
        };
        if is_closed { Some(above.clone()) } else { self.closed_ancestor(above) }
    }

    fn sees_all(&self, cluster: &Cluster, export: Export, resources: &[Resource]) -> bool {
        match cluster.membership(export) {
            Some(member) => resources.iter().all(|resource| self.sees(member, *resource)),
            None => self.is_unbound(cluster, export),
        }
    }

    /// Whether a workspace is a root, or a governed parent still shows it.
    fn is_vouched_for(&self, path: &WorkspacePath) -> bool {
        let Some(above) = self.tree.parent(path) else { return true };
        let name =
            ObjectId::new(Resource::Workspace, "", &path.as_str()[above.as_str().len() + 1..]);
        let parent = self.tree.cluster(above.as_str()).and_then(|parent| self.clusters.get(parent));
        parent.is_some_and(|parent| {
            parent.governs && parent.objects.get(&name).is_some_and(|w| w.doubt.is_none())
        })
    }

    /// Reviews the grants that a provider says it has changed. If it names none, that is all of them.
    pub(super) fn review_grants(&mut self, provider: &str, announcement: &str) {
        let Some(provider) = self.tree.path(provider) else { return };
        let names: HashSet<_> = announcement.split_whitespace().skip(1).collect();
        let is_concerned = |tenant: &WorkspacePath| {
            let mut known_as = tenant.lineage().chain(self.tree.cluster(tenant.as_str()));
            names.is_empty() || known_as.any(|it| names.contains(it))
        };
        self.reviews.grants_changed(provider, is_concerned, self.now);
    }

    pub(super) fn review(&mut self) {
        while let Some(review) = self.reviews.next(self.now) {
            let tenant = self.tree.cluster(review.tenant.as_str()).map(str::to_owned);
            match tenant.zip(self.route_to(&review.provider, Export::Providers).ok()) {
                Some((tenant, (source, provider))) => {
                    self.orders.push(Order::Probe(Probe::Access {
                        review,
                        source,
                        tenant,
                        provider,
                    }));
                }
                None => self.reviewed(&review, None),
            }
        }
        self.events.extend(self.reviews.news(self.now));
    }

    pub(super) fn reviewed(&mut self, review: &Review, allowed: Option<bool>) {
        self.review_totals[allowed.map_or(2, |allowed| usize::from(!allowed))] += 1;
        self.reviews.answer(review, allowed, self.now);
        self.events.extend(self.reviews.news(self.now));
    }
}
