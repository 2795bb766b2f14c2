//! Whether a Job or a Pod on the member is still the run that its manifest asks for.

use berth_placement_api::layout::hashed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const COMPLETIONS: &str = "completions";
const TTL: &str = "ttlSecondsAfterFinished";

/// One run. As JSON, it is in the object's annotation and in the share's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    /// The digest of the spec, without the count of completions and what does not change the work.
    work: String,
    /// Those of the Job on the member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    completions: Option<i64>,
    /// If it was started as part of a divided Job, the completions of the runs before it on this member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    done: Option<i64>,
    /// The manifest's completions, unless those are a part that the controller may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written: Option<i64>,
}

/// What is known of the last object of this name that was made.
#[derive(Debug, Default)]
pub(crate) struct LastRun {
    /// Each text by which it has been marked, the newest first.
    pub(crate) marks: Vec<String>,
    /// Whether the record says that it has completed.
    pub(crate) has_completed: bool,
    /// `None` if it is gone from the member.
    pub(crate) live: Option<JobSettings>,
}

/// The fields of a Job's spec that may differ from its manifest's within one run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JobSettings {
    completions: Option<i64>,
    ttl: Option<i64>,
}

impl JobSettings {
    pub(crate) fn of(spec: &Value) -> Self {
        Self { completions: spec[COMPLETIONS].as_i64(), ttl: spec[TTL].as_i64() }
    }
}

/// The run that the member should have now.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunPlan {
    /// The text that marks it. It is empty for an object that does not run once.
    pub(crate) mark: String,
    /// The other texts that have marked this same run.
    aliases: Vec<String>,
    /// What the Job gets in place of its manifest's completions.
    pub(crate) completions: Option<i64>,
    /// Whether more completions are to be run once this run has completed.
    pub(crate) has_more: bool,
}

impl RunPlan {
    /// `part` is this member's part of the completions, if the Job is divided.
    pub(crate) fn new(spec: &Value, part: Option<i64>, last: &LastRun) -> Self {
        let own = JobSettings::of(spec);
        let fresh = Run {
            work: digest(
                spec,
                JobSettings { completions: own.completions.and(Some(0)), ttl: None },
            ),
            completions: own.completions,
            done: part.and(Some(0)),
            written: own.completions.filter(|_| part.is_none()),
        };
        let is_same = |it: &Run| {
            it.work == fresh.work && it.written.zip(fresh.written).is_none_or(|(a, b)| a == b)
        };
        let previous = last.marks.first().and_then(|mark| {
            serde_json::from_str(mark).ok().or_else(|| from_digest(mark, spec, &fresh, last.live))
        });
        let Some(previous) = previous.filter(is_same) else { return Self::of(&fresh) };
        let covered = previous.done.zip(previous.completions).map(|(a, b)| a.saturating_add(b));
        let rest = part.zip(covered).map(|(a, b)| a.saturating_sub(b)).filter(|rest| *rest > 0);
        if rest.is_some() && last.has_completed {
            return Self::of(&Run { completions: rest, done: covered, ..fresh });
        }
        let run = Run { written: fresh.written, ..previous };
        Self { aliases: last.marks.clone(), has_more: rest.is_some(), ..Self::of(&run) }
    }

    fn of(run: &Run) -> Self {
        let mark = serde_json::to_string(run).unwrap_or_default();
        Self { mark, completions: run.completions, ..Self::default() }
    }

    /// Whether an object with this mark is this run.
    pub(crate) fn is(&self, mark: &str) -> bool {
        self.mark == mark || self.aliases.iter().any(|alias| alias == mark)
    }

    /// Whether it is the last run, under the mark that that has already.
    pub(crate) fn is_unchanged(&self) -> bool {
        self.aliases.first() == Some(&self.mark)
    }
}

/// The first release marked a run with one digest, which covered the TTL and the completions.
fn from_digest(mark: &str, spec: &Value, fresh: &Run, live: Option<JobSettings>) -> Option<Run> {
    let (own, is_divided) = (JobSettings::of(spec), fresh.done.is_some());
    let then = live.unwrap_or(own);
    let completions = if is_divided { then.completions } else { own.completions };
    let matches = [own.ttl, then.ttl, None]
        .into_iter()
        .any(|ttl| digest(spec, JobSettings { completions, ttl }) == mark);
    // The completions of a Job that is gone cannot be told any more, and running twice is the worse mistake.
    (matches || (is_divided && live.is_none())).then(|| Run {
        completions,
        done: None,
        ..fresh.clone()
    })
}

/// A Job that is scaled or suspended is still the same run.
fn digest(spec: &Value, settings: JobSettings) -> String {
    let mut spec = spec.as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| {
        !matches!(field.as_str(), "parallelism" | "suspend" | COMPLETIONS | TTL)
    });
    for (field, value) in [(COMPLETIONS, settings.completions), (TTL, settings.ttl)] {
        spec.extend(value.map(|value| (field.to_owned(), value.into())));
    }
    let mut spec = Value::Object(spec);
    spec.sort_all_objects();
    hashed("", &[&spec.to_string()])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(plan: &RunPlan, has_completed: bool) -> LastRun {
        LastRun { marks: vec![plan.mark.clone()], has_completed, live: None }
    }

    fn part(completions: i64, last: &LastRun) -> RunPlan {
        RunPlan::new(&json!({"completions": completions, "template": "a"}), Some(completions), last)
    }

    #[test]
    fn only_a_change_of_the_work_is_a_new_run() {
        let spec = json!({"completions": 2, "template": "a"});
        let first = RunPlan::new(&spec, None, &LastRun::default());
        for (field, value, is_same) in [
            ("parallelism", json!(2), true),
            ("suspend", json!(true), true),
            (TTL, json!(5), true),
            (COMPLETIONS, json!(3), false),
            ("template", json!("b"), false),
        ] {
            let mut spec = spec.clone();
            spec[field] = value;
            let plan = RunPlan::new(&spec, None, &after(&first, true));
            assert_eq!(plan.is(&first.mark), is_same, "{field}");
        }
    }

    #[test]
    fn a_part_that_rises_runs_the_difference_afterwards() {
        let first = part(3, &LastRun::default());
        let waiting = part(5, &after(&first, false));
        assert!(waiting.is(&first.mark) && waiting.has_more && waiting.completions == Some(3));
        let second = part(5, &after(&first, true));
        assert!(!second.is(&first.mark) && !second.has_more && second.completions == Some(2));
        for total in [0, 4, 5] {
            let plan = part(total, &after(&second, true));
            assert!(plan.is(&second.mark) && !plan.has_more && plan.completions == Some(2));
        }
        assert_eq!(part(9, &after(&second, true)).completions, Some(4));
    }

    #[test]
    fn a_job_of_the_first_release_is_left_as_it_is() {
        let then = json!({"completions": 10, "template": "a", TTL: 60});
        let marks = vec![hashed("", &[&then.to_string()])];
        let last = LastRun { marks, has_completed: false, live: Some(JobSettings::of(&then)) };
        assert!(RunPlan::new(&then, None, &last).is(&last.marks[0]));
        let divided = part(4, &last);
        assert!(divided.is(&last.marks[0]) && divided.completions == Some(10));
        let risen = part(12, &after(&divided, true));
        assert!(risen.is(&divided.mark) && !risen.has_more);
        let other = json!({"completions": 4, "template": "b"});
        assert!(!RunPlan::new(&other, Some(4), &last).is(&last.marks[0]));
    }
}
