//! The draft's `[columns]`, and what `[table]` says of them.

use super::Draft;
use crate::expr::sql::{self, ColumnName, Expr, REAL_SCALE};
use crate::input::Kind;
use crate::tools::init::Facts;
use crate::tools::init::declared::DeclaredColumn;
use crate::tools::init::draft_text::Basis::{self, Assumed, Measured};
use crate::tools::init::draft_text::{DraftText, toml_key, toml_name, toml_string};
use crate::tools::init::generators::Generator;
use crate::tools::init::literals::list;

/// A line of `[columns]`. Its SQL has stand-ins for the user's strings already.
pub struct Definition {
    generator: Generator,
    basis: Basis,
}

impl<'a> Draft<'a> {
    /// Defines each column that a key, a filter or a statement might name.
    pub(super) fn define_columns(&mut self) {
        let Facts { profile, known, .. } = self.facts;

        // Each trial compiles the draft, so no column is added until all have been tried.
        let mut measured = Vec::new();
        for name in profile.columns.keys() {
            let generator = if self.can_follow_arrival(name) {
                profile.generator(name, self.past)
            } else {
                profile.unordered_generator(name)
            };
            measured.push((name.as_str(), self.column_definition(generator, Measured)));
        }
        self.columns.extend(measured);

        for (name, assumed) in &known.assumed {
            let generator = assumed.generator(self.past.arrival_sql);
            let definition = self.column_definition(generator, Assumed);
            self.columns.insert(name, definition);
        }
    }

    fn column_definition(&self, mut generator: Generator, basis: Basis) -> Definition {
        generator.sql = self.sql(&generator.sql);
        Definition { generator, basis }
    }

    /// Whether a column's best generator compiles, with those that it is built on. One that follows
    /// arrival can overflow; such a column keeps its values, and loses their order.
    fn can_follow_arrival(&self, name: &String) -> bool {
        let profile = &self.facts.profile;
        let mut trial = String::new();
        for name in std::iter::successors(Some(name), |name| profile.columns[*name].built_on()) {
            let key = toml_key(&self.spelled(name));
            let sql = self.sql(&profile.generator(name, self.past).sql);
            trial += &format!("{key} = {}\n", toml_string(&sql));
        }

        trial += &format!(
            "[existing]\nrows = 2\ncovers = '{} s'\n",
            self.past.length()
        );
        trial += "[[load]]\nat = '30 days'\ncovers = '0'\nrows = 1";
        self.fault_with(&trial).is_none()
    }

    /// Drops the columns that nothing names, directly or through another. With no queries to go by,
    /// every measured column stays, for those that the user will write.
    pub(super) fn drop_unused_columns(&mut self) {
        let Facts {
            workload, profile, ..
        } = self.facts;
        let has_queries = workload
            .as_ref()
            .is_some_and(|workload| !workload.shapes.is_empty());
        if !has_queries {
            self.used.extend(profile.columns.keys().cloned());
        }

        let mut unexplored: Vec<String> = self.used.iter().cloned().collect();
        while let Some(name) = unexplored.pop() {
            let expr = self
                .columns
                .get(name.as_str())
                .and_then(|found| sql::parse(&found.generator.sql).ok());
            for built_on in expr.iter().flat_map(Expr::columns) {
                if self.used.insert(built_on.to_owned()) {
                    unexplored.push(built_on.to_owned());
                }
            }
        }
        self.columns.retain(|name, _| self.used.contains(*name));

        let is_assumed = |definition: &Definition| definition.basis == Assumed;
        if self.columns.values().any(is_assumed) {
            self.notes.insert("How each column follows arrival decides the answer, and some are assumed. Measure them with --sample, or with --profile-query and --profile".into());
        }
    }

    /// Writes `[columns]` as it now stands.
    pub(super) fn columns_section(&self) -> DraftText {
        let profile = &self.facts.profile;
        let mut section = DraftText::default();
        section.section("[columns]");
        if !profile.columns.is_empty() {
            let rows = profile.sampled;
            section.comment(&format!(
                "From {rows} rows. Arrival was taken from {}.",
                profile.order
            ));
        }
        if self.stand_ins.is_some() {
            section.comment("Strings are stand-ins that sort and repeat as the real ones do; --keep-strings keeps those.");
        } else {
            section.comment("This file holds real strings. Those of a long list are made up, to start and repeat alike.");
        }

        for (name, Definition { generator, basis }) in &self.columns {
            let key = toml_key(&self.spelled(name));
            let sql = toml_string(&generator.sql);
            section.set(&key, sql, *basis, &generator.description);
        }
        section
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
        let typed = self
            .declaration(name)
            .filter(|column| column.kind.is_some());
        match typed {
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
        let names_where = |test: fn(&Self, &str) -> bool| -> Vec<String> {
            let names = self.columns.keys().filter(|name| test(self, name));
            names.map(|name| toml_name(&self.spelled(name))).collect()
        };
        let floats = names_where(Self::is_float);
        let mut virtuals = names_where(Self::is_virtual);

        // Any virtual column rules out an overwrite, so one is listed even if nothing uses it.
        let declared = &self.facts.declared.columns;
        if virtuals.is_empty()
            && let Some(first) = declared.iter().find(|column| column.is_virtual)
        {
            virtuals.push(toml_name(&first.name.to_string()));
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
