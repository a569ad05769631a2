//! Writes a [`Spec`] back as text: whole, or as the overrides that its edits amount to.
//!
//! A result records a scenario as a file and overrides. This is the one place where edits to typed
//! fields become such text.

use std::path::Path;

use toml::Value;

use super::source::{Problem, Source};
use super::{Override, Spec, Text};
use crate::Result;

impl Spec {
    /// Writes it as a scenario file that reads the same. The file has none of the original's
    /// comments, and spells out most defaults. It fails only if TOML cannot hold an edited count.
    pub fn to_toml(&self) -> Result<String> {
        Ok(toml::to_string(&without_empty_fields(&self.tree()?)).expect("a table can be written"))
    }

    /// Gives an equal spec whose source says all of it, edits included.
    ///
    /// That source is the original file with an override for each edit. Where overrides cannot say
    /// the edits, as when a section was removed, it is a new file with `-edited` in its name.
    /// The spec is read from that source, so an edited value is checked as a typed one would be.
    pub(crate) fn recorded(&self) -> Result<Self> {
        let wanted = self.tree()?;
        // The caller may have deserialised it by other means, from a text that is not known.
        let Ok(original) = self.source().clone().into_spec() else {
            return self.as_new_file();
        };
        let unedited = original.tree()?;
        if is_same(&unedited, &wanted) {
            return Ok(original);
        }

        let Some(edits) = overrides_within("", &unedited, &wanted) else {
            return self.as_new_file();
        };
        let mut source = self.source().clone();
        source.overrides.extend(edits);

        // A path can miss its field, as when a column has a dot in its name. If the new file is
        // refused too, the fault is in a value, and the override shows best which one.
        let overridden = match source.into_spec() {
            Ok(spec) => spec,
            Err(error) => return self.as_new_file().or(Err(error)),
        };
        if is_same(&overridden.tree()?, &wanted) {
            Ok(overridden)
        } else {
            self.as_new_file()
        }
    }

    /// Gives an equal spec that is read from its own TOML. The file takes another name, so that
    /// no result claims to come from the original, but the scenario keeps the name that it had.
    fn as_new_file(&self) -> Result<Self> {
        let stem = self.source().stem();
        let path = Path::new(&self.source().path).with_file_name(format!("{stem}-edited.toml"));
        let mut named = self.clone();
        named.name.get_or_insert(Text(stem));

        let source = Source {
            path: path.display().to_string(),
            text: named.to_toml()?,
            overrides: Vec::new(),
        };
        source.into_spec()
    }

    /// Gives its fields as a TOML table.
    fn tree(&self) -> Result<Value> {
        let refuse =
            |error: toml::ser::Error| self.source().locate(Problem::new(error.to_string()));
        Value::try_from(self).map_err(refuse)
    }
}

/// Compares two trees. Unlike `==`, it minds the order of the columns.
fn is_same(first: &Value, second: &Value) -> bool {
    let first_text = first.to_string();
    let second_text = second.to_string();
    first_text == second_text
}

/// Gives the overrides that turn a table or a list from `old` into `new` by setting what is within
/// it. Their paths start with `prefix`. It gives `None` if something would have to be removed.
fn overrides_within(prefix: &str, old: &Value, new: &Value) -> Option<Vec<Override>> {
    let mut overrides = Vec::new();
    match (old, new) {
        (Value::Table(old_fields), Value::Table(new_fields)) => {
            if old_fields.keys().any(|name| !new_fields.contains_key(name)) {
                return None;
            }
            for (name, field) in new_fields {
                let path = format!("{prefix}{name}");
                overrides.extend(overrides_of(&path, old_fields.get(name), field));
            }
        }
        (Value::Array(old_items), Value::Array(new_items))
            if old_items.len() == new_items.len() =>
        {
            for (index, (old, new)) in old_items.iter().zip(new_items).enumerate() {
                overrides.extend(overrides_within(&format!("{prefix}{index}."), old, new)?);
            }
        }
        _ => return None,
    }
    Some(overrides)
}

/// Gives the overrides that turn the field at `path` from `old`, if it was there, into `new`.
fn overrides_of(path: &str, old: Option<&Value>, new: &Value) -> Vec<Override> {
    if old == Some(new) {
        return Vec::new();
    }
    let by_parts = old
        .filter(|_| !is_one_value(new))
        .and_then(|old| overrides_within(&format!("{path}."), old, new));
    by_parts.unwrap_or_else(|| vec![Override::new(path, &spelled(&without_empty_fields(new)))])
}

/// Whether a table is a price, a saving or a parameter. The file may have one as a plain number or
/// string, which has no fields for an override to set.
fn is_one_value(value: &Value) -> bool {
    ["mid", "share", "draw"]
        .iter()
        .any(|field| value.get(field).is_some())
}

/// Leaves out each field that is an empty list or table, as that is its default.
fn without_empty_fields(value: &Value) -> Value {
    match value {
        Value::Array(items) => Value::Array(items.iter().map(without_empty_fields).collect()),
        Value::Table(fields) => {
            let kept = fields
                .iter()
                .map(|(name, field)| (name.clone(), without_empty_fields(field)))
                .filter(|(_, field)| !is_empty(field));
            Value::Table(kept.collect())
        }
        scalar => scalar.clone(),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Table(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Writes the value of an override, so that it reads back as `value`.
fn spelled(value: &Value) -> String {
    let Value::String(text) = value else {
        return value.to_string();
    };
    let is_word = !text.is_empty() && text.chars().all(char::is_alphabetic);
    if is_word && text.parse::<Value>().is_err() {
        return text.clone();
    }
    // TOML might choose single quotes, which an override would take for SQL's. JSON never does.
    serde_json::Value::from(text.as_str()).to_string()
}
