//! What becomes of the objects that a share gives up.

use super::{Entry, Record, Share};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disposal {
    /// They are deleted, and their data stays.
    KeepData,
    DeleteData,
    /// They keep running, and are no longer berth's.
    Orphan,
}

impl Disposal {
    /// Data is deleted only on the word of a share that is allocated, and that is about these very objects.
    pub(crate) fn of(record: &Record, share: Option<&Share>) -> Self {
        match share {
            _ if record.orphaned => Self::Orphan,
            Some(share) if share.spec().delete_data && record.continues_in(share.spec()) => {
                Self::DeleteData
            }
            _ => Self::KeepData,
        }
    }

    /// A later `deleteData` is no word on what was given up without it, or on what a restored hub does not know of.
    pub(crate) fn for_entry(self, entry: &Entry) -> Self {
        if self == Self::DeleteData && entry.keeps_data { Self::KeepData } else { self }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::share::fixtures::share;

    #[test]
    fn neither_a_remembered_flag_nor_a_move_deletes_data() {
        let stored = json!({"owner": "root/shop", "namespace": "shop", "deleteData": true});
        let record: Record = from_value(stored).unwrap();
        let with = |namespace: &str| {
            let share =
                share("a", &json!({"deleteData": true, "memberNamespace": namespace}), Vec::new());
            Disposal::of(&record, Some(&share))
        };
        assert_eq!(Disposal::of(&record, None), Disposal::KeepData);
        assert_eq!([with("shop"), with("other")], [Disposal::DeleteData, Disposal::KeepData]);
    }
}
