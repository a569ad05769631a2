//! Drafts a scenario from the user's own files.
//!
//! [`Sources`] names the files. A module reads each, and what they say is gathered in `Facts`. From
//! those, `draft` writes the scenario, and marks each of its values as measured or assumed.

mod changes;
mod clustering;
mod curve;
mod dbt;
mod ddl;
mod declared;
mod draft;
mod draft_text;
mod examples;
mod generators;
mod known;
mod literals;
mod past;
mod profile;
mod profile_file;
mod profile_query;
mod sample_file;
mod sampled;
mod spellings;
mod stand_ins;
mod tokens;
mod workload;
mod worksheet;

use std::path::{Path, PathBuf};

use self::changes::Changes;
use self::clustering::Clustering;
use self::declared::Declared;
pub use self::examples::EXAMPLES;
use self::known::KnownColumns;
pub(crate) use self::literals::rough;
use self::profile::Profile;
use self::spellings::whole_column;
use self::workload::Workload;
use crate::expr::sql::{self, Expr, Identifier};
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
    /// Keep the real strings of the sample, the profile and the queries, in place of stand-ins
    #[arg(long)]
    pub keep_strings: bool,
}

/// A scenario that runs as it is.
#[derive(Clone, Debug)]
pub struct Drafted {
    /// The name of its table.
    pub name: String,
    /// The scenario, as commented TOML.
    pub text: String,
    /// How many of its values were measured, and how many assumed.
    pub counts: Option<ValueCounts>,
    /// What was left out, or matters most among the assumptions.
    pub notes: Vec<String>,
}

/// Where the values of a draft came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueCounts {
    /// How many were measured from the user's files.
    pub measured: usize,
    /// How many were assumed, as the files do not tell.
    pub assumed: usize,
}

/// Everything that the user's files say of the table.
struct Facts {
    sources: Sources,
    table: Option<TableName>,
    declared: Declared,
    /// Today's key, as SQL.
    key: Option<String>,
    /// The terms of that key, or none if it could not be parsed.
    key_terms: Vec<Expr>,
    clustering: Option<Clustering>,
    profile: Profile,
    known: KnownColumns,
    changes: Option<Changes>,
    pruning: Option<Pruning>,
    workload: Option<Workload>,
}

/// Reads a file, if the user gave one.
fn read_given<T>(
    path: &Option<PathBuf>,
    read: impl FnOnce(&Path) -> Result<T>,
) -> Result<Option<T>> {
    path.as_deref().map(read).transpose()
}

/// The first name that there is, with the schema and the database that any of them gives.
fn fullest(names: &[Option<&TableName>]) -> Option<TableName> {
    let mut names = names.iter().flatten().copied();
    let first = names.next()?.clone();
    Some(names.fold(first, TableName::completed_by))
}

/// Today's key as SQL, and its terms. One that cannot be parsed stays as it is written, with no
/// terms.
fn todays_key(declared: &Declared) -> (Option<String>, Vec<Expr>) {
    let written = declared.cluster_by.as_deref();
    let parsed = written.and_then(|key| sql::parse_key(key).ok());
    let (spelled, terms): (Vec<String>, Vec<Expr>) = parsed.into_iter().flatten().unzip();
    if terms.is_empty() {
        return (declared.cluster_by.clone(), terms);
    }
    // Snowflake prints LINEAR around a key, but bills for a key that is written with it.
    (Some(spelled.join(", ")), terms)
}

/// The first stored column that is declared as a date or a timestamp.
fn first_time_column(declared: &Declared) -> Option<Expr> {
    let mut stored = declared.columns.iter().filter(|column| !column.is_virtual);
    let first = stored.find(|column| column.kind.is_some_and(Kind::is_temporal))?;
    Some(Expr::Column(first.name.folded()))
}

impl Sources {
    /// Drafts a scenario from these files. With no files at all, it is a short starter.
    pub fn draft(&self) -> Result<Drafted> {
        let no_files = Self {
            keep_strings: self.keep_strings,
            ..Self::default()
        };
        if *self == no_files {
            let text = include_str!("starter.toml").into();
            return Ok(Drafted {
                name: "scenario".into(),
                text,
                counts: None,
                notes: Vec::new(),
            });
        }

        let facts = self.gather()?;
        let draft::Finished { scenario, notes } = draft::Draft::write(&facts)?;

        let name = facts.table.as_ref().and_then(|table| table.parts().last());
        let name = name.map_or("table".into(), Identifier::folded);
        Ok(Drafted {
            name,
            text: scenario.text,
            counts: Some(ValueCounts {
                measured: scenario.measured,
                assumed: scenario.assumed,
            }),
            notes,
        })
    }

    /// A read-only Snowflake query of aggregates, whose result is a `profile`.
    pub fn profile_query(&self) -> Result<String> {
        let declared = self.declared()?;
        // GET_DDL leaves out the schema unless it is asked for it.
        let table = fullest(&[declared.name.as_ref(), self.named().as_ref()]).unwrap_or_default();
        profile_query::write(&table, &declared, self.arrival.as_deref())
    }

    /// The table that `--table` names.
    fn named(&self) -> Option<TableName> {
        let named = self.table.as_deref().map(|name| TableName::new([name]));
        named.filter(|name| !name.parts().is_empty())
    }

    /// Reads the table's definition from the DDL, the dbt model, or both.
    fn declared(&self) -> Result<Declared> {
        let named = self.named();
        let table_name = named
            .as_ref()
            .and_then(|name| name.parts().last())
            .map(Identifier::folded);
        let model_name = self.model.clone().or(table_name);
        let model = read_given(&self.dbt, |path| dbt::read(path, model_name.as_deref()))?;

        let wanted = named
            .as_ref()
            .or(model.as_ref().and_then(|model| model.name.as_ref()));
        let mut declared = match (
            read_given(&self.ddl, |path| ddl::read(path, wanted))?,
            model,
        ) {
            (Some(ddl), Some(model)) => ddl.with_model(model),
            (ddl, model) => ddl.or(model).unwrap_or_default(),
        };

        // A manifest may have been compiled for another schema, so --table comes before it.
        if let (Some(name), Some(named)) = (&mut declared.name, named)
            && !name.resembles(&named)
        {
            let last = TableName::of(name.parts().last().cloned());
            *name = if last.resembles(&named) {
                last.completed_by(&named)
            } else {
                named
            };
        }
        Ok(declared)
    }

    /// Profiles the sample or reads the saved profile. With neither, the profile has no columns.
    fn measure(&self, declared: &Declared) -> Result<Profile> {
        let arrival = self.arrival.as_deref();
        let sample = read_given(&self.sample, |path| {
            Profile::of_sample(path, declared, arrival)
        })?;
        let mut profile = sample
            .or(read_given(&self.profile, Profile::read)?)
            .unwrap_or_default();

        profile.rows = self.rows.or(profile.rows);
        if self.bytes.is_some() && profile.rows.is_none() {
            return Err(Error::Refused(
                "--bytes needs --rows; SHOW TABLES gives both".into(),
            ));
        }
        Ok(profile)
    }

    /// Reads all the files.
    fn gather(&self) -> Result<Facts> {
        let declared = self.declared()?;
        let clustering = read_given(&self.information, Clustering::read)?;
        let profile = self.measure(&declared)?;

        // Each file may add a schema or a database to the name, which narrows the search of the
        // next.
        let named = self.named();
        let table = fullest(&[
            declared.name.as_ref(),
            named.as_ref(),
            profile.table.as_ref(),
        ]);
        let changes = read_given(&self.dml, |path| Changes::read(path, table.as_ref()))?;
        let table = fullest(&[
            table.as_ref(),
            changes.as_ref().and_then(|dml| dml.table.as_ref()),
        ]);
        let pruning = read_given(&self.pruning, |path| Pruning::read(path, table.as_ref()))?;
        let in_pruning = pruning.as_ref().and_then(|pruning| pruning.table.as_ref());
        let table = fullest(&[table.as_ref(), in_pruning]).or_else(|| self.table_by_file_name());

        let mut known = KnownColumns::new(&declared, &profile);
        let workload = read_given(&self.queries, |path| {
            let unnamed = || fault(path, "say which table's queries to take, with --table");
            Workload::read(
                path,
                table.as_ref().ok_or_else(unnamed)?,
                &declared,
                &mut known,
            )
        })?;
        let table = workload
            .as_ref()
            .map(|workload| workload.table.clone())
            .or(table);

        // The queries have claimed their spellings, so the profile and the dbt model come next.
        for name in &profile.spellings {
            known.spellings.claim(name);
        }
        for column in &declared.columns {
            known.spellings.claim(&whole_column(&column.name));
        }

        let (key, key_terms) = todays_key(&declared);
        // Changes to recent rows, and a query to start from, need a time column.
        let mut needed = key_terms.clone();
        needed.extend(first_time_column(&declared));
        let shapes = workload.as_ref().map_or(&[][..], Workload::kept_shapes);
        known.assume(&profile, &needed, shapes);

        Ok(Facts {
            sources: self.clone(),
            table,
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

    /// Names the table for its sample's file, for when nothing else names it.
    fn table_by_file_name(&self) -> Option<TableName> {
        let stem = self
            .sample
            .as_ref()?
            .file_stem()?
            .to_string_lossy()
            .replace('.', "_");
        Some(TableName::of([Identifier::loose(&stem)]))
    }
}

#[cfg(test)]
mod tests;
