//! The pages of a target's allocation.

use std::collections::BTreeSet;

use berth_placement_api::layout::{page_index, page_name, target_namespace};
use berth_placement_api::limits::SHARES_PER_PAGE;
use berth_placement_api::{AllocatedShare, TargetAllocation};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;
use crate::api::Api;
use crate::api::kinds::ALLOCATION;
use crate::json::Parts;

/// The controller writes the same pages, and wins some of the races.
const MOST_CONFLICTS: usize = 20;

/// All the pages of a target.
pub(crate) async fn read(api: &Api, target: &str) -> Result<Vec<TargetAllocation>, Error> {
    let stored = api.list(ALLOCATION, &target_namespace(target), "").await?;
    let typed = |page: &Value| {
        TargetAllocation::deserialize(page).map_err(|cause| {
            let page = api.describe(ALLOCATION, page.namespace(), page.name());
            Error::Declined(format!("{page} is malformed: {cause}"))
        })
    };
    stored.iter().filter(|it| page_index(it.name()).is_some()).map(typed).collect()
}

/// The shares that the pages of a target list.
pub(crate) async fn shares(api: &Api, target: &str) -> Result<Vec<AllocatedShare>, Error> {
    Ok(read(api, target).await?.into_iter().flat_map(|it| it.spec.shares).collect())
}

/// Lists those of these shares that no page lists yet, by compare-and-swap, and returns their names.
pub(crate) async fn add(
    api: &Api,
    target: &str,
    mut shares: Vec<AllocatedShare>,
) -> Result<BTreeSet<String>, Error> {
    let (namespace, mut added, mut conflicts) = (target_namespace(target), BTreeSet::new(), 0);
    while !shares.is_empty() {
        let pages = read(api, target).await?;
        let listed: BTreeSet<_> =
            pages.iter().flat_map(|it| &it.spec.shares).map(|it| &it.name).collect();
        shares.retain(|it| !listed.contains(&it.name));
        let (name, page) = first_with_room(&pages);
        let mut all = page.map(|it| it.spec.shares.clone()).unwrap_or_default();
        let new = &mut shares.iter_mut().take(SHARES_PER_PAGE - all.len()).collect::<Vec<_>>();
        if new.is_empty() {
            break;
        }
        for share in new.iter_mut() {
            share.generation = page.and_then(|it| it.metadata.generation).unwrap_or(0) + 1;
            all.push((**share).clone());
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        let mut fields = json!({"spec": {"clusterName": target, "shares": all}});
        let written = if let Some(page) = page {
            fields["metadata"] = json!({"resourceVersion": page.metadata.resource_version});
            api.patch(ALLOCATION, &namespace, &name, &fields).await
        } else {
            api.create(&ALLOCATION.object(&namespace, &name, fields)).await
        };
        match written {
            Ok(_) => added.extend(new.iter().map(|it| it.name.clone())),
            Err(error) if error.has_code(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
            Err(error) => return Err(error),
        }
        shares.retain(|it| !added.contains(&it.name));
    }
    Ok(added)
}

/// The name of the first page that can list another share, and that page if it exists.
fn first_with_room(pages: &[TargetAllocation]) -> (String, Option<&TargetAllocation>) {
    let mut all = (0..u32::MAX).map(page_name).map(|name| {
        let page = pages.iter().find(|it| it.metadata.name.as_ref() == Some(&name));
        (name, page)
    });
    all.find(|(_, page)| page.is_none_or(|it| it.spec.shares.len() < SHARES_PER_PAGE))
        .unwrap_or_default()
}
