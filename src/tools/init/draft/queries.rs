//! The draft's queries: from their history, or else a guess.

use indexmap::IndexSet;

use super::Draft;
use crate::base::time::DAY;
use crate::input::Pruning;
use crate::tools::init::Facts;
use crate::tools::init::columns::DAY_SECONDS;
use crate::tools::init::curve::rough;
use crate::tools::init::page::Basis::{Assumed, Measured};
use crate::tools::init::page::{Page, text};
use crate::tools::init::workload::{Filter, Param, Shape, Workload, days, masked};

/// Of the terms that a query leaves out, this many of each kind are listed, with this many letters.
const MOST_LISTED: usize = 10;
const LONGEST_LISTED: usize = 200;

impl Draft<'_> {
    pub(super) fn queries(&mut self, workload: &Workload) {
        let mut names = Vec::new();
        for shape in workload.kept_shapes() {
            self.query(shape, workload.days, &mut names);
        }

        let Some(size) = workload.warehouse.as_deref().map(text) else {
            return;
        };
        if self
            .fault_with(&format!("[warehouse]\nsize = {size}"))
            .is_none()
        {
            self.page.section("[warehouse]");
            self.page
                .set("size", size, Measured, "what most of these queries ran on");
        }
    }

    /// A query's `where` and parameters.
    fn fields(&self, filters: &[Filter]) -> Page {
        let mut page = Page::default();
        let terms: Vec<String> = filters.iter().map(|filter| self.sql(&filter.sql)).collect();
        if !terms.is_empty() {
            page.set(
                "where",
                text(&terms.join(" and ")),
                Measured,
                "from the queries' text",
            );
        }

        for Param {
            name,
            draw,
            count,
            is_measured,
        } in filters.iter().flat_map(|filter| &filter.params)
        {
            let field = format!("params.{name}");
            let mut value = text(&self.sql(draw));
            if let Some(count) = count {
                value = format!("{{ draw = {value}, count = {count} }}");
            }
            if *is_measured {
                page.set(&field, value, Measured, "as in the queries' literals");
            } else {
                page.set(&field, value, Assumed, "as in a random row");
            }
        }
        page
    }

    /// `names` are those of the earlier queries, without their numbers.
    fn query(&mut self, shape: &Shape, days: f64, names: &mut Vec<String>) {
        let mut kept = Vec::new();
        let mut refused = Vec::new();
        let mut columns = IndexSet::new();
        for (filter, term) in self.filters_of(shape).into_iter().zip(&shape.seen[0].terms) {
            kept.push(filter);
            let trial = format!("[[query]]\nper_day = 1\n{}", self.fields(&kept).text);
            if self.fault_with(&trial).is_none() {
                columns.extend(term.columns.iter().map(|(name, _)| name.as_str()));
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

        let stem = if columns.is_empty() {
            "whole table".to_owned()
        } else {
            format!("by {}", Vec::from_iter(columns).join(", "))
        };
        let earlier = names.iter().filter(|name| **name == stem).count();
        let name = if earlier == 0 {
            stem.clone()
        } else {
            format!("{stem} ({})", earlier + 1)
        };
        names.push(stem);

        self.page.section("[[query]]");
        self.page.name(&name);
        self.page.append(&self.fields(&kept));
        let why = format!("{:.0} queries in {} days", shape.count, rough(days));
        self.page
            .set("per_day", rough(shape.count / days), Measured, &why);

        let pruning = self.facts.pruning.as_ref();
        if let Some(share) =
            pruning.and_then(|found| found.share(|hash| shape.hashes.contains(hash)))
        {
            let percent = rough(100.0 * share);
            self.page.comment(&format!(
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

    fn list_terms<'t>(&mut self, verdict: &str, terms: impl IntoIterator<Item = &'t String>) {
        for term in terms.into_iter().take(MOST_LISTED) {
            let start: String = term.chars().take(LONGEST_LISTED).collect();
            self.note(format!("{verdict}: {start}"));
        }
    }

    pub(super) fn query_by_share(&mut self, pruning: &Pruning) {
        let share = pruning.share(|_| true).unwrap_or(1.0);
        self.page.section("[[query]]");
        self.page.name("all queries");

        if let Some(clock) = self.clock {
            let days = share * self.past.length() / DAY_SECONDS;
            let filter = format!("{} >= current_date - {days:.0}", self.spelled(clock));
            let why = "the pruning history has no SQL; give --queries";
            self.page.set("where", text(&filter), Assumed, why);
            self.used.insert(clock.to_owned());
        }
        let why = format!("they scanned {}% of the partitions", rough(100.0 * share));
        self.page
            .set("per_day", rough(pruning.per_day()), Measured, &why);
    }

    pub(super) fn assumed_query(&mut self) {
        let Facts {
            key_terms, profile, ..
        } = self.facts;
        self.page.section("[[query]]");
        self.page.name("a guess");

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
                self.page.set(
                    "where",
                    text(&format!("{column} >= current_date - 7")),
                    Assumed,
                    why,
                );
            } else {
                self.page
                    .set("where", text(&format!("{column} = :value")), Assumed, why);
                self.page
                    .set("params.value", text(&column), Assumed, "as in a random row");
            }
            self.demand.insert(name.to_owned(), 1.0);
            self.used.insert(name.to_owned());
        }
        self.page.set(
            "per_day",
            100,
            Assumed,
            "the savings grow in step with this",
        );
    }
}

impl Pruning {
    /// Its rows are hourly, unless the export has summed them by day.
    pub(super) fn per_day(&self) -> f64 {
        let first = self.times.iter().copied().min().unwrap_or(0);
        let last = self.times.iter().copied().max().unwrap_or(0);
        let is_daily = self.times.iter().all(|time| (time - first) % DAY == 0);
        let span = if is_daily {
            ((last - first) / DAY + 1) as f64
        } else {
            days(&self.times)
        };
        self.queries.iter().sum::<f64>() / span
    }

    /// Of the partitions that some queries could have scanned.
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
