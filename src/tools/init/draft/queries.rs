//! The draft's queries: from their history, or else a guess.

use indexmap::IndexSet;

use super::Draft;
use crate::base::time::DAY;
use crate::input::Pruning;
use crate::tools::init::Facts;
use crate::tools::init::draft_text::Basis::{Assumed, Measured};
use crate::tools::init::draft_text::{DraftText, toml_string};
use crate::tools::init::literals::rough;
use crate::tools::init::past::DAY_SECONDS;
use crate::tools::init::workload::{Filter, Shape, Workload, days_spanned, masked};

/// Of the terms that a query leaves out, this many of each kind are listed, with this many letters.
const MOST_LISTED: usize = 10;
const LONGEST_LISTED: usize = 200;
/// With no history, the table is taken to be read this often, for this many of its latest days.
const GUESSED_PER_DAY: u32 = 100;
const GUESSED_DAYS: u32 = 7;

impl Draft<'_> {
    /// Writes a query for each frequent shape of filter, and the warehouse that they ran on.
    pub(super) fn queries(&mut self, workload: &Workload) {
        let mut names = Vec::new();
        for shape in workload.kept_shapes() {
            self.query(shape, workload.days, &mut names);
        }

        let Some(size) = workload.warehouse.as_deref().map(toml_string) else {
            return;
        };
        let trial = format!("[warehouse]\nsize = {size}");
        if self.fault_with(&trial).is_none() {
            self.body.section("[warehouse]");
            self.body
                .set("size", size, Measured, "what most of these queries ran on");
        }
    }

    /// A query's `where` and parameters.
    fn fields(&self, filters: &[Filter]) -> DraftText {
        let mut fields = DraftText::default();
        let terms: Vec<String> = filters.iter().map(|filter| self.sql(&filter.sql)).collect();
        if !terms.is_empty() {
            fields.set(
                "where",
                toml_string(&terms.join(" and ")),
                Measured,
                "from the queries' text",
            );
        }

        for param in filters.iter().flat_map(|filter| &filter.params) {
            let key = format!("params.{}", param.name);
            let mut value = toml_string(&self.sql(&param.draw));
            if let Some(count) = param.count {
                value = format!("{{ draw = {value}, count = {count} }}");
            }
            if param.is_measured {
                fields.set(&key, value, Measured, "as in the queries' literals");
            } else {
                fields.set(&key, value, Assumed, "as in a random row");
            }
        }
        fields
    }

    /// Writes the query of one shape, less any term that would not compile. `names` are those of
    /// the earlier queries, without their numbers.
    fn query(&mut self, shape: &Shape, days: f64, names: &mut Vec<String>) {
        let mut kept = Vec::new();
        let mut refused = Vec::new();
        let mut columns = IndexSet::new();
        for (filter, term) in self.filters_of(shape).into_iter().zip(shape.terms()) {
            kept.push(filter);
            let trial = format!("[[query]]\nper_day = 1\n{}", self.fields(&kept).text);
            if self.fault_with(&trial).is_none() {
                columns.extend(term.columns.iter().map(|column| column.name.as_str()));
            } else {
                kept.pop();
                refused.push(masked(&term.text, &self.facts.known));
            }
        }

        self.misread += if refused.is_empty() {
            shape.misread_count
        } else {
            shape.count
        };
        for &name in &columns {
            *self.demand.entry(name.to_owned()).or_default() += shape.count;
            self.used.insert(name.to_owned());
        }

        self.body.section("[[query]]");
        self.body.name(&query_name(columns, names));
        self.body.append(&self.fields(&kept));
        let why = format!("{:.0} queries in {} days", shape.count, rough(days));
        self.body
            .set("per_day", rough(shape.count / days), Measured, &why);

        let pruning = self.facts.pruning.as_ref();
        let share = pruning.and_then(|found| found.share(|hash| shape.hashes.contains(hash)));
        if let Some(share) = share {
            let percent = rough(100.0 * share);
            self.body.comment(&format!(
                "On Snowflake it scanned {percent}% of the partitions; compare today's layout."
            ));
        }
        self.list_terms("Left out, as it cannot prune", &shape.unprunable);
        let misread = refused.iter().chain(&shape.misread);
        self.list_terms(
            "Not understood, and taken as a term that cannot prune",
            misread,
        );
    }

    /// Notes the first few of some terms that were left out, each after the `verdict` that says
    /// why.
    fn list_terms<'t>(&mut self, verdict: &str, terms: impl IntoIterator<Item = &'t String>) {
        for term in terms.into_iter().take(MOST_LISTED) {
            let start: String = term.chars().take(LONGEST_LISTED).collect();
            self.note(format!("{verdict}: {start}"));
        }
    }

    /// Writes one query of recent rows, which scans the share of the table that the pruning history
    /// shows.
    pub(super) fn query_by_share(&mut self, pruning: &Pruning) {
        let share = pruning.share(|_| true).unwrap_or(1.0);
        self.body.section("[[query]]");
        self.body.name("all queries");

        if let Some(clock) = self.clock {
            let days = share * self.past.length() / DAY_SECONDS;
            let filter = format!("{} >= current_date - {days:.0}", self.spelled(clock));
            let why = "the pruning history has no SQL; give --queries";
            self.body.set("where", toml_string(&filter), Assumed, why);
            self.used.insert(clock.to_owned());
        }
        let why = format!("they scanned {}% of the partitions", rough(100.0 * share));
        self.body
            .set("per_day", rough(pruning.per_day()), Measured, &why);
    }

    /// Writes a guess at a query: one on the first column of today's key, or else on a time column.
    pub(super) fn assumed_query(&mut self) {
        let Facts {
            key_terms, profile, ..
        } = self.facts;
        self.body.section("[[query]]");
        self.body.name("a guess");

        let first_term = key_terms.first().filter(|_| self.key.is_some());
        let first_of_key = first_term.and_then(|term| term.columns().next());
        let mut times = profile
            .columns
            .iter()
            .filter(|(_, stats)| stats.kind.is_temporal());
        let first_time = profile
            .clock
            .as_ref()
            .or(times.next().map(|(name, _)| name));
        let fallback = first_time.map(String::as_str).or(self.clock);

        if let Some(name) = first_of_key.or(fallback) {
            let column = self.spelled(name);
            let why = "give --queries, or write your own";
            if self.facts.kind(name).is_temporal() {
                let filter = format!("{column} >= current_date - {GUESSED_DAYS}");
                self.body.set("where", toml_string(&filter), Assumed, why);
            } else {
                let filter = format!("{column} = :value");
                self.body.set("where", toml_string(&filter), Assumed, why);
                self.body.set(
                    "params.value",
                    toml_string(&column),
                    Assumed,
                    "as in a random row",
                );
            }
            self.demand.insert(name.to_owned(), 1.0);
            self.used.insert(name.to_owned());
        }

        let why = "the savings grow in step with this";
        self.body.set("per_day", GUESSED_PER_DAY, Assumed, why);
    }
}

/// Names a query for the columns that it filters on, and numbers it if that name is among
/// `earlier_names`, which it then joins.
fn query_name(columns: IndexSet<&str>, earlier_names: &mut Vec<String>) -> String {
    let mut name = if columns.is_empty() {
        "whole table".to_owned()
    } else {
        format!("by {}", Vec::from_iter(columns).join(", "))
    };
    let repeats = earlier_names
        .iter()
        .filter(|earlier| **earlier == name)
        .count();
    earlier_names.push(name.clone());

    if repeats > 0 {
        name += &format!(" ({})", repeats + 1);
    }
    name
}

impl Pruning {
    /// How many queries it counts in a day. Its rows are hourly, unless the export has summed them
    /// by day.
    pub(super) fn per_day(&self) -> f64 {
        let first = self.times.iter().copied().min().unwrap_or(0);
        let last = self.times.iter().copied().max().unwrap_or(0);
        let is_daily = self.times.iter().all(|time| (time - first) % DAY == 0);
        let span = if is_daily {
            ((last - first) / DAY + 1) as f64
        } else {
            days_spanned(&self.times)
        };
        self.queries.iter().sum::<f64>() / span
    }

    /// The share of the partitions that was scanned, by the queries whose hashes pass the test.
    fn share(&self, has_hash: impl Fn(&str) -> bool) -> Option<f64> {
        let hashes = self.sheet.cells(Self::HASH).ok();
        let mut scanned = 0.0;
        let mut pruned = 0.0;
        for row in 0..self.times.len() {
            if has_hash(hashes.map_or("?", |hashes| &hashes[row])) {
                scanned += self.scanned[row];
                pruned += self.pruned[row];
            }
        }
        (scanned + pruned > 0.0).then(|| scanned / (scanned + pruned))
    }
}
