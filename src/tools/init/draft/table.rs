//! The draft's `[table]` and `[existing]`.

use super::Draft;
use crate::expr::sql::{self, Expr};
use crate::input::{Kind, Pruning};
use crate::spec::TableKind;
use crate::tools::init::Facts;
use crate::tools::init::declared::Build;
use crate::tools::init::draft_text::Basis::{self, Assumed, Measured};
use crate::tools::init::draft_text::toml_string;
use crate::tools::init::literals::{decimal, literal, rough};
use crate::tools::init::past::DAY_SECONDS;
use crate::tools::init::spellings::names_in;

const ASSUMED_ROWS: u64 = 100_000_000;
const ASSUMED_ROW_BYTES: f64 = 100.0;
const PARTITION_BYTES: f64 = (16 << 20) as f64;
const DEFINED: &str = "from its definition";

/// A value for the draft, with what its comment says of it.
struct Explained<T> {
    value: T,
    basis: Basis,
    why: &'static str,
}

impl<T> Explained<T> {
    fn new(value: T, basis: Basis, why: &'static str) -> Self {
        Self { value, basis, why }
    }
}

impl Draft<'_> {
    /// Writes the opening comment, the run's start and end, and `[table]`.
    pub(super) fn table(&mut self) {
        let facts = self.facts;
        let name = facts
            .table
            .as_ref()
            .map_or("my_table".into(), ToString::to_string);
        let head = &mut self.head;
        head.comment(&format!(
            "Which layout suits {name}? Each value is measured, from your files, or assumed."
        ));
        head.comment(
            "Correct the assumed ones, and then: clustersim run FILE, or clustersim advise FILE",
        );

        let day = literal(Kind::Date, self.past.start).replace('\'', "");
        if facts.profile.past().is_some() {
            head.set("start", day, Measured, "the day after the latest rows");
        } else {
            head.set("start", day, Assumed, "any day will do");
        }
        head.set(
            "end",
            toml_string("30 days"),
            Assumed,
            "long enough for most tables to settle",
        );

        head.section("[table]");
        head.name(&name);
        if let Some((bytes, rows)) = facts.sources.bytes.zip(facts.profile.rows) {
            let row_bytes = rough(bytes as f64 / rows as f64);
            head.set("row_bytes", row_bytes, Measured, "--bytes over the rows");
        } else if let Some(bytes) = facts.profile.row_bytes {
            let why = "as in the Parquet sample; give --bytes from SHOW TABLES";
            head.set("row_bytes", rough(bytes), Assumed, why);
        } else {
            let why = "give --rows and --bytes from SHOW TABLES";
            head.set("row_bytes", facts.row_bytes(), Assumed, why);
        }

        let service = facts.service();
        head.set(
            "service",
            toml_string(&service.value),
            service.basis,
            service.why,
        );
        self.definition();
    }

    /// Adds to `[table]` what the DDL or the dbt model says.
    fn definition(&mut self) {
        let declared = &self.facts.declared;
        let head = &mut self.head;
        if declared.name.is_some() {
            head.set("transient", declared.transient, Measured, DEFINED);
        }
        if let Some(days) = declared.retention_days {
            head.set(
                "time_travel",
                toml_string(&format!("{days} days")),
                Measured,
                DEFINED,
            );
        }
        if declared.kind != TableKind::Standard {
            head.set(
                "kind",
                toml_string(&format!("{:?}", declared.kind).to_lowercase()),
                Measured,
                DEFINED,
            );
        }
        if declared.has_policies {
            head.set(
                "policies",
                true,
                Measured,
                "it has a policy, or a tag that may carry one",
            );
        }
        if let Some(build) = declared.build {
            let materialized = if build == Build::Table {
                "table"
            } else {
                "incremental"
            };
            head.set(
                "dbt",
                toml_string(materialized),
                Measured,
                "from the model's config",
            );
        }
    }

    /// Writes `[existing]`: the rows that the table starts with, and their order.
    pub(super) fn existing(&mut self) {
        let facts = self.facts;
        let profile = &facts.profile;

        let body = &mut self.body;
        body.section("[existing]");

        let rows = facts.existing_rows();
        self.rows = rows.value as f64;
        body.set("rows", rows.value, rows.basis, rows.why);
        if let Some(partitions) = facts.partitions() {
            let count = decimal(partitions.value.clamp(1.0, self.rows), 0);
            body.set("partitions", count, partitions.basis, partitions.why);
        }

        let covers = toml_string(&format!("{} days", self.past.length() / DAY_SECONDS));
        match &profile.clock {
            Some(clock) => body.set("covers", covers, Measured, &format!("the span of {clock}")),
            None => body.set(
                "covers",
                covers,
                Assumed,
                "how long its rows took to arrive",
            ),
        }

        match &facts.key {
            Some(key) => self.todays_key(key),
            None => self.unproven_keys(),
        }
    }

    /// Starts the table sorted by its key, or notes why that key cannot be simulated.
    fn todays_key(&mut self, written: &str) {
        let facts = self.facts;
        let spellings = &facts.known.spellings;
        let clash = names_in(written).into_iter().find_map(|name| {
            let rival = spellings.rival_of(&name)?;
            Some(format!("{name} differs from {rival} only in case"))
        });
        // What could not be parsed is tried as it is, for the parser's complaint.
        let key = if facts.key_terms.is_empty() {
            written.into()
        } else {
            spellings.respell(written)
        };
        let trial = format!("sorted_by = {}", toml_string(&key));
        if let Some(cause) = clash.or_else(|| self.fault_with(&trial)) {
            return self.note(format!("Today's key ({written}) is left out: {cause}"));
        }

        let (basis, why) = facts.key_basis();
        self.body.set("sorted_by", toml_string(&key), basis, why);
        let depth = facts
            .depth_on_key()
            .map(|depth| format!("; its real depth is {depth}"));
        let why = format!("it starts in perfect order{}", depth.unwrap_or_default());
        self.body.set("clustered", true, Assumed, &why);

        let key_columns = facts.key_terms.iter().flat_map(Expr::columns);
        self.used.extend(key_columns.map(str::to_owned));
        self.key = Some(key);
    }

    /// Says why what looks like a key was not taken for one.
    fn unproven_keys(&mut self) {
        let Facts {
            declared,
            clustering,
            ..
        } = self.facts;
        if let Some(key) = &declared.unapplied_key {
            self.note(format!(
                "The model has cluster_by ({key}), but the DDL has no key. dbt sets one only when it creates the table"
            ));
        }
        let names_columns = clustering
            .as_ref()
            .is_some_and(|found| found.cluster_by_keys.is_some());
        if names_columns && !declared.has_ddl {
            self.note("Clustering information does not prove a key, so the table is drafted with none. If it has one, give --ddl".into());
        }
    }
}

impl Facts {
    /// Whether today's key is proven or assumed, and the comment that says so.
    pub(super) fn key_basis(&self) -> (Basis, &'static str) {
        if self.declared.has_ddl || self.declared.build == Some(Build::Table) {
            (Measured, "today's key")
        } else {
            (
                Assumed,
                "the model's key, if the table was created with it; give --ddl",
            )
        }
    }

    /// How many rows the table starts with, by the best evidence that there is.
    fn existing_rows(&self) -> Explained<u64> {
        if let Some(rows) = self.profile.rows {
            Explained::new(rows, Measured, "the table's count")
        } else if let Some(partitions) = self.partitions() {
            let rows = (partitions.value * PARTITION_BYTES / self.row_bytes()) as u64;
            Explained::new(rows, Assumed, "what its partitions would hold; give --rows")
        } else if self.profile.rows_seen > 0 {
            let why = "as many as the sample has; give --rows if the table has more";
            Explained::new(self.profile.rows_seen, Assumed, why)
        } else {
            Explained::new(ASSUMED_ROWS, Assumed, "give --rows from SHOW TABLES")
        }
    }

    /// Which of Snowflake's clustering services keeps the table in order.
    fn service(&self) -> Explained<String> {
        // A table with no key has no service yet, whatever its clustering information says.
        let has_no_key = self.key.is_none() && self.declared.has_ddl;
        let shown = self.clustering.as_ref().and_then(|found| found.service());
        if let Some((service, why)) = shown.filter(|_| !has_no_key) {
            return Explained::new(service, Measured, why);
        }

        let assumed = |service: &str, why| Explained::new(service.to_owned(), Assumed, why);
        if self.key.is_none() {
            assumed("optima", "a new key is on Optima")
        } else if self.declared.build == Some(Build::Table) {
            assumed(
                "optima",
                "dbt creates the table again, so its key is always new",
            )
        } else {
            assumed(
                "classic",
                "as for a key from before September 2026; give --information",
            )
        }
    }

    /// The table's real depth on today's key. The clustering information may be about other
    /// columns.
    fn depth_on_key(&self) -> Option<f64> {
        let found = self.clustering.as_ref()?;
        let Some(asked) = &found.cluster_by_keys else {
            return found.average_depth;
        };
        let terms = sql::parse_key(asked).ok()?;
        found
            .average_depth
            .filter(|_| terms.iter().map(|(_, term)| term).eq(&self.key_terms))
    }

    /// The bytes of a row where `--bytes` is not given.
    fn row_bytes(&self) -> f64 {
        let sizes = self.partitions().zip(self.profile.rows);
        let by_partitions = sizes.map(|(count, rows)| count.value * PARTITION_BYTES / rows as f64);
        self.profile
            .row_bytes
            .or(by_partitions.map(f64::ceil))
            .unwrap_or(ASSUMED_ROW_BYTES)
    }

    /// How many partitions the table has, if anything says.
    fn partitions(&self) -> Option<Explained<f64>> {
        let counted = if let Some(clustering) = &self.clustering {
            let count = clustering.total_partition_count;
            Explained::new(count, Measured, "from its clustering information")
        } else {
            let count = latest_partition_count(self.pruning.as_ref()?)?;
            Explained::new(count, Measured, "from the pruning history")
        };
        (counted.value >= 1.0).then_some(counted)
    }
}

/// How many partitions the latest queries of a pruning history either scanned or pruned.
fn latest_partition_count(pruning: &Pruning) -> Option<f64> {
    let with_queries = (0..pruning.times.len()).filter(|&row| pruning.queries[row] > 0.0);
    let row = with_queries.max_by_key(|&row| pruning.times[row])?;
    Some((pruning.scanned[row] + pruning.pruned[row]) / pruning.queries[row])
}
