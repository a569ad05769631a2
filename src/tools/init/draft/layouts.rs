//! The draft's layouts: today's, and up to two to hold against it.

use super::Draft;
use crate::expr::sql::fold_name;
use crate::input::Kind;
use crate::spec::TableKind;
use crate::tools::init::declared::Build;
use crate::tools::init::draft_text::Basis::{self, Assumed};
use crate::tools::init::draft_text::toml_string;

/// The guessed key has at most this many terms.
const GUESSED_TERMS: usize = 2;

impl Draft<'_> {
    /// Writes today's layout, one with no key, and one with a guessed key, as far as those differ.
    pub(super) fn layouts(&mut self) {
        let today = self.key.clone();
        let (basis, why) = self.facts.key_basis();
        self.layout("today", today.as_deref(), basis, why);
        if today.is_some() {
            self.layout("no key", None, basis, why);
        }

        let takes_key = !matches!(
            self.facts.declared.kind,
            TableKind::Hybrid | TableKind::External
        );
        let guess = self.most_filtered();
        let plain = |key: &str| fold_name(key).replace(' ', "");
        let is_todays = today.is_some_and(|today| plain(&today) == plain(&guess));
        if takes_key && !guess.is_empty() && !is_todays {
            let why = "a first guess; `advise` searches for the best";
            self.layout("most filtered", Some(&guess), Assumed, why);
        }
    }

    /// A key of the columns that most queries filter on. It is empty if there are none.
    fn most_filtered(&self) -> String {
        let mut columns: Vec<(&String, &f64)> = self.demand.iter().collect();
        columns.retain(|(name, _)| !self.is_virtual(name));
        columns.sort_by(|(_, a), (_, b)| b.total_cmp(a));

        let mut terms = Vec::new();
        let mut has_time = false;
        for (name, _) in columns {
            let kind = self.facts.kind(name);
            // A second time column would add nothing to the first.
            if has_time && kind.is_temporal() {
                continue;
            }
            has_time |= kind.is_temporal();

            let column = self.spelled(name);
            terms.push(if kind == Kind::Timestamp {
                format!("to_date({column})")
            } else {
                column
            });
        }
        terms.truncate(GUESSED_TERMS);
        terms.join(", ")
    }

    /// Writes one layout, with dbt's rebuild if it has one. `basis` and `why` are those of its key.
    fn layout(&mut self, name: &str, key: Option<&str>, basis: Basis, why: &str) {
        self.body.section("[[layout]]");
        self.body.name(name);
        if let Some(key) = key {
            self.body.set("cluster_by", toml_string(key), basis, why);
        }

        // dbt sorts by the key only when it creates the table.
        let Some(build) = self.facts.declared.build.filter(|build| build.is_whole()) else {
            return;
        };
        let order = key.filter(|_| build == Build::Table);
        let order = order
            .map(|key| format!(", order_by = {}", toml_string(key)))
            .unwrap_or_default();
        let rebuild = format!("{{ every = \"1 day\"{order} }}");
        self.body.set(
            "rebuild",
            rebuild,
            Assumed,
            "dbt writes it whole; say how often",
        );
    }
}
