//! Drafts a scenario from the user's own files.

mod changes;
mod columns;
mod curve;
mod declared;
mod draft;
mod examples;
mod known;
mod page;
mod profile;
mod sampled;
mod workload;

use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::changes::Changes;
pub(crate) use self::curve::rough;
use self::declared::{Declared, read_cell};
pub use self::examples::EXAMPLES;
use self::known::Known;
use self::profile::Profile;
use self::workload::Workload;
use crate::expr::sql::{self, Expr};
use crate::input::{Kind, Pruning, TableName, fault};
use crate::{Error, Result};

/// The JSON Schema of scenario files.
pub const SCHEMA: &str = include_str!("../../../docs/scenario.schema.json");

/// Any mix of the files that describe a table. They are only read.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Sources {
    /// The output of GET_DDL, for the table or for its whole schema
    #[arg(long, value_name = "FILE")]
    pub ddl: Option<PathBuf>,
    /// A dbt manifest.json
    #[arg(long, value_name = "FILE")]
    pub dbt: Option<PathBuf>,
    /// The dbt model [default: the table's name]
    #[arg(long, value_name = "NAME", requires = "dbt")]
    pub model: Option<String>,
    /// The table, where a file covers several: orders, or shop.sales.orders
    #[arg(long, value_name = "NAME")]
    pub table: Option<String>,
    /// TABLE_DML_HISTORY, as CSV
    #[arg(long, value_name = "FILE")]
    pub dml: Option<PathBuf>,
    /// QUERY_HISTORY, as CSV
    #[arg(long, value_name = "FILE")]
    pub queries: Option<PathBuf>,
    /// TABLE_QUERY_PRUNING_HISTORY, as CSV
    #[arg(long, value_name = "FILE")]
    pub pruning: Option<PathBuf>,
    /// The output of SYSTEM$CLUSTERING_INFORMATION
    #[arg(long, value_name = "FILE")]
    pub information: Option<PathBuf>,
    /// Some of the table's rows: a CSV file, a Parquet file or a folder of them
    #[arg(long, value_name = "PATH")]
    pub sample: Option<PathBuf>,
    /// The result of the query that --profile-query prints, as CSV
    #[arg(long, value_name = "FILE", conflicts_with = "sample")]
    pub profile: Option<PathBuf>,
    /// The column that rises as rows arrive [default: one named like loaded_at, or the sample's order]
    #[arg(long, value_name = "COLUMN", conflicts_with = "profile")]
    pub arrival: Option<String>,
    /// The table's rows, from SHOW TABLES
    #[arg(long, value_name = "COUNT", value_parser = crate::spec::parse_count)]
    pub rows: Option<u64>,
    /// The table's bytes, from SHOW TABLES
    #[arg(long, value_name = "SIZE", value_parser = crate::spec::parse_size)]
    pub bytes: Option<u64>,
}

/// A scenario that runs as it is.
#[derive(Clone, Debug)]
pub struct Drafted {
    /// Of its table.
    pub name: String,
    /// Commented TOML.
    pub text: String,
    /// How many of its values were measured, and how many assumed.
    pub counts: Option<[usize; 2]>,
    /// What was left out, or matters most among the assumptions.
    pub notes: Vec<String>,
}

/// The part of `SYSTEM$CLUSTERING_INFORMATION` that a scenario can use.
#[derive(Deserialize)]
struct Clustering {
    cluster_by_keys: Option<String>,
    total_partition_count: f64,
    average_depth: Option<f64>,
    version: Option<String>,
}

struct Facts {
    sources: Sources,
    name: String,
    declared: Declared,
    key: Option<String>,
    key_terms: Vec<Expr>,
    clustering: Option<Clustering>,
    profile: Profile,
    known: Known,
    changes: Option<Changes>,
    pruning: Option<Pruning>,
    workload: Option<Workload>,
}

fn read<T>(path: &Option<PathBuf>, read: impl FnOnce(&Path) -> Result<T>) -> Result<Option<T>> {
    path.as_deref().map(read).transpose()
}

impl Sources {
    /// With no files at all, it is a short starter.
    pub fn draft(&self) -> Result<Drafted> {
        if *self == Self::default() {
            let text = include_str!("starter.toml").into();
            return Ok(Drafted {
                name: "scenario".into(),
                text,
                counts: None,
                notes: Vec::new(),
            });
        }
        let facts = self.gather()?;
        let (page, mut notes) = draft::Draft::write(&facts)?;
        let mut seen = std::collections::HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let name = TableName::new([facts.name.as_str()]).last().to_owned();
        Ok(Drafted {
            name,
            text: page.text,
            counts: Some([page.measured, page.assumed]),
            notes,
        })
    }

    /// A read-only Snowflake query of aggregates, whose result is a `profile`.
    pub fn profile_query(&self) -> Result<String> {
        let mut declared = self.declared()?;
        // GET_DDL leaves out the schema unless it is asked for it.
        let given = self
            .table
            .iter()
            .flat_map(|name| name.split('.'))
            .map(|part| declared::identifier(part.trim().trim_matches('"')));
        let given: Vec<String> = given.collect();
        declared.name.splice(
            ..0,
            given[..given.len().saturating_sub(declared.name.len())].to_vec(),
        );
        profile::query(&declared, self.arrival.as_deref())
    }

    fn named(&self) -> Option<TableName> {
        self.table.as_deref().map(|name| TableName::new([name]))
    }

    fn declared(&self) -> Result<Declared> {
        let named = self.named();
        let model = self
            .model
            .as_deref()
            .or(named.as_ref().map(TableName::last));
        let dbt = read(&self.dbt, |path| Declared::from_dbt(path, model))?;
        let wanted = named.clone().or(dbt.as_ref().map(Declared::table));
        Ok(
            match (
                read(&self.ddl, |path| Declared::from_ddl(path, wanted.as_ref()))?,
                dbt,
            ) {
                (Some(ddl), Some(dbt)) => Declared {
                    build: dbt.build,
                    cluster_by: ddl.cluster_by.or(dbt.cluster_by),
                    ..ddl
                },
                (ddl, dbt) => ddl.or(dbt).unwrap_or_default(),
            },
        )
    }

    fn gather(&self) -> Result<Facts> {
        let declared = self.declared()?;
        let clustering = read(&self.information, |path| {
            serde_json::from_str::<Clustering>(&read_cell(path, "{")?)
                .map_err(|cause| fault(path, format!("it is not clustering information: {cause}")))
        })?;
        let sample = read(&self.sample, |path| {
            Profile::of_sample(path, &declared, self.arrival.as_deref())
        })?;
        let mut profile = sample
            .or(read(&self.profile, Profile::read)?)
            .unwrap_or_default();
        profile.rows = self.rows.or(profile.rows);
        if self.bytes.is_some() && profile.rows.is_none() {
            return Err(Error::Refused(
                "--bytes needs --rows; SHOW TABLES gives both".into(),
            ));
        }
        let defined = (!declared.name.is_empty()).then(|| declared.table());
        let table = self.named().or(defined).or(profile.table.clone());
        let changes = read(&self.dml, |path| Changes::read(path, table.as_ref()))?;
        let table = table.or(changes.as_ref().and_then(|own| own.table.clone()));
        let pruning = read(&self.pruning, |path| Pruning::read(path, table.as_ref()))?;
        let by_sample = self
            .sample
            .as_ref()
            .and_then(|path| path.file_stem())
            .map(|stem| TableName::new([&*stem.to_string_lossy().replace('.', "_")]));
        let table = table
            .or(pruning.as_ref().and_then(|own| own.table.clone()))
            .or(by_sample);

        let mut known = Known::new(&declared, &profile);
        let workload = read(&self.queries, |path| {
            let table = table
                .as_ref()
                .ok_or_else(|| fault(path, "say which table's queries to take, with --table"))?;
            Workload::read(path, table, &known)
        })?;
        let key = declared.cluster_by.clone().or(clustering
            .as_ref()
            .and_then(|found| found.cluster_by_keys.clone()));
        let (spellings, key_terms): (Vec<String>, Vec<Expr>) = key
            .iter()
            .flat_map(|key| sql::parse_key(key).unwrap_or_default())
            .unzip();
        // Snowflake prints LINEAR around a key, but bills for a key that is written with it.
        let key = key.map(|key| {
            if spellings.is_empty() {
                key
            } else {
                spellings.join(", ")
            }
        });
        // Changes to recent rows, and a query to start from, need a time column.
        let first_time = declared
            .columns
            .iter()
            .find(|(_, kind)| kind.is_some_and(Kind::is_temporal));
        let first_time = first_time.map(|(name, _)| Expr::Column(sql::fold_name(name)));
        let needed: Vec<Expr> = key_terms.iter().cloned().chain(first_time).collect();
        known.assume(
            &profile,
            &needed,
            workload
                .as_ref()
                .map(|workload| (workload, draft::MOST_QUERIES)),
        );
        let name = table.map_or("table".into(), |table| table.to_string());
        Ok(Facts {
            sources: self.clone(),
            name,
            declared,
            key,
            key_terms,
            clustering,
            profile,
            known,
            changes,
            pruning,
            workload,
        })
    }
}

#[cfg(test)]
mod tests;
