//! How the draft spells each column.
//!
//! A scenario looks a column up by its folded name, so of two that differ only in case it can hold
//! just one: the first to claim that name. Today's key claims first, then the DDL, then the
//! queries, and then the sample.

use std::collections::HashMap;

use super::declared::Declared;
use crate::expr::sql::{ColumnName, Identifier, respell_columns};

/// The spelling that holds each folded name. A folded name is in lower case, with no quotes.
#[derive(Default)]
pub struct Spellings {
    /// The DDL's columns, by folded name.
    defined: HashMap<String, Vec<Identifier>>,
    /// The column or path that claimed each folded name first.
    holders: HashMap<String, ColumnName>,
}

/// The columns and paths that an expression names.
pub fn names_in(sql: &str) -> Vec<ColumnName> {
    let mut names = Vec::new();
    respell_columns(sql, |name| {
        names.push(name.clone());
        None
    });
    names
}

/// The name of a column itself, with no path into it.
pub fn whole_column(column: &Identifier) -> ColumnName {
    ColumnName {
        column: column.clone(),
        path: String::new(),
    }
}

impl Spellings {
    /// Starts with the claims of today's key and of the DDL.
    pub fn new(declared: &Declared) -> Self {
        let defined = if declared.has_ddl {
            &declared.columns[..]
        } else {
            &[]
        };
        let mut spellings = Self::default();
        for column in defined {
            spellings
                .defined
                .entry(column.name.folded())
                .or_default()
                .push(column.name.clone());
        }

        for name in declared.cluster_by.iter().flat_map(|key| names_in(key)) {
            spellings.claim(&name);
        }
        for column in defined {
            spellings.claim(&whole_column(&column.name));
        }
        spellings
    }

    /// `name`, with its column as the DDL spells it.
    pub fn resolve(&self, name: &ColumnName) -> ColumnName {
        let alike = self
            .defined
            .get(&name.column.folded())
            .map_or(&[][..], Vec::as_slice);
        let exact = alike
            .iter()
            .find(|column| column.stored() == name.column.stored());
        let column = exact.or(alike.first()).unwrap_or(&name.column);
        ColumnName {
            column: column.lowered(),
            path: name.path.clone(),
        }
    }

    /// Makes `name` the holder of its folded name, unless that has one.
    pub fn claim(&mut self, name: &ColumnName) {
        let resolved = self.resolve(name);
        self.holders.entry(name.folded()).or_insert(resolved);
    }

    /// The other column or path that holds this one's folded name, if there is one.
    pub fn rival_of(&self, name: &ColumnName) -> Option<&ColumnName> {
        self.holders
            .get(&name.folded())
            .filter(|holder| !holder.is(&self.resolve(name)))
    }

    /// The SQL for a folded name.
    pub fn of(&self, folded: &str) -> String {
        match self.holders.get(folded) {
            Some(holder) => holder.to_string(),
            None => self.resolve(&ColumnName::read(folded)).to_string(),
        }
    }

    /// An expression with each name spelled as its holder is.
    pub fn respell(&self, sql: &str) -> String {
        respell_columns(sql, |name| {
            Some(
                self.holders
                    .get(&name.folded())
                    .cloned()
                    .unwrap_or_else(|| self.resolve(name)),
            )
        })
    }
}
