//! Which columns a scenario's keys, filters and statements name, before any of them is compiled.
//!
//! SQL that does not parse is passed over here, and reported when it is compiled.

use std::ops::Range;

use super::Spec;
use super::sections::{Definitions, Layout, Params};
use super::spanned::Spanned;
use super::units::{KeyText, Text};
use crate::expr::sql::{self, Expr, fold_name};

/// An expression, and where the file has it.
pub type Mention = (Expr, Range<usize>);

fn parsed<'a>(texts: impl Iterator<Item = &'a Spanned<Text>>) -> Vec<Mention> {
    texts
        .filter_map(|text| Some((sql::parse(&text.get_ref().0).ok()?, text.span())))
        .collect()
}

impl Spec {
    fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.layout.iter().map(|layout| layout.get_ref())
    }

    fn statements(&self) -> impl Iterator<Item = &super::sections::Statement> {
        self.update
            .iter()
            .chain(&self.delete)
            .map(|statement| statement.get_ref())
    }

    fn filter_fields(&self) -> impl Iterator<Item = &Spanned<Text>> {
        let derived = self.layouts().flat_map(|layout| &layout.derived);
        (self.query.iter().map(|query| &query.get_ref().filter))
            .chain(derived.map(|derived| &derived.get_ref().filter))
            .chain(
                self.statements()
                    .flat_map(|statement| [&statement.filter, &statement.scan]),
            )
            .flatten()
    }

    fn key_fields(&self) -> impl Iterator<Item = &Spanned<KeyText>> {
        fn of_layout(layout: &Layout) -> impl Iterator<Item = &Option<Spanned<KeyText>>> {
            (layout.rekey.iter().map(|rekey| &rekey.cluster_by))
                .chain(
                    layout
                        .rebuild
                        .iter()
                        .map(|rebuild| &rebuild.get_ref().order_by),
                )
                .chain(
                    layout
                        .derived
                        .iter()
                        .map(|derived| &derived.get_ref().order_by),
                )
                .chain([&layout.cluster_by, &layout.sort_on_load, &layout.measure])
        }
        let existing = self
            .existing
            .iter()
            .map(|existing| &existing.get_ref().sorted_by);
        self.layouts().flat_map(of_layout).chain(existing).flatten()
    }

    /// The SQL of every filter and then of every key, as it was written.
    pub fn filter_and_key_texts(&self) -> impl Iterator<Item = &str> {
        let filters = self
            .filter_fields()
            .map(|filter| filter.get_ref().0.as_str());
        filters.chain(self.key_fields().map(|key| key.get_ref().0.as_str()))
    }

    pub(crate) fn filters(&self) -> Vec<Mention> {
        parsed(self.filter_fields())
    }

    pub(crate) fn key_terms(&self) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for key in self.key_fields() {
            let terms = sql::parse_key(&key.get_ref().0).unwrap_or_default();
            mentions.extend(terms.into_iter().map(|(_, expr)| (expr, key.span())));
        }
        mentions
    }

    /// Everything but the columns' own definitions.
    pub fn mentions(&self) -> Vec<Mention> {
        let params = (self.query.iter().map(|query| &query.get_ref().params))
            .chain(self.statements().map(|statement| &statement.params))
            .flat_map(Params::values)
            .filter_map(|param| Some((sql::parse(&param.get_ref().draw).ok()?, param.span())));
        let sets = || self.statements().map(|statement| &statement.set);
        let searched = self
            .layouts()
            .flat_map(|layout| &layout.search_optimization);
        let named = (sets().flatten().map(|(name, value)| (name, value.span())))
            .chain(searched.map(|name| (&name.get_ref().0, name.span())))
            .map(|(name, place)| (Expr::Column(fold_name(name)), place));
        let values = parsed(sets().flat_map(Definitions::values));
        [self.filters(), self.key_terms(), values]
            .concat()
            .into_iter()
            .chain(params)
            .chain(named)
            .collect()
    }
}
