//! The draft's `[table]` and `[existing]`.

use super::Draft;
use crate::expr::sql::{self, Expr};
use crate::input::{Kind, Pruning};
use crate::spec::TableKind;
use crate::tools::init::Facts;
use crate::tools::init::columns::{DAY_SECONDS, literal};
use crate::tools::init::curve::{decimal, rough};
use crate::tools::init::declared::Build;
use crate::tools::init::page::Basis::{self, Assumed, Measured};
use crate::tools::init::page::text;
use crate::tools::init::spellings::names_in;

const ASSUMED_ROWS: u64 = 100_000_000;
const ASSUMED_ROW_BYTES: f64 = 100.0;
const PARTITION_BYTES: f64 = (16 << 20) as f64;
const DEFINED: &str = "from its definition";

impl Draft<'_> {
    pub(super) fn table(&mut self) {
        let facts = self.facts;
        let name = facts
            .table
            .as_ref()
            .map_or("my_table".into(), ToString::to_string);
        let page = &mut self.head;
        page.comment(&format!(
            "Which layout suits {name}? Each value is measured, from your files, or assumed."
        ));
        page.comment(
            "Correct the assumed ones, and then: clustersim run FILE, or clustersim advise FILE",
        );

        let day = literal(Kind::Date, self.past.start).replace('\'', "");
        if facts.profile.past().is_some() {
            page.set("start", day, Measured, "the day after the latest rows");
        } else {
            page.set("start", day, Assumed, "any day will do");
        }
        page.set(
            "end",
            text("30 days"),
            Assumed,
            "long enough for most tables to settle",
        );

        page.section("[table]");
        page.name(&name);
        if let Some((bytes, rows)) = facts.sources.bytes.zip(facts.profile.rows) {
            let row_bytes = rough(bytes as f64 / rows as f64);
            page.set("row_bytes", row_bytes, Measured, "--bytes over the rows");
        } else if let Some(bytes) = facts.profile.row_bytes {
            let why = "as in the Parquet sample; give --bytes from SHOW TABLES";
            page.set("row_bytes", rough(bytes), Assumed, why);
        } else {
            let why = "give --rows and --bytes from SHOW TABLES";
            page.set("row_bytes", facts.row_bytes(), Assumed, why);
        }

        let (service, basis, why) = facts.service();
        page.set("service", text(&service), basis, why);
        self.definition();
    }

    fn definition(&mut self) {
        let declared = &self.facts.declared;
        let page = &mut self.head;
        if declared.name.is_some() {
            page.set("transient", declared.transient, Measured, DEFINED);
        }
        if let Some(days) = declared.retention_days {
            page.set(
                "time_travel",
                text(&format!("{days} days")),
                Measured,
                DEFINED,
            );
        }
        if declared.kind != TableKind::Standard {
            page.set(
                "kind",
                text(&format!("{:?}", declared.kind).to_lowercase()),
                Measured,
                DEFINED,
            );
        }
        if declared.has_policies {
            page.set(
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
            page.set(
                "dbt",
                text(materialized),
                Measured,
                "from the model's config",
            );
        }
    }

    pub(super) fn existing(&mut self) {
        let facts = self.facts;
        let profile = &facts.profile;
        let partitions = facts.partitions();
        let page = &mut self.page;
        page.section("[existing]");

        let (rows, basis, why) = match (profile.rows, partitions, profile.rows_seen) {
            (Some(rows), ..) => (rows, Measured, "the table's count"),
            (None, Some((count, _)), _) => {
                let rows = (count * PARTITION_BYTES / facts.row_bytes()) as u64;
                (rows, Assumed, "what its partitions would hold; give --rows")
            }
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

        match &facts.key {
            Some(key) => self.todays_key(key),
            None => self.unproven_keys(),
        }
    }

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
        if let Some(cause) =
            clash.or_else(|| self.fault_with(&format!("sorted_by = {}", text(&key))))
        {
            return self.note(format!("Today's key ({written}) is left out: {cause}"));
        }

        let (basis, why) = facts.key_basis();
        self.page.set("sorted_by", text(&key), basis, why);
        let depth = facts
            .depth_on_key()
            .map(|depth| format!("; its real depth is {depth}"));
        let why = format!("it starts in perfect order{}", depth.unwrap_or_default());
        self.page.set("clustered", true, Assumed, &why);

        self.used.extend(
            facts
                .key_terms
                .iter()
                .flat_map(Expr::columns)
                .map(str::to_owned),
        );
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

    fn service(&self) -> (String, Basis, &'static str) {
        // A table with no key has no service yet, whatever its clustering information says.
        let has_no_key = self.key.is_none() && self.declared.has_ddl;
        let shown = self.clustering.as_ref().and_then(|found| found.service());
        if let Some((service, why)) = shown.filter(|_| !has_no_key) {
            return (service, Measured, why);
        }

        if self.key.is_none() {
            ("optima".into(), Assumed, "a new key is on Optima")
        } else if self.declared.build == Some(Build::Table) {
            (
                "optima".into(),
                Assumed,
                "dbt creates the table again, so its key is always new",
            )
        } else {
            (
                "classic".into(),
                Assumed,
                "as for a key from before September 2026; give --information",
            )
        }
    }

    /// The clustering information may be about other columns than the key's.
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

    fn row_bytes(&self) -> f64 {
        let sizes = self.partitions().zip(self.profile.rows);
        let by_partitions = sizes.map(|((count, _), rows)| count * PARTITION_BYTES / rows as f64);
        self.profile
            .row_bytes
            .or(by_partitions.map(f64::ceil))
            .unwrap_or(ASSUMED_ROW_BYTES)
    }

    /// How many there are, and what says so.
    fn partitions(&self) -> Option<(f64, &'static str)> {
        let latest = |pruning: &Pruning| {
            let asked = (0..pruning.times.len()).filter(|&row| pruning.queries[row] > 0.0);
            let row = asked.max_by_key(|&row| pruning.times[row])?;
            let count = (pruning.scanned[row] + pruning.pruned[row]) / pruning.queries[row];
            Some((count, "from the pruning history"))
        };
        let counted = self
            .clustering
            .as_ref()
            .map(|found| found.total_partition_count);
        let counted = counted.map(|count| (count, "from its clustering information"));
        counted
            .or_else(|| latest(self.pruning.as_ref()?))
            .filter(|&(count, _)| count >= 1.0)
    }
}
