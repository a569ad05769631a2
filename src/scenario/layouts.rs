//! Compiles keys, and the layouts that use them.

use std::collections::BTreeSet;

use toml::Spanned;

use super::file::{self, Policy, Service};
use super::source::{Checked, Problem};
use super::units::KeyText;
use crate::program::{Node, Program};
use crate::sql::{self, Compiler, Scope};

/// The Classic service sees this much of each string.
const CLASSIC_BYTES: usize = 5;
const MAX_KEY_WORDS: usize = 40;

#[derive(Clone, Debug)]
pub struct Key {
    /// Its terms, as SQL.
    pub sql: String,
    pub columns: BTreeSet<String>,
    /// What rows are sorted by: its words, and then the id.
    pub order: Vec<Node>,
    /// The same words, packed, for a partition's least and greatest tuple.
    pub tuple: Vec<Node>,
    /// Equal for keys that mean the same, however they are spelled or cut.
    identity: Vec<Node>,
}

impl Key {
    pub fn is(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

/// A way to keep the table.
#[derive(Clone, Debug)]
pub struct Layout {
    pub name: String,
    pub service: Service,
    pub policy: Policy,
    pub cluster_by: Option<Key>,
    /// The key that depth is reported on.
    pub measure: Option<Key>,
}

impl Layout {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.cluster_by.iter().chain(&self.measure)
    }
}

pub struct KeyCompiler<'a> {
    pub program: &'a mut Program,
    pub scope: &'a Scope,
    pub id: Node,
}

impl KeyCompiler<'_> {
    /// As `service` sees it, or with whole values. An empty key is no key.
    pub fn key(
        &mut self,
        text: Option<&Spanned<KeyText>>,
        service: Option<Service>,
    ) -> Checked<Option<Key>> {
        let Some(text) = text.filter(|text| !text.get_ref().0.trim().is_empty()) else {
            return Ok(None);
        };
        let terms = sql::parse_key(&text.get_ref().0).map_err(Problem::in_sql(text))?;
        let mut compiler = Compiler::new(self.program, self.scope, None);
        let (mut identity, mut words) = (Vec::new(), Vec::new());
        for (_, expr) in &terms {
            let whole = compiler.compile(expr).map_err(Problem::in_sql(text))?;
            if expr.columns().next().is_none() {
                return Err(Problem::at(text, "each term of a key must use a column")
                    .help("a column's name takes no single quotes"));
            }
            identity.extend(compiler.sort_words(&whole));
            let seen = match service {
                Some(Service::Classic) => {
                    compiler.order_by_bytes(&whole, CLASSIC_BYTES).map_err(Problem::in_sql(text))?
                }
                _ => whole,
            };
            words.extend(compiler.sort_words(&seen));
        }
        if words.len() > MAX_KEY_WORDS {
            return Err(Problem::at(text, format!("a key is limited to {MAX_KEY_WORDS} words"))
                .help("a term takes one, a UUID five, and NULLs one more"));
        }
        Ok(Some(Key {
            sql: terms.iter().map(|(sql, _)| sql.as_str()).collect::<Vec<_>>().join(", "),
            columns: terms.iter().flat_map(|(_, expr)| expr.columns()).map(str::to_owned).collect(),
            tuple: self.program.pack(&words),
            order: words.into_iter().chain([self.id]).collect(),
            identity,
        }))
    }

    pub fn layouts(
        &mut self,
        file: &file::File,
        service: Service,
        policy: Policy,
    ) -> Checked<Vec<Layout>> {
        let no_key = [Spanned::new(0..0, file::Layout::default())];
        let sorted_by =
            file.existing.as_ref().and_then(|existing| existing.get_ref().sorted_by.as_ref());
        let mut layouts: Vec<Layout> = Vec::new();
        for entry in if file.layout.is_empty() { &no_key[..] } else { &file.layout } {
            let layout = entry.get_ref();
            let service = layout.service.unwrap_or(service);
            let cluster_by = self.key(layout.cluster_by.as_ref(), Some(service))?;
            let measure = match (&layout.measure, &cluster_by) {
                (None, Some(key)) => Some(key.clone()),
                (measure, _) => self.key(measure.as_ref().or(sorted_by), Some(service))?,
            };
            let unnamed = || cluster_by.as_ref().map_or("no key", |key| &key.sql).to_owned();
            let name = layout.name.as_ref().map_or_else(unnamed, |name| name.0.clone());
            if layouts.iter().any(|other| other.name == name) {
                return Err(Problem::at(entry, format!("two layouts are named `{name}`"))
                    .help("give each its own name"));
            }
            layouts.push(Layout {
                name,
                service,
                policy: policy.with(layout.policy),
                cluster_by,
                measure,
            });
        }
        Ok(layouts)
    }
}
