//! The rendered manifests of a share, as a hub stores them for its syncers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use berth_placement_api::layout::{CONTENT_NAMESPACE, hashed};
use berth_placement_api::names::SECRET_COPY;
use berth_placement_api::{ContentRef, ManifestId, ManifestRef, PlacementKey, PlacementRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{rescale, vault};

/// The data of one Secret, in base64.
pub type SecretData = BTreeMap<String, String>;

/// All that a member applies for one share, whatever its replicas. Its JSON is stored on hubs, so that must not change.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Whole objects. A Secret has a token here in place of its data.
    pub manifests: Vec<Value>,
    /// The data of those Secrets, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, SecretData>,
    /// What the pods refer to, and the hub has no copy of. A member that has one keeps it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<ManifestRef>,
}

/// A [`Content`] as text, with the name under which it is stored.
#[derive(Clone)]
pub struct PackedContent {
    reference: ContentRef,
    bytes: Arc<[u8]>,
}

impl Content {
    /// Adds from `earlier` content the last copies of what the pods refer to, and the hub has lost.
    pub fn restore(&mut self, absent: &[ManifestId], mut earlier: Self) {
        let mut copies: BTreeMap<_, _> =
            earlier.manifests.into_iter().map(|it| (ManifestRef::of(&it), it)).collect();
        self.manifests.iter().for_each(|it| drop(copies.remove(&ManifestRef::of(it))));
        let mut pending: Vec<_> = absent.iter().map(ManifestRef::from).collect();
        while let Some(id) = pending.pop() {
            let Some(copy) = copies.remove(&id) else { continue };
            // Only this copy of a ServiceAccount still tells that the pods need these.
            let pulls = copy["imagePullSecrets"].as_array().into_iter().flatten();
            pending.extend(
                pulls.filter_map(|it| Some(ManifestRef::new("", "Secret", it["name"].as_str()?))),
            );
            self.secrets
                .extend(id.is_secret().then(|| earlier.secrets.remove_entry(&id.name)).flatten());
            self.manifests.push(copy);
        }
    }

    /// Packs it for a placement. The count of the `scaled` workload is left out, so a change of replicas stores nothing.
    pub fn pack(mut self, placement: &PlacementRef, scaled: Option<&ManifestRef>) -> PackedContent {
        scaled.into_iter().for_each(|scaled| rescale(&mut self.manifests, scaled, 1));
        self.manifests.sort_by_cached_key(ManifestRef::of);
        self.manifests.iter_mut().for_each(Value::sort_all_objects);
        let text = serde_json::to_string(&self).unwrap_or_default();
        // Only those who have been given a share know the uid, so no other syncer can guess the name.
        let (key, uid) =
            (placement.key().to_string(), placement.uid.as_deref().unwrap_or_default());
        let mut reference = ContentRef::default();
        reference.digest = hashed("", &[&key, uid, &text]);
        reference.further_parts =
            i32::try_from(vault::parts(text.as_bytes()).len() - 1).unwrap_or(i32::MAX);
        PackedContent { reference, bytes: text.into_bytes().into() }
    }
}

impl PackedContent {
    /// The content that these Secrets' bytes amount to, in the order of [`content_names`].
    pub fn from_parts(reference: ContentRef, parts: &[impl AsRef<[u8]>]) -> Self {
        let bytes: Vec<u8> = parts.iter().flat_map(AsRef::as_ref).copied().collect();
        Self { reference, bytes: bytes.into() }
    }

    /// How an allocation refers to it.
    pub fn reference(&self) -> &ContentRef {
        &self.reference
    }

    /// The content, unless somebody has stored something else under its name.
    pub fn unpack(&self) -> Option<Content> {
        serde_json::from_slice(&self.bytes).ok()
    }

    /// The Secret that holds the part with this index.
    pub fn secret(&self, placement: &PlacementKey, index: usize) -> Value {
        let name = part_name(&self.reference, index);
        let bytes = vault::parts(&self.bytes).nth(index).unwrap_or_default();
        vault::secret(CONTENT_NAMESPACE, &name, SECRET_COPY, placement, bytes)
    }
}

// Neither shows its bytes, which hold the data of Secrets.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").finish_non_exhaustive()
    }
}

impl fmt::Debug for PackedContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PackedContent").field(&self.reference).finish()
    }
}

fn part_name(content: &ContentRef, index: usize) -> String {
    format!("{}.{index}.{}", content.digest, content.further_parts)
}

/// The names of the Secrets that hold some content, in order.
pub fn content_names(content: &ContentRef) -> impl Iterator<Item = String> {
    (0..=content.further_parts.unsigned_abs() as usize).map(|index| part_name(content, index))
}

/// The content that a Secret of this name holds a part of, and the index of that part.
pub fn content_part(name: &str) -> Option<(ContentRef, usize)> {
    let [digest, index, further_parts] = name.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut content = ContentRef::default();
    (content.digest, content.further_parts) =
        (digest.to_owned(), further_parts.parse::<u8>().ok()?.into());
    let index = index.parse().ok().filter(|&it| part_name(&content, it) == name)?;
    Some((content, index))
}

#[cfg(test)]
mod tests {
    use berth_placement_api::WorkspacePath;
    use serde_json::json;

    use super::*;

    fn packed(uid: &str, replicas: u32, config: &str) -> PackedContent {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": replicas}});
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": {"text": config}});
        let scaled = ManifestRef::of(&web);
        let mut placement = PlacementRef::default();
        placement.uid = Some(uid.to_owned());
        Content { manifests: vec![web, config], ..Content::default() }
            .pack(&placement, Some(&scaled))
    }

    #[test]
    fn its_name_changes_with_the_manifests_and_the_placement_but_not_with_the_replicas() {
        let first = packed("a", 2, "x").reference;
        let others = [packed("a", 7, "x"), packed("a", 2, "y"), packed("b", 2, "x")];
        assert_eq!(others.map(|it| it.reference == first), [true, false, false]);
    }

    #[test]
    fn a_restored_account_brings_its_pull_secret_with_the_data() {
        let object =
            |kind, name| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        let mut account = object("ServiceAccount", "app");
        account["imagePullSecrets"] = json!([{"name": "pull"}]);
        let manifests = vec![object("Secret", "other"), object("Secret", "pull"), account];
        let secrets = ["other", "pull"].map(|it| (it.to_owned(), SecretData::new())).into();
        let [namespace, group, kind, name] =
            ["shop", "", "ServiceAccount", "app"].map(str::to_owned);
        let mut content = Content::default();
        content.restore(
            &[ManifestId { namespace, group, kind, name }],
            Content { manifests, secrets, missing: Vec::new() },
        );
        let names: Vec<_> = content.manifests.iter().map(|it| ManifestRef::of(it).name).collect();
        assert_eq!(names, ["app", "pull"]);
        assert!(content.secrets.keys().eq(["pull"]));
    }

    #[test]
    fn large_content_reads_back_from_its_secrets() {
        let (packed, key) = (
            packed("a", 1, &"ä".repeat(1 << 20)),
            PlacementKey::new(&WorkspacePath::root(), "shop", "web"),
        );
        let parts = content_names(packed.reference()).enumerate().map(|(index, name)| {
            let secret = packed.secret(&key, index);
            assert_eq!(secret["metadata"]["name"], name);
            assert_eq!(content_part(&name), Some((packed.reference.clone(), index)));
            assert_eq!(vault::owner(&secret), Some(key.clone()));
            vault::bytes(&secret)
        });
        let parts: Vec<_> = parts.collect();
        assert_eq!(parts.len(), 3);
        assert_eq!(
            PackedContent::from_parts(packed.reference.clone(), &parts).unpack(),
            packed.unpack()
        );
        assert!(packed.unpack().is_some());
    }
}
