//! The kinds that a cluster serves are most of its SyncTarget, and a fleet has few different lists of them.

use std::sync::Arc;

use berth_placement_api::ServedApi;
use foldhash::HashSet;

#[derive(Debug, Default)]
pub(super) struct ApiLists(HashSet<Arc<[ServedApi]>>);

impl ApiLists {
    /// Replaces a list with an equal one that another target has, if any does.
    pub(super) fn share(&mut self, list: &mut Arc<[ServedApi]>) {
        if let Some(known) = self.0.get(list) {
            list.clone_from(known);
        } else {
            self.0.retain(|it| Arc::strong_count(it) > 1);
            self.0.insert(list.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_lists_are_kept_once_and_only_while_they_are_used() {
        let list = |kind| serde_json::from_value(json!([{"kind": kind, "versions": []}])).unwrap();
        let (mut lists, [mut a, mut b, mut c]) = (ApiLists::default(), ["A", "A", "C"].map(list));
        lists.share(&mut a);
        lists.share(&mut b);
        assert!(Arc::ptr_eq(&a, &b));
        drop((a, b));
        lists.share(&mut c);
        assert_eq!(Vec::from_iter(lists.0), [c]);
    }
}
