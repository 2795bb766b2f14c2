//! What Argo CD has made of the copies: its ApplicationSets, and their Applications.

use std::collections::BTreeMap;

use berth_placement_api::matching::selects;
use berth_placement_api::{LabelSelector, Labels};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::share_report::{Degradation, Report};
use super::template::{RenderedReplicas, Template};
use crate::{Address, Visibility, as_text};

/// A namespace and a name.
type NamespacedName = (String, String);

#[derive(Debug, Default)]
pub(crate) struct ArgoCd {
    pub(super) visibility: Visibility,
    /// Only those that have a cluster decision generator.
    sets: BTreeMap<NamespacedName, Set>,
    /// By their ApplicationSet, which may be told after them, and then by name.
    applications: HashMap<NamespacedName, BTreeMap<String, Application>>,
    /// The name of each Application's ApplicationSet.
    owners: HashMap<NamespacedName, String>,
}

#[derive(Debug, PartialEq)]
struct Set {
    generators: Vec<Generator>,
    template: Template,
    /// Why Argo CD cannot bring its Applications up to date.
    error: Option<String>,
}

/// One cluster decision generator.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Generator {
    /// The copy that it reads, unless it selects by labels.
    pub(super) name: Option<String>,
    selector: Option<LabelSelector>,
    /// Whether each cluster that Argo CD knows gets an Application, with no selector or other generator in the way.
    is_unfiltered: bool,
}

#[derive(Debug, PartialEq)]
struct Application {
    /// What came from the template, as JSON, which takes a fraction of the memory.
    rendered: Box<str>,
    clusters: Vec<String>,
    count: RenderedReplicas,
    /// Why it does not run what its spec says.
    degradation: Option<Degradation>,
}

/// What the Applications that were made from one copy say.
pub(super) struct Deployed {
    /// By the name of the cluster.
    pub(super) reports: BTreeMap<String, Report>,
    /// Why any other cluster has none.
    pub(super) absence: Degradation,
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|it| !it.is_empty())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Generator {
    pub(super) fn reads(&self, copy: &str, labels: &Labels) -> bool {
        match &self.name {
            Some(name) => name == copy,
            None => self.selector.as_ref().is_some_and(|it| selects(it, labels)),
        }
    }
}

impl Set {
    fn read(object: &Value) -> Option<Self> {
        let error = items(&object["status"]["conditions"])
            .find(|it| it["type"] == "ErrorOccurred" && it["status"] == "True")
            .and_then(|it| text(&it["message"]));
        let error = error.map(str::to_owned);
        let mut set = Self { generators: Vec::new(), template: Template::default(), error };
        set.add_generators(&object["spec"]["generators"], true);
        set.template.add(&object["spec"]["template"]);
        set.template.add_patch(text(&object["spec"]["templatePatch"]).unwrap_or_default());
        (!set.generators.is_empty()).then_some(set)
    }

    fn add_generators(&mut self, list: &Value, is_outermost: bool) {
        for entry in items(list) {
            if let Some(own) = entry.get("clusterDecisionResource") {
                let selector = LabelSelector::deserialize(&own["labelSelector"]).ok();
                self.generators.push(Generator {
                    name: text(&own["name"]).map(str::to_owned),
                    selector: selector.filter(|it| *it != LabelSelector::default()),
                    is_unfiltered: is_outermost && entry["selector"].is_null(),
                });
                self.template.add(&own["template"]);
            }
            for combined in ["matrix", "merge"].into_iter().filter_map(|it| entry.get(it)) {
                self.add_generators(&combined["generators"], false);
                self.template.add(&combined["template"]);
            }
        }
    }
}

impl Application {
    fn read(name: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let metadata = json!({"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"]});
        Self {
            rendered: as_text(&json!({"metadata": metadata, "spec": object["spec"]})),
            clusters: Vec::new(),
            count: RenderedReplicas::Unused,
            degradation: degradation(name, object),
        }
    }

    fn read_parameters(&mut self, template: &Template) {
        let rendered = serde_json::from_str(&self.rendered).unwrap_or_default();
        (self.clusters, self.count) = (template.clusters(&rendered), template.replicas(&rendered));
    }

    /// `listed` is the count that the copy has for its cluster.
    fn report(&self, name: &str, listed: Option<u32>) -> Report {
        let unreadable =
            (self.count == RenderedReplicas::Unreadable).then(|| unreadable(name, "replicas"));
        let degradation = unreadable.or(self.degradation.clone());
        // With no count of its own, it stands for the whole share, and for something until it is gone.
        let given =
            if let RenderedReplicas::Of(count) = self.count { count } else { listed.unwrap_or(1) };
        Report { given, ready: if degradation.is_none() { given } else { 0 }, degradation }
    }
}

fn unreadable(application: &str, parameter: &str) -> Degradation {
    let message = format!(
        "berth cannot tell from the Application {application} for which {parameter} it was made: give \
         its template an annotation with the value {{{{.{parameter}}}}}"
    );
    Degradation::failing("TemplateUnreadable", message)
}

/// Whether two parts of an Application say the same. Argo CD leaves out some empty fields, and fills in others.
fn are_alike(a: &Value, b: &Value) -> bool {
    let is_empty = |it: &Value| it.is_null() || *it == "" || *it == false || *it == json!([]);
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_alike(a, b))
        }
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let mut names =
                [a, b].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
            names.all(|name| are_alike(&a[name], &b[name]))
        }
        _ => a == b || (is_empty(a) && is_empty(b)),
    }
}

fn degradation(name: &str, object: &Value) -> Option<Degradation> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let about = |state: &str| format!("the Application {name} {state}");
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some(Degradation::pending("Delivering", about("is being deleted")));
    }
    let source = if items(&spec["sources"]).next().is_some() { "sources" } else { "source" };
    let compared = &status["sync"]["comparedTo"];
    // An Application has no observedGeneration, so only this shows that its status is about its present spec.
    let is_current = [source, "destination"].iter().all(|&it| are_alike(&spec[it], &compared[it]));
    let [sync, health] =
        ["sync", "health"].map(|it| text(&status[it]["status"]).unwrap_or("Unknown"));
    if is_current && (sync, health) == ("Synced", "Healthy") {
        return None;
    }
    let error = items(&status["conditions"])
        .find(|it| text(&it["type"]).is_some_and(|it| it.ends_with("Error")))
        .and_then(|it| text(&it["message"]));
    let state = about(&format!("is {sync} and {health}"));
    Some(match error {
        Some(error) => Degradation::failing("ApplicationError", format!("{state}: {error}")),
        None if !is_current => {
            Degradation::pending("Delivering", about("has not been compared with its cluster yet"))
        }
        None if health == "Degraded" => Degradation::failing("Degraded", state),
        None if sync != "Synced" => Degradation::pending("OutOfSync", state),
        None => Degradation::pending("Progressing", state),
    })
}

impl ArgoCd {
    /// Takes an ApplicationSet or its deletion, and returns the generators whose copies that concerns.
    pub(super) fn take_set(&mut self, address: &Address, object: Option<&Value>) -> Vec<Generator> {
        let (name, new) =
            ((address.namespace.clone(), address.name.clone()), object.and_then(Set::read));
        if self.sets.get(&name) == new.as_ref() {
            return Vec::new();
        }
        let mut concerned = self.sets.remove(&name).map(|it| it.generators).unwrap_or_default();
        if let Some(new) = new {
            let own = self.applications.get_mut(&name).into_iter().flat_map(BTreeMap::values_mut);
            own.for_each(|it| it.read_parameters(&new.template));
            concerned.extend(new.generators.iter().cloned());
            self.sets.insert(name, new);
        }
        concerned
    }

    /// The same for an Application.
    pub(super) fn take_application(
        &mut self,
        address: &Address,
        object: Option<&Value>,
    ) -> Vec<Generator> {
        let Address { namespace, name, .. } = address;
        let old = self.owners.remove(&(namespace.clone(), name.clone())).and_then(|set| {
            let set = (namespace.clone(), set);
            let all = self.applications.get_mut(&set)?;
            let old = all.remove(name)?;
            if all.is_empty() {
                self.applications.remove(&set);
            }
            Some((set, old))
        });
        let new = object.and_then(|object| {
            let mut owners = items(&object["metadata"]["ownerReferences"]);
            let owner = text(&owners.find(|it| it["kind"] == "ApplicationSet")?["name"])?;
            let (set, mut new) =
                ((namespace.clone(), owner.to_owned()), Application::read(name, object));
            self.sets.get(&set).inspect(|it| new.read_parameters(&it.template));
            Some((set, new))
        });
        // Argo CD writes a status at each look, and most say the same.
        let sets =
            old.iter().chain(&new).filter(|_| old != new).filter_map(|(it, _)| self.sets.get(it));
        let concerned = sets.flat_map(|it| it.generators.iter().cloned()).collect();
        if let Some((set, new)) = new {
            self.owners.insert((namespace.clone(), name.clone()), set.1.clone());
            self.applications.entry(set).or_default().insert(name.clone(), new);
        }
        concerned
    }

    /// What has been made of a copy, which need not exist, if any ApplicationSet reads it.
    ///
    /// `listed` has the replicas that the copy gives each cluster, and `is_target` knows the other names of clusters.
    pub(super) fn deployed(
        &self,
        (copy, labels): (&Address, &Labels),
        listed: &BTreeMap<String, u32>,
        is_target: impl Fn(&str) -> bool,
    ) -> Option<Deployed> {
        let first = (copy.namespace.clone(), String::new());
        let nearby = self.sets.range(first..).take_while(|(name, _)| name.0 == copy.namespace);
        let (mut reports, mut absences) = (BTreeMap::<String, Report>::new(), Vec::new());
        for (name, set) in nearby {
            let readers = set.generators.iter().filter(|it| it.reads(&copy.name, labels));
            let Some(is_unfiltered) = readers.map(|it| it.is_unfiltered).max() else { continue };
            let (mut covered, mut absence) = (Vec::new(), absence(&name.1, set));
            for (name, application) in self.applications.get(name).into_iter().flatten() {
                let known = application
                    .clusters
                    .iter()
                    .filter(|it| listed.contains_key(*it) || is_target(it));
                if let Some(cluster) = known.max_by_key(|it| it.len()) {
                    let report = application.report(name, listed.get(cluster).copied());
                    reports
                        .entry(cluster.clone())
                        .and_modify(|it| it.join(&report))
                        .or_insert(report);
                    covered.push(cluster);
                } else if application.clusters.is_empty() {
                    absence = unreadable(name, "clusterName");
                }
            }
            covered.sort();
            absences.push((absence, is_unfiltered.then_some(covered)));
        }
        // Of several ApplicationSets, one may not have looked at the copy yet.
        for (absence, covered) in &absences {
            let lacks =
                |cluster| covered.as_ref().is_some_and(|it| it.binary_search(&cluster).is_err());
            let incomplete: Vec<_> = reports.keys().filter(|it| lacks(*it)).cloned().collect();
            for cluster in incomplete {
                reports.entry(cluster).and_modify(|it| it.join(&Report::none(absence.clone())));
            }
        }
        let absence = absences.into_iter().map(|(it, _)| it).max()?;
        Some(Deployed { reports, absence })
    }
}

fn absence(name: &str, set: &Set) -> Degradation {
    let fact = format!("the ApplicationSet {name} has made no Application for it");
    let cause = set
        .error
        .as_deref()
        .unwrap_or("Argo CD has no cluster of this name, or has not looked at the copy again yet");
    Degradation::pending("NoApplication", format!("{fact}: {cause}"))
}
