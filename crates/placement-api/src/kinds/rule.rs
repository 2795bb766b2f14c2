//! A rule, as policies and placements have them.

use super::resource::{is_default, parts, words};

parts! {
    /// A CEL expression that admits, rejects or prefers targets.
    pub struct Rule {
        /// The name by which rejections and errors refer to it.
        pub name: String,
        /// An expression over `target` and `placement` that gives a bool.
        #[schemars(length(max = 8192))]
        pub cel_expression: String,
        /// What its result means. The default is Require.
        #[serde(default)]
        pub effect: RuleEffect,
        /// How much a Prefer rule counts, from 1 to 100.
        #[schemars(range(min = 1, max = 100))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub weight: Option<i32>,
        /// What a rejection tells the tenant.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Option<String>,
        /// When it is enforced: Always, or only OnEntry. The default is Always, unless it reads load or status.
        #[serde(default, skip_serializing_if = "is_default")]
        pub enforce: Option<Enforcement>,
        /// What happens to a share that it rejects. The default is Migrate.
        #[serde(default, skip_serializing_if = "is_default")]
        pub on_violation: OnViolation,
    }
}

words! {
    /// What the result of a rule means.
    pub enum RuleEffect {
        /// A target is rejected where the rule is false.
        #[default]
        Require,
        /// A target is rejected where the rule is true.
        Forbid,
        /// A target scores higher where the rule is true.
        Prefer,
    }

    /// When a rule is enforced.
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
