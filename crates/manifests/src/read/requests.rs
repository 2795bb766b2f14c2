//! The request of a pod, as Kubernetes computes it.

use std::collections::BTreeMap;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{Quantity, Resources};

use super::field::ManifestField;

const NATIVE: [&str; 3] = [CPU, MEMORY, "ephemeral-storage"];
const HUGE_PAGES: &str = "hugepages-";

/// Thousandths of each resource, which is the precision that an API server stores.
/// A zero is kept, because it stops a limit from standing in.
type Millis<'a> = BTreeMap<&'a str, i128>;

/// What a pod with this spec reserves, its pod slot included.
pub(super) fn of_pod(spec: &ManifestField<'_>) -> Resources {
    amounts(spec, of_spec(spec))
}

/// The same with plain requests, and with the resource requirements of further containers.
pub(super) fn with_more<'a>(
    spec: &ManifestField<'a>,
    plain: &ManifestField<'a>,
    further: &ManifestField<'a>,
) -> Resources {
    let mut total = of_spec(spec);
    add(&mut total, &list(plain));
    further.items().for_each(|resources| add(&mut total, &of_requirements(&resources)));
    amounts(spec, total)
}

fn of_spec<'a>(spec: &ManifestField<'a>) -> Millis<'a> {
    let mut total = of_containers(spec);
    apply_pod_level(&spec.get("resources"), &mut total);
    add(&mut total, &list(&spec.get("overhead")));
    total
}

fn amounts(spec: &ManifestField<'_>, total: Millis<'_>) -> Resources {
    let mut requests = Resources::default();
    requests.set(PODS, 1);
    for (name, millis) in total {
        let amount = if name == CPU { millis } else { (millis + 999) / 1000 };
        match i64::try_from(amount) {
            Ok(amount) if amount < i64::MAX => requests.set(name, amount),
            _ => spec.fail(format!("the sum of its requests for {name:?} is too large to count")),
        }
    }
    requests
}

/// Sidecars run beside all that starts after them. Other init containers run one at a time.
fn of_containers<'a>(spec: &ManifestField<'a>) -> Millis<'a> {
    let (mut running, mut peak) = (Millis::new(), Millis::new());
    for container in spec.get("initContainers").items() {
        let own = of_requirements(&container.get("resources"));
        let policy = container.get("restartPolicy");
        let valid = ["Always", "OnFailure", "Never"];
        if policy.text().is_some_and(|word| policy.one_of(word, &valid) && word == "Always") {
            add(&mut running, &own);
        } else {
            for (name, amount) in own {
                raise(&mut peak, name, amount + running.get(name).unwrap_or(&0));
            }
        }
    }
    for container in spec.get("containers").items() {
        add(&mut running, &of_requirements(&container.get("resources")));
    }
    for (name, amount) in peak {
        raise(&mut running, name, amount);
    }
    running
}

/// A limit stands in for a missing request. The API server does that for pods, not for templates.
fn of_requirements<'a>(resources: &ManifestField<'a>) -> Millis<'a> {
    let (requests, mut limits) = requests_and_limits(resources);
    limits.extend(requests);
    limits
}

fn apply_pod_level<'a>(resources: &ManifestField<'a>, total: &mut Millis<'a>) {
    let (requests, limits) = requests_and_limits(resources);
    for (field, list) in [("requests", &requests), ("limits", &limits)] {
        for &name in list.keys() {
            if name != CPU && name != MEMORY && !name.starts_with(HUGE_PAGES) {
                let message = "a whole pod can ask only for cpu, memory and hugepages";
                resources.at(&[field, name]).fail(format!("{message}: move it to a container"));
            }
        }
    }
    for (name, limit) in limits {
        // Huge pages cannot be overcommitted, so their request is always their limit.
        if !total.contains_key(name) || name.starts_with(HUGE_PAGES) {
            total.insert(name, limit);
        }
    }
    total.extend(requests);
}

fn requests_and_limits<'a>(resources: &ManifestField<'a>) -> (Millis<'a>, Millis<'a>) {
    // A misspelt `requests` would otherwise reserve nothing.
    for (key, field) in resources.entries() {
        field.one_of(key, &["requests", "limits", "claims"]);
    }
    (list(&resources.get("requests")), list(&resources.get("limits")))
}

fn list<'a>(list: &ManifestField<'a>) -> Millis<'a> {
    list.entries().filter_map(|(name, field)| Some((name, millis(name, &field)?))).collect()
}

fn millis(name: &str, field: &ManifestField<'_>) -> Option<i128> {
    let quantity: Quantity = field.parsed()?;
    if !(NATIVE.contains(&name) || name.starts_with(HUGE_PAGES) || name.contains('/')) {
        let error = field.error(format!(
            "{name:?} is no resource of a pod: use cpu, memory, ephemeral-storage, \
             hugepages-SIZE, or a name with a domain, such as nvidia.com/gpu"
        ));
        field.report(error.suggesting(name, NATIVE.into_iter().chain(["nvidia.com/gpu"])));
        return None;
    }
    Resources::amount(name, quantity).map_err(|error| field.fail(error.message)).ok()?;
    Some((quantity.nanos() + 999_999) / 1_000_000)
}

fn add<'a>(sum: &mut Millis<'a>, more: &Millis<'a>) {
    for (name, amount) in more {
        *sum.entry(name).or_default() += amount;
    }
}

fn raise<'a>(list: &mut Millis<'a>, name: &'a str, least: i128) {
    let amount = list.entry(name).or_default();
    *amount = least.max(*amount);
}
