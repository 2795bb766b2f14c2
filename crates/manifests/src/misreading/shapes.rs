//! The structs that Kubernetes' workload kinds are made of, and the names of their fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// k8s-openapi compiles one version of Kubernetes, and members may run newer ones. So this is a table.
const TABLE: &str = include_str!("shapes.txt");

static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let lines =
        || TABLE.lines().filter(|it| !it.starts_with('#')).filter_map(|it| it.split_once(' '));
    let indexes: BTreeMap<_, _> = lines().map(|(name, _)| name).zip(0..).collect();
    let member = |word: &'static str| {
        let (name, shape) = word.split_once(':').unwrap_or((word, ""));
        let (name, is_list) = name.strip_suffix("[]").map_or((name, false), |it| (it, true));
        Member { name, is_list, shape: indexes.get(shape).copied() }
    };
    let shape = |(name, words): (_, &'static str)| Shape {
        name,
        members: words.split(' ').filter(|it| !it.is_empty()).map(member).collect(),
    };
    lines().map(shape).collect()
});

/// One struct, such as `PodSpec`.
pub(super) struct Shape {
    pub(super) name: &'static str,
    pub(super) members: Vec<Member>,
}

/// One field of a struct.
pub(super) struct Member {
    pub(super) name: &'static str,
    /// Whether it is a list of structs.
    pub(super) is_list: bool,
    shape: Option<usize>,
}

impl Shape {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        SHAPES.iter().find(|it| it.name == name)
    }

    pub(super) fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|it| it.name == name)
    }
}

impl Member {
    /// The struct that it holds, unless it holds plain values or a map with free keys.
    pub(super) fn shape(&self) -> Option<&'static Shape> {
        SHAPES.get(self.shape?)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps, batch, core};
    use schemars::generate::SchemaSettings;

    use super::*;

    #[test]
    fn the_table_has_every_field_that_k8s_openapi_has() {
        let mut generator = SchemaSettings::openapi3().into_generator();
        generator.subschema_for::<(apps::v1::Deployment, apps::v1::StatefulSet)>();
        generator.subschema_for::<(apps::v1::DaemonSet, apps::v1::ReplicaSet)>();
        generator.subschema_for::<(batch::v1::Job, batch::v1::CronJob)>();
        generator.subschema_for::<(core::v1::Pod, core::v1::ReplicationController)>();
        let mut compared = 0;
        for (name, schema) in generator.definitions() {
            let Some(shape) = name.rsplit('.').next().and_then(Shape::named) else { continue };
            for field in schema["properties"].as_object().into_iter().flatten().map(|it| it.0) {
                assert!(shape.member(field).is_some(), "add {field} to {name} in shapes.txt");
                compared += 1;
            }
        }
        assert!(compared > 500, "only {compared} fields were compared");
    }
}
