//! Lists and maps for serde, which go on past a faulty item.

use berth_placement_api::{FieldError, Kind};
use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, MapAccess, SeqAccess};

use super::field::FieldDeserializer;
use super::problem::Problem;
use super::{Trail, schema};
use crate::syntax::Cursor;

pub(super) struct Items<'a, I> {
    list: &'a FieldDeserializer<'a>,
    items: std::iter::Enumerate<I>,
}

impl<'a, I: ExactSizeIterator<Item = Cursor<'a>>> Items<'a, I> {
    pub(super) fn new(list: &'a FieldDeserializer<'a>, items: I) -> Self {
        Self { list, items: items.enumerate() }
    }

    fn advance(&mut self) -> Option<FieldDeserializer<'a>> {
        let (index, node) = self.items.next()?;
        Some(FieldDeserializer {
            node,
            trail: Trail::Index(&self.list.trail, index),
            run: self.list.run,
        })
    }
}

impl<'de, 'a, I: ExactSizeIterator<Item = Cursor<'a>>> SeqAccess<'de> for Items<'a, I> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let read = |item: FieldDeserializer<'_>| {
            seed.deserialize(&item).map_err(|problem| item.note(problem))
        };
        self.advance().map(read).transpose()
    }

    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Problem> {
        while let Some(item) = self.advance() {
            match item.read() {
                Ok(item) => return Ok(Some(item)),
                Err(_) => self.list.run.is_broken.set(true),
            }
        }
        Ok(None)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

/// How strictly a map is read.
#[derive(Clone, Copy)]
pub(super) enum Rules {
    /// Only these keys, each once. Null means absent.
    Struct { name: &'static str, fields: &'static [&'static str] },
    /// Any key, once. Null means absent.
    Map,
    /// Part of somebody else's object: it is kept as it is, and the last of a repeated key counts.
    Foreign,
}

pub(super) struct Entries<'a> {
    map: &'a FieldDeserializer<'a>,
    rules: Rules,
    /// The index of the entry after the one that is being read.
    next: usize,
    repeats: Vec<(usize, usize)>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(map: &'a FieldDeserializer<'a>, rules: Rules) -> Self {
        let repeats = if matches!(rules, Rules::Foreign) { Vec::new() } else { map.node.repeats() };
        Self { map, rules, next: 0, repeats }
    }

    /// The next key whose value is to be read.
    fn advance(&mut self) -> Option<&'a str> {
        loop {
            let (key, value) = self.map.node.entry_at(self.next)?;
            self.next += 1;
            let is_wanted = match self.rules {
                Rules::Foreign => true,
                Rules::Map => !self.is_repeated() && !value.is_null(),
                Rules::Struct { fields, .. } if !fields.contains(&key.name()) => {
                    self.report_unknown(key, fields);
                    false
                }
                Rules::Struct { name, .. } => {
                    !self.is_repeated()
                        && !value.is_null()
                        && !self.map.run.left_out.borrow().contains(&(key.span(), name))
                }
            };
            if is_wanted {
                return Some(key.name());
            }
        }
    }

    /// Whether the present key comes again. The error is at the repetition.
    fn is_repeated(&self) -> bool {
        let found = self.repeats.binary_search_by_key(&(self.next - 1), |&(earlier, _)| earlier);
        let later = found.ok().and_then(|found| self.map.node.entry_at(self.repeats[found].1));
        let Some((key, _)) = later else { return false };
        let is_top = matches!(self.map.trail, Trail::Top);
        if !self.is_kcps_own(key) {
            let message = match key.name() {
                "apiVersion" if is_top => "is repeated; is a line of --- missing before it?",
                _ => "is repeated",
            };
            let error = || FieldError::new(Trail::Key(&self.map.trail, key).path(), message);
            self.map.run.report(key.span(), error);
        }
        true
    }

    /// Of a Workspace, berth reads only the metadata.
    fn is_kcps_own(&self, key: Cursor<'_>) -> bool {
        self.map.run.kind == Kind::Workspace
            && matches!(self.map.trail, Trail::Top)
            && !matches!(key.name(), "apiVersion" | "kind" | "metadata" | "labels" | "annotations")
    }

    #[cold]
    fn report_unknown(&self, key: Cursor<'_>, fields: &[&str]) {
        if self.is_kcps_own(key) {
            return;
        }
        let FieldDeserializer { trail, run, .. } = self.map;
        run.report(key.span(), || {
            let mut error = FieldError::new(Trail::Key(trail, key).path(), "unknown field")
                .suggesting(key.name(), fields.iter().copied());
            match schema::other_level(run.kind, &trail.path(), key.name()) {
                Some(level) => error.message = format!("unknown field here; it is valid {level}"),
                None if error.suggestion.is_none() => {
                    error.message = format!("unknown field; valid here are {}", fields.join(", "));
                }
                None => {}
            }
            error
        });
    }

    fn present(&self) -> Result<(Cursor<'a>, FieldDeserializer<'a>), Problem> {
        let entry = self.next.checked_sub(1).and_then(|index| self.map.node.entry_at(index));
        let (key, node) =
            entry.ok_or_else(|| Problem::expected("a map with a key for each value"))?;
        Ok((
            key,
            FieldDeserializer { node, trail: Trail::Key(&self.map.trail, key), run: self.map.run },
        ))
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.advance().map(|key| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (_, value) = self.present()?;
        seed.deserialize(&value).map_err(|problem| value.note(problem))
    }

    fn next_value<T: Deserialize<'de>>(&mut self) -> Result<T, Problem> {
        let (key, value) = self.present()?;
        value.read().map_err(|problem| match self.rules {
            Rules::Struct { name, .. } => {
                self.map.run.left_out.borrow_mut().insert((key.span(), name));
                Problem::Retry
            }
            Rules::Map | Rules::Foreign => problem,
        })
    }

    fn next_entry<K: Deserialize<'de>, V: Deserialize<'de>>(
        &mut self,
    ) -> Result<Option<(K, V)>, Problem> {
        while let Some(key) = self.next_key()? {
            if let Ok(value) = self.present()?.1.read() {
                return Ok(Some((key, value)));
            }
        }
        Ok(None)
    }
}
