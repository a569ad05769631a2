//! The draft's layouts: today's, and up to two to hold against it.

use super::Draft;
use crate::expr::sql::fold_name;
use crate::input::Kind;
use crate::spec::TableKind;
use crate::tools::init::declared::Build;
use crate::tools::init::page::Basis::{self, Assumed};
use crate::tools::init::page::text;

/// The guessed key has at most this many terms.
const GUESSED_TERMS: usize = 2;

impl Draft<'_> {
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

    fn most_filtered(&self) -> String {
        let mut columns: Vec<(&String, &f64)> = self.demand.iter().collect();
        columns.retain(|(name, _)| !self.is_virtual(name));
        columns.sort_by(|a, b| b.1.total_cmp(a.1));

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

    fn layout(&mut self, name: &str, key: Option<&str>, basis: Basis, why: &str) {
        self.page.section("[[layout]]");
        self.page.name(name);
        if let Some(key) = key {
            self.page.set("cluster_by", text(key), basis, why);
        }

        // dbt sorts by the key only when it creates the table.
        let Some(build) = self.facts.declared.build.filter(|build| build.is_whole()) else {
            return;
        };
        let order = key.filter(|_| build == Build::Table);
        let order = order
            .map(|key| format!(", order_by = {}", text(key)))
            .unwrap_or_default();
        let rebuild = format!("{{ every = \"1 day\"{order} }}");
        self.page.set(
            "rebuild",
            rebuild,
            Assumed,
            "dbt writes it whole; say how often",
        );
    }
}
