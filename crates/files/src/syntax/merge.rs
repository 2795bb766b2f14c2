//! YAML's merge key, `<<`.

use std::collections::HashMap;

use super::tree::{SyntaxNode, Tree, Value};
use super::{Cursor, SyntaxError, View};

/// Replaces the merge keys of the open map that starts at `first` by the entries that they bring.
///
/// `merge_keys` are indexes of pending nodes, in order. As in kubectl, a merge overrides the keys
/// before it, and the first map of a list overrides the others. A key that one map has twice stays
/// twice, for the strict reader to find.
pub(super) fn apply(
    text: &str,
    tree: &mut Tree,
    first: usize,
    merge_keys: &[usize],
) -> Result<(), SyntaxError> {
    const OWN: usize = 0;
    let cursor = |index| Cursor::new(text, tree, &tree.pending[index]);
    let mut owners = HashMap::new();
    let mut kept: Vec<[SyntaxNode; 2]> = Vec::new();
    let mut offer = |owner: usize, key: Cursor<'_>, name, value: Cursor<'_>| {
        if *owners.entry(name).or_insert(owner) == owner {
            kept.push([key.node(), value.node()]);
        }
    };
    let mut merged = OWN;
    for index in (first..tree.pending.len()).step_by(2).rev() {
        let (key, value) = (cursor(index), cursor(index + 1));
        if merge_keys.binary_search(&index).is_err() {
            offer(OWN, key, key.name(), value);
            continue;
        }
        let is_list = matches!(value.node().value, Value::List(_));
        for map in value.items().chain((!is_list).then_some(value)) {
            if map.view() != View::Map {
                let message = "<< merges a map or a list of maps, as in <<: *defaults";
                return Err(SyntaxError::new(key.span().start(), message));
            }
            merged += 1;
            for (key, value) in map.entries().rev() {
                offer(merged, key, key.name(), value);
            }
        }
    }
    tree.pending.truncate(first);
    tree.pending.extend(kept.into_iter().rev().flatten());
    Ok(())
}
