//! The conditions in a status.

use super::resource::{is_default, parts};
use crate::Time;

parts! {
    /// One aspect of an object's state, with Kubernetes' meaning.
    pub struct Condition {
        /// The aspect, such as Ready.
        #[serde(rename = "type")]
        pub type_: String,
        /// True, False or Unknown.
        pub status: String,
        /// Why, as one CamelCase word.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: String,
        /// Why, for people.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: String,
        /// When the status last changed. If it is missing, that was long ago.
        #[serde(default, skip_serializing_if = "is_default")]
        pub last_transition_time: Option<Time>,
        /// The generation of the object that this describes.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
    }

    /// The status of a kind that has only conditions to report.
    pub struct ConditionsStatus {
        /// The generation that the conditions describe.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
        /// Ready, Stalled if it is invalid, and for a policy Braked while its evictions are held.
        #[serde(default, skip_serializing_if = "is_default")]
        pub conditions: Vec<Condition>,
    }
}
