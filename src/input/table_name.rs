//! The names of tables, which the user and Snowflake's exports each give more or less in full.

use std::collections::BTreeMap;
use std::path::Path;

use super::fault;
use crate::Result;
use crate::expr::sql::{Identifier, QualifiedName, fold_name};

/// The most names that an error lists.
const MOST_LISTED: usize = 12;

/// A table's name, as far as it is known: `orders`, `sales.orders` or `shop.sales."Orders"`. It
/// prints as SQL, with unquoted parts in lower case.
#[derive(Clone, Debug, Default)]
pub struct TableName(Vec<Identifier>);

impl TableName {
    /// Reads a name from SQL, in one piece or several, such as a schema and then a table.
    pub fn new<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Self {
        let pieces = pieces
            .into_iter()
            .map(str::trim)
            .filter(|piece| !piece.is_empty());
        Self::of(pieces.flat_map(|piece| QualifiedName::read(piece).parts().to_vec()))
    }

    /// Makes a name from its parts, with the table last.
    pub fn of(parts: impl IntoIterator<Item = Identifier>) -> Self {
        Self(parts.into_iter().map(|part| part.lowered()).collect())
    }

    pub fn parts(&self) -> &[Identifier] {
        &self.0
    }

    /// Gives the name without its schema or database, as Snowflake stores it.
    pub fn last(&self) -> String {
        self.0.last().map(Identifier::stored).unwrap_or_default()
    }

    /// Gives each part as Snowflake stores it: in upper case, unless it was quoted.
    pub fn stored(&self) -> Vec<String> {
        self.0.iter().map(Identifier::stored).collect()
    }

    /// Tells whether the parts that both names have are equal, once each is put in this `form`.
    fn agrees(&self, other: &Self, form: fn(&Identifier) -> String) -> bool {
        let mut pairs = self.0.iter().rev().zip(other.0.iter().rev());
        pairs.all(|(first, second)| form(first) == form(second))
    }

    /// Tells whether two names could be of one table: they agree as far as both go.
    pub fn may_be(&self, other: &Self) -> bool {
        self.agrees(other, Identifier::stored)
    }

    /// Tells whether two names agree as far as both go, apart from case.
    pub fn resembles(&self, other: &Self) -> bool {
        self.agrees(other, Identifier::folded)
    }

    /// Adds the schema and the database of `other`, if this name resembles it and lacks them.
    pub fn completed_by(mut self, other: &Self) -> Self {
        if self.resembles(other) {
            let lacking = other.0.len().saturating_sub(self.0.len());
            self.0.splice(..0, other.0[..lacking].iter().cloned());
        }
        self
    }

    /// Picks the `wanted` name from those `found` in the file at `path`; with none wanted, the file
    /// must have only one. A shell takes quotes off, so case counts only where it tells two names
    /// apart.
    pub fn choose<'a>(
        wanted: Option<&Self>,
        found: impl IntoIterator<Item = &'a Self>,
        path: &Path,
    ) -> Result<&'a Self> {
        let distinct: BTreeMap<_, _> = found
            .into_iter()
            .map(|name| (name.stored(), name))
            .collect();
        let found: Vec<&Self> = distinct.into_values().collect();

        let mut matches = found.clone();
        if let Some(wanted) = wanted {
            matches.retain(|name| name.resembles(wanted));
            if matches.iter().any(|name| name.may_be(wanted)) {
                matches.retain(|name| name.may_be(wanted));
            }
        }

        let cause = match (&matches[..], wanted) {
            ([only], _) => return Ok(only),
            ([], Some(wanted)) if !found.is_empty() => {
                format!("it has nothing on {wanted}, only on {}", listed(&found))
            }
            ([], _) => "it names no table".to_owned(),
            (many, _) => format!("it covers {}; choose one with --table", listed(many)),
        };
        Err(fault(path, cause))
    }

    /// Reads a name from a history's cells, which hold each part as Snowflake stores it.
    pub(super) fn of_cells(cells: &[&str]) -> Self {
        let filled: Vec<&str> = cells
            .iter()
            .copied()
            .filter(|cell| !cell.is_empty())
            .collect();
        // TABLE_NAME is sometimes the whole name already.
        let is_whole = match filled[..] {
            [.., schema, table] => fold_name(table).contains(&format!("{}.", fold_name(schema))),
            [table] => table.contains('.'),
            [] => false,
        };
        if is_whole {
            return Self::new(filled.last().copied());
        }
        Self::of(filled.into_iter().map(Identifier::exact))
    }
}

/// Joins the first few of these names, for an error.
fn listed(names: &[&TableName]) -> String {
    let mut shown: Vec<String> = names
        .iter()
        .take(MOST_LISTED)
        .map(ToString::to_string)
        .collect();
    if names.len() > MOST_LISTED {
        shown.push("...".to_owned());
    }
    shown.join(", ")
}

impl PartialEq for TableName {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.may_be(other)
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let parts: Vec<String> = self.0.iter().map(Identifier::to_string).collect();
        out.write_str(&parts.join("."))
    }
}
