//! A rule, as policies and placements have them.

use super::resource::{is_default, parts, words};

parts! {
    /// A CEL expression that admits, rejects or prefers clusters.
    pub struct Rule {
        /// The name by which rejections and errors refer to it.
        pub name: String,
        /// Up to 8 KiB of CEL over `target` (the cluster) and `placement` that gives a bool.
        #[schemars(length(max = 8192))]
        pub cel_expression: String,
        /// What its result means. The default is Require.
        #[serde(default)]
        pub effect: RuleEffect,
        /// How much a Prefer rule counts, from 1 to 100. Prefer requires it, and the other effects refuse it.
        #[schemars(range(min = 1, max = 100))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub weight: Option<i32>,
        /// What a rejection tells the tenant.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Option<String>,
        /// When it is enforced: Always, or only OnEntry. The default is Always, unless it reads load or status.
        #[serde(default, skip_serializing_if = "is_default")]
        pub enforce: Option<Enforcement>,
        /// What happens to a running share that it rejects. The default is Migrate. Evict is refused with Prefer and with OnEntry.
        #[serde(default, skip_serializing_if = "is_default")]
        pub on_violation: OnViolation,
    }
}

words! {
    /// What the result of a rule means.
    pub enum RuleEffect {
        /// A cluster is rejected where the rule is false.
        #[default]
        Require,
        /// A cluster is rejected where the rule is true.
        Forbid,
        /// A cluster scores higher where the rule is true.
        Prefer,
    }

    /// When a rule is enforced. The default is Always. A rule that reads load or `target.status` is always OnEntry.
    pub enum Enforcement {
        /// For as long as the workload runs.
        #[default]
        Always,
        /// Only on newcomers. It drives out nobody.
        OnEntry,
    }

    /// What happens to a share that a rule rejects.
    pub enum OnViolation {
        /// It moves, if there is somewhere to go.
        #[default]
        Migrate,
        /// It is removed, even with nowhere to go.
        Evict,
    }
}
