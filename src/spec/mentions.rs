//! Which columns a scenario's keys, filters and statements name, before any of them is compiled.
//!
//! SQL that does not parse is passed over here, and reported when it is compiled.

use std::ops::Range;

use super::{KeyText, Spanned, Spec, Statement, Text};
use crate::expr::sql::{self, Expr, fold_name};

/// An expression, and where the file has it.
pub type Mention = (Expr, Range<usize>);

fn parse_mention(text: &Spanned<Text>) -> Option<Mention> {
    Some((sql::parse(&text.0).ok()?, text.span()))
}

fn column_mention(name: &str, span: Range<usize>) -> Mention {
    (Expr::Column(fold_name(name)), span)
}

impl Spec {
    /// Gives the updates, and then the deletes.
    fn statements(&self) -> impl Iterator<Item = &Spanned<Statement>> {
        self.update.iter().chain(&self.delete)
    }

    /// Gives the filters of the queries, of the derived tables and of the statements.
    fn filter_fields(&self) -> Vec<&Spanned<Text>> {
        let mut filters = Vec::new();
        for query in &self.query {
            filters.extend(&query.filter);
        }
        for derived in self.layout.iter().flat_map(|layout| &layout.derived) {
            filters.extend(&derived.filter);
        }
        for statement in self.statements() {
            filters.extend(&statement.filter);
            filters.extend(&statement.scan);
        }
        filters
    }

    /// Gives every key that a layout clusters, sorts or measures by, and then the existing table's.
    fn key_fields(&self) -> Vec<&Spanned<KeyText>> {
        let mut keys = Vec::new();
        for layout in &self.layout {
            keys.extend(layout.rekey.iter().flat_map(|rekey| &rekey.cluster_by));
            keys.extend(layout.rebuild.iter().flat_map(|rebuild| &rebuild.order_by));
            keys.extend(layout.derived.iter().flat_map(|derived| &derived.order_by));
            keys.extend(&layout.cluster_by);
            keys.extend(&layout.sort_on_load);
            keys.extend(&layout.measure);
        }
        keys.extend(self.existing.iter().flat_map(|table| &table.sorted_by));
        keys
    }

    /// Gives the SQL of every filter and then of every key, as it was written.
    pub(crate) fn filter_and_key_texts(&self) -> impl Iterator<Item = &str> {
        let filters = self.filter_fields().into_iter().map(|sql| sql.0.as_str());
        let keys = self.key_fields().into_iter().map(|sql| sql.0.as_str());
        filters.chain(keys)
    }

    /// Gives every filter that parses.
    pub(crate) fn filters(&self) -> Vec<Mention> {
        let fields = self.filter_fields().into_iter();
        fields.filter_map(parse_mention).collect()
    }

    /// Gives each term of every key that parses.
    pub(crate) fn key_terms(&self) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for key in self.key_fields() {
            let terms = sql::parse_key(&key.0).unwrap_or_default();
            mentions.extend(terms.into_iter().map(|(_, expr)| (expr, key.span())));
        }
        mentions
    }

    /// Gives everything that can name a column, other than the definitions of the columns.
    pub(crate) fn mentions(&self) -> Vec<Mention> {
        let assignments = || self.statements().flat_map(|statement| &statement.set);
        let mut mentions = self.filters();
        mentions.extend(self.key_terms());
        mentions.extend(assignments().filter_map(|(_, value)| parse_mention(value)));

        let of_queries = self.query.iter().flat_map(|query| &query.params);
        let of_statements = self.statements().flat_map(|statement| &statement.params);
        for (_, param) in of_queries.chain(of_statements) {
            if let Ok(draw) = sql::parse(&param.draw) {
                mentions.push((draw, param.span()));
            }
        }

        for (column, value) in assignments() {
            mentions.push(column_mention(column, value.span()));
        }
        for layout in &self.layout {
            for column in &layout.search_optimization {
                mentions.push(column_mention(&column.0, column.span()));
            }
        }
        mentions
    }
}
