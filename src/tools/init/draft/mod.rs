//! Writes the scenario, a section at a time, from whichever facts there are.

mod queries;
mod writes;

use indexmap::IndexMap;

use super::Facts;
use super::columns::{DAY_SECONDS, Past, literal, reference};
use super::curve::{decimal, rough};
use super::declared::Build;
use super::page::Basis::{Assumed, Measured};
use super::page::{Page, key, text};
use crate::base::time;
use crate::input::{Kind, Pruning};
use crate::{Plan, Result};

/// The scenario has this many of the most frequent shapes of filter.
pub const MOST_QUERIES: usize = 20;
const ASSUMED_ROWS: u64 = 100_000_000;
const ASSUMED_ROW_BYTES: f64 = 100.0;
const ASSUMED_DAYS: f64 = 365.0;
const PARTITION_BYTES: f64 = (16 << 20) as f64;

pub struct Draft<'a> {
    facts: &'a Facts,
    page: Page,
    past: Past,
    rows: f64,
    /// The column that tells how recent a row is, as SQL.
    clock: Option<String>,
    /// Today's key, if it can be simulated.
    key: Option<&'a str>,
    /// For each column, the queries that filter on it.
    demand: IndexMap<String, f64>,
    pub notes: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn write(facts: &'a Facts) -> Result<(Page, Vec<String>)> {
        let latest = facts
            .workload
            .iter()
            .map(|own| own.last)
            .chain(facts.changes.iter().map(|own| own.last));
        let today = latest
            .max()
            .unwrap_or_else(|| jiff::Timestamp::now().as_microsecond());
        let start = (today.div_euclid(time::DAY) + 1) as f64 * DAY_SECONDS;
        let [first, start] = facts
            .profile
            .past()
            .unwrap_or([start - ASSUMED_DAYS * DAY_SECONDS, start]);
        let is_taken = facts.profile.columns.contains_key("event_time")
            || facts.known.assumed.contains_key("event_time");
        let past = Past {
            first,
            start,
            clock: if is_taken {
                crate::expr::sql::ARRIVAL
            } else {
                "event_time"
            },
        };
        let candidates = (facts.profile.clock.as_deref().into_iter())
            .chain(facts.key_terms.iter().flat_map(|term| term.columns()))
            .chain(facts.known.assumed.keys().map(String::as_str));
        let is_clock = |name: &&str| {
            facts.profile.clock.as_deref() == Some(name)
                || facts
                    .known
                    .assumed
                    .get(*name)
                    .is_some_and(|own| own.kind.is_temporal())
        };
        let clock = candidates.filter(is_clock).map(reference).next();
        let (page, demand, notes) = Default::default();
        let mut draft = Self {
            facts,
            page,
            past,
            rows: 0.0,
            clock,
            key: None,
            demand,
            notes,
        };
        draft.table();
        draft.columns();
        draft.existing();
        draft.changes();
        match (&facts.workload, &facts.pruning) {
            (Some(workload), _) => draft.queries(workload),
            (None, Some(pruning)) => draft.query_by_share(pruning),
            (None, None) => draft.assumed_query(),
        }
        draft.layouts();
        Plan::parse(&draft.page.text, "the scenario that was drafted", &[])?;
        Ok((draft.page, draft.notes))
    }

    /// Why the scenario so far would not compile with `more`.
    fn fault_with(&self, more: &str) -> Option<String> {
        let error = Plan::parse(&format!("{}\n{more}", self.page.text), "draft", &[]).err()?;
        Some(
            error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        )
    }

    fn note(&mut self, note: String) {
        self.page.comment(&note);
        self.notes.push(note);
    }

    fn table(&mut self) {
        let (
            Facts {
                declared,
                profile,
                sources,
                name,
                ..
            },
            page,
        ) = (self.facts, &mut self.page);
        page.comment(&format!(
            "Which layout suits {name}? Each value is measured, from your files, or assumed."
        ));
        page.comment(
            "Correct the assumed ones, and then: clustersim run FILE, or clustersim advise FILE",
        );
        let day = literal(Kind::Date, self.past.start).replace('\'', "");
        match profile.past() {
            Some(_) => page.set("start", day, Measured, "the day after the latest rows"),
            None => page.set("start", day, Assumed, "any day will do"),
        }
        page.set(
            "end",
            text("30 days"),
            Assumed,
            "long enough for most tables to settle",
        );
        page.section("[table]");
        page.name(name);
        match (sources.bytes.zip(profile.rows), profile.row_bytes) {
            (Some((bytes, rows)), _) => page.set(
                "row_bytes",
                rough(bytes as f64 / rows as f64),
                Measured,
                "--bytes over the rows",
            ),
            (None, Some(bytes)) => page.set(
                "row_bytes",
                rough(bytes),
                Assumed,
                "as in the Parquet sample; give --bytes from SHOW TABLES",
            ),
            (None, None) => page.set(
                "row_bytes",
                self.facts.row_bytes(),
                Assumed,
                "give --rows and --bytes from SHOW TABLES",
            ),
        }
        if !declared.name.is_empty() {
            page.set(
                "transient",
                declared.transient,
                Measured,
                "from its definition",
            );
        }
        if let Some(days) = declared.retention_days {
            page.set(
                "time_travel",
                text(&format!("{days} days")),
                Measured,
                "from its definition",
            );
        }
        match self
            .facts
            .clustering
            .as_ref()
            .and_then(|found| found.version.as_ref())
        {
            Some(version) => page.set(
                "service",
                text(&version.to_lowercase()),
                Measured,
                "from its clustering information",
            ),
            None => page.set(
                "service",
                text("optima"),
                Assumed,
                "\"classic\" if SYSTEM$CLUSTERING_INFORMATION says so",
            ),
        }
    }

    fn columns(&mut self) {
        let Facts { profile, known, .. } = self.facts;
        self.page.section("[columns]");
        if !profile.columns.is_empty() {
            self.page.comment(&format!(
                "From {} rows. Arrival was taken from {}.",
                profile.sampled, profile.order
            ));
            self.page.comment(
                "Strings that are not listed are made up, to start and repeat as the real ones do.",
            );
        }
        // Where following arrival could overflow, a column keeps its values and loses their order.
        let mut generators: IndexMap<&String, _> = profile
            .columns
            .keys()
            .map(|name| (name, profile.generator(name, self.past)))
            .collect();
        for name in profile.columns.keys() {
            let chain = std::iter::successors(Some(name), |name| profile.columns[*name].built_on());
            let lines: String = chain
                .map(|name| format!("{} = {}\n", key(name), text(&generators[name].0)))
                .collect();
            let rows = format!(
                "[existing]\nrows = 2\ncovers = '{} s'\n[[load]]\nat = '30 days'\ncovers = '0'\nrows = 1",
                self.past.length()
            );
            if self.fault_with(&(lines + &rows)).is_some() {
                generators[name] = profile.unordered(name);
            }
        }
        for (name, (sql, story)) in generators {
            self.page.set(&key(name), text(&sql), Measured, &story);
        }
        for (name, own) in &known.assumed {
            let (sql, story) = own.generator(self.past.clock);
            self.page.set(&key(name), text(&sql), Assumed, story);
        }
        if !known.assumed.is_empty() {
            self.notes.push("How each column follows arrival decides the answer, and some are assumed. Measure them with --sample, or with --profile-query and --profile".into());
        }
    }

    fn existing(&mut self) {
        let (facts, page) = (self.facts, &mut self.page);
        let (profile, partitions) = (&facts.profile, facts.partitions());
        page.section("[existing]");
        let (rows, basis, why) = match (profile.rows, partitions, profile.rows_seen) {
            (Some(rows), ..) => (rows, Measured, "the table's count"),
            (None, Some((count, _)), _) => (
                (count * PARTITION_BYTES / facts.row_bytes()) as u64,
                Assumed,
                "what its partitions would hold; give --rows",
            ),
            (None, None, 0) => (ASSUMED_ROWS, Assumed, "give --rows from SHOW TABLES"),
            (None, None, seen) => (
                seen,
                Assumed,
                "as many as the sample has; give --rows if the table has more",
            ),
        };
        self.rows = rows as f64;
        page.set("rows", rows, basis, why);
        if let Some((count, source)) = partitions {
            page.set(
                "partitions",
                decimal(count.clamp(1.0, self.rows), 0),
                Measured,
                source,
            );
        }
        let covers = text(&format!("{} days", self.past.length() / DAY_SECONDS));
        match &profile.clock {
            Some(clock) => page.set("covers", covers, Measured, &format!("the span of {clock}")),
            None => page.set(
                "covers",
                covers,
                Assumed,
                "how long its rows took to arrive",
            ),
        }
        let Some(today) = facts.key.as_deref() else {
            return;
        };
        match self.fault_with(&format!("sorted_by = {}", text(today))) {
            Some(cause) => self.note(format!("Today's key ({today}) is left out: {cause}")),
            None => {
                self.key = Some(today);
                self.page
                    .set("sorted_by", text(today), Measured, "today's key");
                let depth = facts
                    .clustering
                    .as_ref()
                    .and_then(|found| found.average_depth);
                let depth = depth
                    .map(|depth| format!("; its real depth is {depth}"))
                    .unwrap_or_default();
                self.page.set(
                    "clustered",
                    true,
                    Assumed,
                    &format!("it starts in perfect order{depth}"),
                );
            }
        }
    }

    fn layouts(&mut self) {
        let build = self.facts.declared.build;
        self.demand.sort_by(|_, a, _, b| b.total_cmp(a));
        let term = |name: &String| match self.facts.kind(name) {
            Kind::Timestamp => format!("to_date({})", reference(name)),
            _ => reference(name),
        };
        // A second time column would add nothing to the first.
        let first_time = self
            .demand
            .keys()
            .find(|name| self.facts.kind(name).is_temporal());
        let wanted = self
            .demand
            .keys()
            .filter(|name| !self.facts.kind(name).is_temporal() || Some(*name) == first_time);
        let rival = wanted.take(2).map(term).collect::<Vec<_>>().join(", ");
        let same =
            |key: &str| crate::expr::sql::fold_name(key).replace(' ', "") == rival.replace(' ', "");
        let is_new = !rival.is_empty() && !self.key.is_some_and(same);
        let layouts = [
            Some(("today", self.key, Measured, "today's key")),
            self.key.map(|_| ("no key", None, Assumed, "")),
            is_new.then_some((
                "most filtered",
                Some(&rival),
                Assumed,
                "a first guess; `advise` searches for the best",
            )),
        ];
        for (name, key, basis, why) in layouts.into_iter().flatten() {
            self.page.section("[[layout]]");
            self.page.name(name);
            key.iter()
                .for_each(|key| self.page.set("cluster_by", text(key), basis, why));
            let order = key
                .map(|key| format!(", order_by = {}", text(key)))
                .unwrap_or_default();
            match (build, key) {
                (Some(Build::Whole), _) => self.page.set(
                    "rebuild",
                    format!("{{ every = \"1 day\"{order} }}"),
                    Assumed,
                    "dbt rebuilds it whole; say how often",
                ),
                (Some(_), Some(key)) => self.page.set(
                    "sort_on_load",
                    text(key),
                    basis,
                    "dbt sorts what it writes by the key",
                ),
                _ => {}
            }
        }
    }
}

impl Facts {
    fn row_bytes(&self) -> f64 {
        let by_partitions = self
            .partitions()
            .zip(self.profile.rows)
            .map(|((count, _), rows)| count * PARTITION_BYTES / rows as f64);
        self.profile
            .row_bytes
            .or(by_partitions.map(f64::ceil))
            .unwrap_or(ASSUMED_ROW_BYTES)
    }

    fn partitions(&self) -> Option<(f64, &'static str)> {
        let counted = self.clustering.as_ref().map(|found| {
            (
                found.total_partition_count,
                "from its clustering information",
            )
        });
        let latest = |own: &Pruning| {
            let row = (0..own.times.len())
                .filter(|&row| own.queries[row] > 0.0)
                .max_by_key(|&row| own.times[row])?;
            Some((
                (own.scanned[row] + own.pruned[row]) / own.queries[row],
                "from the pruning history",
            ))
        };
        counted
            .or_else(|| latest(self.pruning.as_ref()?))
            .filter(|&(count, _)| count >= 1.0)
    }

    fn kind(&self, name: &str) -> Kind {
        self.profile
            .columns
            .get(name)
            .map_or_else(|| self.known.assumed[name].kind, |own| own.kind)
    }
}
