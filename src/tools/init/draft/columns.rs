//! The draft's `[columns]`, and what `[table]` says of them.

use super::Draft;
use crate::expr::sql::{self, ColumnName, Expr, REAL_SCALE};
use crate::input::Kind;
use crate::tools::init::Facts;
use crate::tools::init::curve::list;
use crate::tools::init::declared::DeclaredColumn;
use crate::tools::init::page::Basis::{self, Assumed, Measured};
use crate::tools::init::page::{Page, key, name_text, text};

pub struct Definition {
    sql: String,
    basis: Basis,
    story: String,
}

impl<'a> Draft<'a> {
    /// Defines each column that a key, a filter or a statement might name.
    pub(super) fn define_columns(&mut self) {
        let Facts { profile, known, .. } = self.facts;
        let mut measured = Vec::new();
        for name in profile.columns.keys() {
            let (sql, story) = if self.can_follow_arrival(name) {
                profile.generator(name, self.past)
            } else {
                profile.unordered(name)
            };
            let definition = Definition {
                sql: self.sql(&sql),
                basis: Measured,
                story,
            };
            measured.push((name.as_str(), definition));
        }
        self.columns.extend(measured);

        for (name, assumed) in &known.assumed {
            let (sql, story) = assumed.generator(self.past.clock);
            let definition = Definition {
                sql: self.sql(&sql),
                basis: Assumed,
                story: story.into(),
            };
            self.columns.insert(name, definition);
        }
    }

    /// Following arrival can overflow. Such a column keeps its values, and loses their order.
    fn can_follow_arrival(&self, name: &String) -> bool {
        let profile = &self.facts.profile;
        let mut trial = String::new();
        for name in std::iter::successors(Some(name), |name| profile.columns[*name].built_on()) {
            let (sql, _) = profile.generator(name, self.past);
            trial += &format!("{} = {}\n", key(&self.spelled(name)), text(&self.sql(&sql)));
        }

        trial += &format!(
            "[existing]\nrows = 2\ncovers = '{} s'\n",
            self.past.length()
        );
        trial += "[[load]]\nat = '30 days'\ncovers = '0'\nrows = 1";
        self.fault_with(&trial).is_none()
    }

    /// With no queries to go by, every measured column stays, for those that the user will write.
    pub(super) fn drop_unused_columns(&mut self) {
        let Facts {
            workload, profile, ..
        } = self.facts;
        if workload
            .as_ref()
            .is_none_or(|workload| workload.shapes.is_empty())
        {
            self.used.extend(profile.columns.keys().cloned());
        }

        let mut unexplored: Vec<String> = self.used.iter().cloned().collect();
        while let Some(name) = unexplored.pop() {
            let expr = self
                .columns
                .get(name.as_str())
                .and_then(|found| sql::parse(&found.sql).ok());
            for built_on in expr.iter().flat_map(Expr::columns) {
                if self.used.insert(built_on.to_owned()) {
                    unexplored.push(built_on.to_owned());
                }
            }
        }
        self.columns.retain(|name, _| self.used.contains(*name));

        if self
            .columns
            .values()
            .any(|definition| definition.basis == Assumed)
        {
            self.notes.insert("How each column follows arrival decides the answer, and some are assumed. Measure them with --sample, or with --profile-query and --profile".into());
        }
    }

    pub(super) fn columns_section(&self) -> Page {
        let profile = &self.facts.profile;
        let mut page = Page::default();
        page.section("[columns]");
        if !profile.columns.is_empty() {
            let rows = profile.sampled;
            page.comment(&format!(
                "From {rows} rows. Arrival was taken from {}.",
                profile.order
            ));
        }
        if self.stand_ins.is_some() {
            page.comment("Strings are stand-ins that sort and repeat as the real ones do; --keep-strings keeps those.");
        } else {
            page.comment("This file holds real strings. Those of a long list are made up, to start and repeat alike.");
        }

        for (name, Definition { sql, basis, story }) in &self.columns {
            page.set(&key(&self.spelled(name)), text(sql), *basis, story);
        }
        page
    }

    /// The definition of a column, or of the one that a path leads into.
    fn declaration(&self, name: &str) -> Option<&'a DeclaredColumn> {
        self.facts
            .declared
            .column(&ColumnName::read(&self.spelled(name)).column)
    }

    pub(super) fn is_virtual(&self, name: &str) -> bool {
        self.declaration(name)
            .is_some_and(|column| column.is_virtual)
    }

    fn is_float(&self, name: &str) -> bool {
        match self
            .declaration(name)
            .filter(|column| column.kind.is_some())
        {
            Some(column) => column.is_float,
            // A sample's floats are read with the most decimals that there are.
            None => {
                let measured = self.facts.profile.columns.get(name);
                measured.is_some_and(|stats| stats.kind == Kind::Number(REAL_SCALE))
            }
        }
    }

    /// Lists the virtual and the FLOAT columns under `[table]`.
    pub(super) fn special_columns(&mut self) {
        let those = |test: fn(&Self, &str) -> bool| -> Vec<String> {
            let names = self.columns.keys().filter(|name| test(self, name));
            names.map(|name| name_text(&self.spelled(name))).collect()
        };
        let floats = those(Self::is_float);
        let mut virtuals = those(Self::is_virtual);

        // Any virtual column rules out an overwrite, so one is listed even if nothing uses it.
        if virtuals.is_empty() {
            let first = self
                .facts
                .declared
                .columns
                .iter()
                .find(|column| column.is_virtual);
            virtuals.extend(first.map(|column| name_text(&column.name.to_string())));
        }

        if !virtuals.is_empty() {
            self.head.set(
                "virtual_columns",
                list(virtuals),
                Measured,
                "from its definition",
            );
        }
        if !floats.is_empty() {
            self.head
                .set("float_columns", list(floats), Measured, "from their types");
        }
    }
}
