//! The draft's queries: from their history, or else a guess.

use super::{Draft, MOST_QUERIES};
use crate::base::time::SECOND;
use crate::input::Pruning;
use crate::tools::init::columns::{DAY_SECONDS, reference};
use crate::tools::init::curve::rough;
use crate::tools::init::page::Basis::{Assumed, Measured};
use crate::tools::init::page::{Page, text};
use crate::tools::init::workload::{Filter, Shape, Workload, days};

impl Draft<'_> {
    pub(super) fn queries(&mut self, workload: &Workload) {
        let mut names = Vec::new();
        for shape in workload.shapes.iter().take(MOST_QUERIES) {
            self.query(shape, workload.days, &mut names);
        }
        let count = |shapes: &[Shape]| shapes.iter().map(|shape| shape.count).sum::<f64>();
        if let Some(rest @ [_, ..]) = workload.shapes.get(MOST_QUERIES..) {
            let share = rough(100.0 * count(rest) / count(&workload.shapes));
            self.note(format!(
                "{} rarer shapes of filter are left out, with {share}% of the queries",
                rest.len()
            ));
        }
        if workload.unread > 0.0 {
            self.note(format!(
                "{:.0} statements that name the table could not be parsed, and are left out",
                workload.unread
            ));
        }
        let size = workload.warehouse.as_ref().map(|size| text(size));
        if let Some(size) = size.filter(|size| {
            self.fault_with(&format!("[warehouse]\nsize = {size}"))
                .is_none()
        }) {
            self.page.section("[warehouse]");
            self.page
                .set("size", size, Measured, "what most of these queries ran on");
        }
    }

    fn query(&mut self, shape: &Shape, days: f64, names: &mut Vec<String>) {
        let fields = |filters: &[Filter], page: &mut Page| {
            let terms: Vec<&str> = filters.iter().map(|filter| filter.sql.as_str()).collect();
            if !terms.is_empty() {
                page.set(
                    "where",
                    text(&terms.join(" and ")),
                    Measured,
                    "from the queries' text",
                );
            }
            for (name, value, is_measured) in filters.iter().flat_map(|filter| &filter.params) {
                let (name, value) = (
                    format!("params.{name}"),
                    value.as_str().map_or(value.to_string(), text),
                );
                match is_measured {
                    true => page.set(&name, value, Measured, "as in the queries' literals"),
                    false => page.set(&name, value, Assumed, "as in a random row"),
                }
            }
        };
        let (mut kept, mut unprunable) = (
            Vec::new(),
            Vec::from_iter(shape.unprunable.iter().take(10).cloned()),
        );
        let mut columns = indexmap::IndexSet::new();
        let filters = shape.filters(&self.facts.known, self.past.start as i64 * SECOND);
        for (filter, term) in filters.into_iter().zip(&shape.seen[0].terms) {
            let mut trial = Page::default();
            kept.push(filter);
            fields(&kept, &mut trial);
            match self.fault_with(&format!("[[query]]\nper_day = 1\n{}", trial.text)) {
                Some(cause) => {
                    unprunable.extend(kept.pop().map(|filter| format!("{} ({cause})", filter.sql)))
                }
                None => columns.extend(term.columns.iter().map(|(name, _)| name.as_str())),
            }
        }
        columns
            .iter()
            .for_each(|&name| *self.demand.entry(name.to_owned()).or_default() += shape.count);
        let stem = if columns.is_empty() {
            "whole table".into()
        } else {
            format!("by {}", Vec::from_iter(columns).join(", "))
        };
        let earlier = names.iter().filter(|name| **name == stem).count();
        self.page.section("[[query]]");
        self.page.name(&if earlier == 0 {
            stem.clone()
        } else {
            format!("{stem} ({})", earlier + 1)
        });
        names.push(stem);
        fields(&kept, &mut self.page);
        self.page.set(
            "per_day",
            rough(shape.count / days),
            Measured,
            &format!("{:.0} queries in {} days", shape.count, rough(days)),
        );
        if let Some(share) = self
            .facts
            .pruning
            .as_ref()
            .and_then(|own| own.share(|hash| shape.hashes.contains(hash)))
        {
            self.page.comment(&format!(
                "On Snowflake it scanned {}% of the partitions; compare today's layout.",
                rough(100.0 * share)
            ));
        }
        for term in unprunable {
            self.note(format!(
                "Taken as a term that cannot prune: {}",
                term.chars().take(200).collect::<String>()
            ));
        }
    }

    pub(super) fn query_by_share(&mut self, pruning: &Pruning) {
        let share = pruning.share(|_| true).unwrap_or(1.0);
        let per_day = pruning.queries.iter().sum::<f64>() / days(&pruning.times);
        self.page.section("[[query]]");
        self.page.name("all queries");
        if let Some(clock) = &self.clock {
            let filter = format!(
                "{clock} >= current_date - {:.0}",
                share * self.past.length() / DAY_SECONDS
            );
            self.page.set(
                "where",
                text(&filter),
                Assumed,
                "the pruning history has no SQL; give --queries",
            );
        }
        self.page.set(
            "per_day",
            rough(per_day),
            Measured,
            &format!("they scanned {}% of the partitions", rough(100.0 * share)),
        );
    }

    pub(super) fn assumed_query(&mut self) {
        self.page.section("[[query]]");
        self.page.name("a guess");
        let first_of_key = self
            .facts
            .key_terms
            .iter()
            .take(usize::from(self.key.is_some()))
            .flat_map(|term| term.columns())
            .next();
        let first_time = self
            .facts
            .profile
            .columns
            .iter()
            .find(|(_, own)| own.kind.is_temporal())
            .map(|(name, _)| name);
        let filtered = first_of_key.or(self
            .facts
            .profile
            .clock
            .as_ref()
            .or(first_time)
            .or(self.facts.known.assumed.keys().next())
            .map(String::as_str));
        if let Some(name) = filtered {
            let column = reference(name);
            self.demand.insert(name.to_owned(), 1.0);
            if self.facts.kind(name).is_temporal() {
                self.page.set(
                    "where",
                    text(&format!("{column} >= current_date - 7")),
                    Assumed,
                    "give --queries, or write your own",
                );
            } else {
                self.page.set(
                    "where",
                    text(&format!("{column} = :value")),
                    Assumed,
                    "give --queries, or write your own",
                );
                self.page
                    .set("params.value", text(&column), Assumed, "as in a random row");
            }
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
    /// Of the partitions that some queries could have scanned.
    fn share(&self, has_hash: impl Fn(&str) -> bool) -> Option<f64> {
        let hashes = self.sheet.cells(Self::HASH).ok();
        let rows = (0..self.times.len())
            .filter(|&row| has_hash(hashes.map_or("?", |hashes| &hashes[row])));
        let (scanned, pruned) = rows.fold((0.0, 0.0), |sums, row| {
            (sums.0 + self.scanned[row], sums.1 + self.pruned[row])
        });
        (scanned + pruned > 0.0).then(|| scanned / (scanned + pruned))
    }
}
