//! One manifest of a share.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_manifests::{Description, SecretData};
use berth_placement_api::ManifestRef;
use berth_placement_api::layout::hashed;
use berth_placement_api::names::SECRET_TOKEN_ANNOTATION;
use serde_json::{Map, Value, json};

use super::record::Claims;
use super::{Cause, Role, RunPlan, controller_fields, marks, pod_templates};
use crate::client::text;

/// A manifest, and what must be known of it without parsing it again.
#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Item {
    pub(crate) id: ManifestRef,
    pub(crate) api_version: String,
    /// The digest of the manifest.
    pub(crate) content: String,
    /// Whether it is a Job, a Pod, or of a custom kind that completes.
    pub(crate) runs_once: bool,
    /// Of such an object, the run that it stands for, once [`Self::with_run`] has said.
    pub(crate) run: RunPlan,
    /// Of a Secret, its data.
    pub(crate) data: Option<SecretData>,
    pub(crate) autoscaling: Option<Autoscaling>,
    /// The group and the kind that it defines, if it is a CRD.
    pub(crate) defines: Option<(String, String)>,
    /// Whether it is a Job that the member deletes once it has finished.
    pub(crate) expires: bool,
    pub(crate) claims: Option<Claims>,
    /// Whether it is a workload whose pods can write to their node. A DaemonSet's data is the node's.
    pub(crate) host_path: bool,
    pub(crate) is_described_as_stateless: bool,
    /// As text, it takes a tenth of the memory.
    json: Box<str>,
}

// It does not show the data of a Secret.
impl std::fmt::Debug for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Item").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Item {
    pub(crate) fn new(manifest: Value) -> Self {
        let id = ManifestRef::of(&manifest);
        let mut metadata = json!({"name": id.name});
        for field in ["labels", "annotations"] {
            let given = manifest["metadata"][field].as_object().cloned().unwrap_or_default();
            metadata[field] = given.into();
        }
        if let Some(finalizers) = manifest["metadata"].get("finalizers") {
            metadata["finalizers"] = finalizers.clone();
        }
        let annotations = metadata["annotations"].as_object_mut().filter(|_| id.is_secret());
        let token =
            annotations.and_then(|all| all.remove(SECRET_TOKEN_ANNOTATION)).unwrap_or_default();

        let mut fields = if let Value::Object(fields) = manifest { fields } else { Map::new() };
        fields.remove("status");
        fields.insert("metadata".to_owned(), metadata);
        let mut manifest = Value::Object(fields);
        controller_fields::remove(&mut manifest);
        manifest.sort_all_objects();
        let json = manifest.to_string();

        let (role, spec) = (Role::of(&id), &manifest["spec"]);
        let pair = |a: &Value, b: &Value| (text(a).to_owned(), text(b).to_owned());
        let description =
            (role == Role::Custom).then(|| Description::of_delivered(&id, &manifest)).flatten();
        let runs_once = role.runs_once() || description.as_ref().is_some_and(|it| it.runs_once());
        Self {
            runs_once,
            is_described_as_stateless: description
                .is_some_and(|it| it.holds_data(&manifest) == Ok(false)),
            api_version: text(&manifest["apiVersion"]).to_owned(),
            content: hashed("", &[&json, text(&token)]),
            run: RunPlan::default(),
            autoscaling: Autoscaling::of(&id, spec),
            defines: (role == Role::Definition)
                .then(|| pair(&spec["group"], &spec["names"]["kind"])),
            expires: runs_once && !spec["ttlSecondsAfterFinished"].is_null(),
            claims: (role == Role::StatefulSet).then(|| Claims::of(&id.name, spec)).flatten(),
            host_path: role != Role::DaemonSet
                && pod_templates::of_workload(role, &manifest)
                    .is_some_and(|it| berth_manifests::has_writable_host_path(&it["spec"])),
            json: json.into(),
            data: None,
            id,
        }
    }

    pub(crate) fn manifest(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub(crate) fn with_run(&self, run: RunPlan) -> Self {
        Self { run, ..self.clone() }
    }

    /// Why no member could take it.
    pub(crate) fn validation_error(&self) -> Option<Cause> {
        let ManifestRef { kind, name, .. } = &self.id;
        let is_segment = |it: &str| !matches!(it, "" | "." | "..") && !it.contains(['/', '%']);
        if kind.is_empty() || !is_segment(name) || !self.api_version.splitn(2, '/').all(is_segment)
        {
            let message = "a manifest needs an apiVersion, a kind, and a name with no / or % in it";
            Some(Cause::new("Invalid", message))
        } else if Role::of(&self.id) == Role::Namespace {
            Some(Cause::new(
                "Forbidden",
                "berth makes the namespace itself: leave this manifest out",
            ))
        } else {
            None
        }
    }

    /// What is sent to the member. A cluster-scoped object has an empty `namespace`.
    pub(crate) fn body(&self, owner: &str, namespace: &str) -> Value {
        let mut body = self.manifest();
        if let (Some(completions), Some(spec)) =
            (self.run.completions, body.get_mut("spec").and_then(Value::as_object_mut))
        {
            spec.insert("completions".to_owned(), completions.into());
        }
        let metadata = &mut body["metadata"];
        metadata["labels"][marks::OWNED] = marks::seal(owner, namespace, &self.id).into();
        metadata["annotations"][marks::CONTENT] = self.content.as_str().into();
        if !self.run.mark.is_empty() {
            metadata["annotations"][marks::RUN] = self.run.mark.as_str().into();
        }
        if !namespace.is_empty() {
            metadata["namespace"] = namespace.into();
            metadata["annotations"][marks::OWNER] = owner.into();
        }
        if let Some(data) = self.data.as_ref().filter(|data| !data.is_empty()) {
            body["data"] = json!(data);
        }
        body
    }
}

/// What an autoscaler scales, and within which bounds.
#[derive(Clone, Debug)]
pub(crate) struct Autoscaling {
    /// Empty if it is left to the autoscaler's default.
    kind: String,
    name: String,
    min: i64,
    max: i64,
}

impl Autoscaling {
    /// Of Kubernetes' autoscaler or of that of KEDA, with the defaults of each.
    fn of(id: &ManifestRef, spec: &Value) -> Option<Self> {
        let target = spec.get("scaleTargetRef")?;
        let bounds = if id.kind == "ScaledObject" {
            [("minReplicaCount", 0), ("maxReplicaCount", 100)]
        } else {
            [("minReplicas", 1), ("maxReplicas", i64::MAX)]
        };
        let [min, max] = bounds.map(|(field, default)| spec[field].as_i64().unwrap_or(default));
        let [kind, name] = ["kind", "name"].map(|field| text(&target[field]).to_owned());
        Some(Self { kind, name, min, max })
    }

    pub(crate) fn scales(&self, id: &ManifestRef) -> bool {
        self.name == id.name && (self.kind == id.kind || self.kind.is_empty())
    }

    pub(crate) fn bound(&self, replicas: i64) -> i64 {
        replicas.min(self.max).max(self.min)
    }
}

/// Takes a Secret's data out of a message, in every form in which servers and webhooks quote it.
pub(crate) fn scrub(message: &str, data: &SecretData) -> String {
    let mut forms = Vec::new();
    for encoded in data.values() {
        let bytes = STANDARD.decode(encoded).unwrap_or_default();
        let plain = String::from_utf8_lossy(&bytes);
        let quoted = Value::from(&*plain).to_string();
        let list =
            |each: fn(&u8) -> String, by| bytes.iter().map(each).collect::<Vec<_>>().join(by);
        forms.extend([encoded.clone(), quoted[1..quoted.len() - 1].to_owned()]);
        forms.extend([list(|byte| format!("{byte:#x}"), ", "), list(u8::to_string, " ")]);
        forms.extend(plain.lines().map(|line| line.trim().to_owned()));
        let words = plain.split(|c: char| c.is_whitespace() || "\"',:=@".contains(c));
        forms.extend(words.filter(|word| word.len() >= 6).map(str::to_owned));
    }
    let mut hidden = vec![false; message.len()];
    for form in forms.iter().filter(|form| !form.is_empty()) {
        for (start, _) in message.match_indices(form.as_str()) {
            let end = start + form.len();
            // Hiding a short value inside longer words would spell it out.
            let inside_word = message[..start].ends_with(char::is_alphanumeric)
                || message[end..].starts_with(char::is_alphanumeric);
            if form.len() >= 4 || !inside_word {
                hidden[start..end].fill(true);
            }
        }
    }
    let mut scrubbed = String::new();
    for (index, character) in message.char_indices() {
        if !hidden[index] {
            scrubbed.push(character);
        } else if index == 0 || !hidden[index - 1] {
            scrubbed.push_str("[hidden]");
        }
    }
    scrubbed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(token: &str) -> Item {
        Item::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db",
            "annotations": {SECRET_TOKEN_ANNOTATION: token}}}))
    }

    #[test]
    fn a_secret_changes_with_its_token_and_does_not_show_it() {
        assert_ne!(secret("a").content, secret("b").content);
        let data = Some(SecretData::from([("k".into(), "dg==".into())]));
        let body = Item { data, ..secret("a") }.body("root/shop", "shop");
        assert_eq!(body["data"], json!({"k": "dg=="}));
        assert!(!body.to_string().contains("berth.dev/secret"));
    }

    #[test]
    fn a_manifest_cannot_choose_its_namespace_or_its_owners() {
        let item = Item::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
            "name": "a", "namespace": "other", "uid": "1", "ownerReferences": [{}], "labels": 3}}));
        let metadata = &item.body("root/shop", "shop")["metadata"];
        let fields: Vec<_> = metadata.as_object().unwrap().keys().collect();
        assert_eq!(fields, ["annotations", "labels", "name", "namespace"]);
        assert_eq!(metadata["namespace"], "shop");
    }

    #[test]
    fn what_is_no_object_has_a_flaw() {
        let named = |name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}});
        for manifest in [json!(3), json!({}), named(""), named(".."), named("a/b")] {
            assert_eq!(Item::new(manifest).validation_error().unwrap().reason, "Invalid");
        }
        assert_eq!(Item::new(named("a")).validation_error(), None);
    }

    #[test]
    fn no_form_of_the_data_survives() {
        let values = ["hunter2", "a", "user=\"x\"\npassword=swordfish"];
        let data = values.iter().map(|it| ((*it).to_owned(), STANDARD.encode(it))).collect();
        let message =
            r#"bad data: hunter2, aHVudGVyMg==, "a", swordfish, user=\"x\"\npassword=swordfish"#;
        assert_eq!(
            scrub(message, &data),
            r#"bad data: [hidden], [hidden], "[hidden]", [hidden], [hidden]"#
        );
    }
}
