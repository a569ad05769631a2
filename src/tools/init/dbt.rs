//! Reads one model of a dbt `manifest.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::declared::{Build, Declared, DeclaredColumn};
use crate::Result;
use crate::base::error::did_you_mean;
use crate::expr::sql::{ColumnName, Identifier};
use crate::input::{TableName, fault, read_text};
use crate::spec::TableKind;

/// The most models that an error lists.
const MOST_LISTED: usize = 12;

#[derive(Deserialize)]
struct Manifest {
    nodes: BTreeMap<String, Node>,
}

/// A node of the manifest, such as a model, a snapshot or a test.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    resource_type: String,
    name: String,
    alias: Option<String>,
    database: Option<String>,
    schema: Option<String>,
    /// The whole name as SQL, quoted as the project asks.
    relation_name: Option<String>,
    config: Config,
    columns: indexmap::IndexMap<String, Column>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    materialized: Option<String>,
    incremental_strategy: Option<String>,
    table_format: Option<String>,
    unique_key: Value,
    cluster_by: Value,
    transient: Option<bool>,
}

#[derive(Deserialize)]
struct Column {
    data_type: Option<String>,
    quote: Option<bool>,
}

/// Reads the definition of the table that this `model` builds, or that the only model does.
pub fn read(path: &Path, model: Option<&str>) -> Result<Declared> {
    let manifest: Manifest = serde_json::from_str(&read_text(path)?)
        .map_err(|cause| fault(path, format!("it is not a dbt manifest.json: {cause}")))?;
    let node = manifest.choose(model).map_err(|cause| fault(path, cause))?;
    let config = &node.config;
    if let Some(kind @ ("view" | "ephemeral")) = config.materialized.as_deref() {
        let cause = format!(
            "`{}` is materialized as {kind}, so it stores no rows",
            node.name
        );
        return Err(fault(path, cause));
    }

    let kind = config.kind();
    Ok(Declared {
        name: Some(node.table()),
        kind,
        columns: node
            .columns
            .iter()
            .map(|(name, column)| column.declared(name))
            .collect(),
        cluster_by: config.key(),
        transient: config.transient.unwrap_or(kind == TableKind::Standard),
        // Snowflake writes a dynamic table; dbt only defines it.
        build: (kind != TableKind::Dynamic).then(|| config.build()),
        ..Declared::default()
    })
}

impl Manifest {
    /// The one model or snapshot with the `wanted` id, name or alias, or else why there is not one.
    fn choose(&self, wanted: Option<&str>) -> Result<&Node, String> {
        let is_model = |node: &Node| ["model", "snapshot"].contains(&node.resource_type.as_str());
        let models = || self.nodes.iter().filter(|(_, node)| is_model(node));
        let is_wanted = |(id, node): &(&String, &Node)| {
            let names = [
                id.as_str(),
                &node.name,
                node.alias.as_deref().unwrap_or_default(),
            ];
            wanted.is_none_or(|wanted| names.iter().any(|name| name.eq_ignore_ascii_case(wanted)))
        };

        match &models().filter(is_wanted).collect::<Vec<_>>()[..] {
            [(_, only)] => Ok(only),
            [] => {
                let wanted = wanted.unwrap_or_default();
                let help = did_you_mean(wanted, models().map(|(_, node)| node.name.as_str()));
                let help = help.map(|help| format!("; {help}")).unwrap_or_default();
                Err(format!("it has no model named `{wanted}`{help}"))
            }
            many => {
                let ids: Vec<_> = many
                    .iter()
                    .take(MOST_LISTED)
                    .map(|(id, _)| id.as_str())
                    .collect();
                let ids = ids.join(", ");
                Err(format!(
                    "it has {} such models; choose one with --model, as {ids}",
                    many.len()
                ))
            }
        }
    }
}

impl Node {
    /// The name of the table that it builds.
    fn table(&self) -> TableName {
        if let Some(sql) = &self.relation_name {
            return TableName::new([sql.as_str()]);
        }
        let table = self.alias.as_ref().unwrap_or(&self.name);
        let parts = self.database.iter().chain(&self.schema).chain([table]);
        TableName::new(parts.map(String::as_str))
    }
}

impl Config {
    fn kind(&self) -> TableKind {
        if self.materialized.as_deref() == Some("dynamic_table") {
            TableKind::Dynamic
        } else if self
            .table_format
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case("iceberg"))
        {
            TableKind::Iceberg
        } else {
            TableKind::Standard
        }
    }

    /// How dbt writes the table. With no unique key, a merge or a delete+insert only appends.
    fn build(&self) -> Build {
        match self.incremental_strategy.as_deref() {
            _ if self.materialized.as_deref() == Some("table") => Build::Table,
            Some("insert_overwrite") => Build::Overwrite,
            Some("microbatch") => Build::DeleteInsert,
            Some("append") => Build::Append,
            _ if self.unique_key.is_null() => Build::Append,
            Some("delete+insert") => Build::DeleteInsert,
            _ => Build::Merge,
        }
    }

    /// Its `cluster_by`, which is a string or a list of them, as SQL.
    fn key(&self) -> Option<String> {
        let key = match &self.cluster_by {
            Value::Array(terms) => terms
                .iter()
                .flat_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(", "),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        Some(key).filter(|key| !key.trim().is_empty())
    }
}

impl Column {
    fn declared(&self, name: &str) -> DeclaredColumn {
        let name = if self.quote == Some(true) {
            Identifier::exact(name)
        } else {
            ColumnName::read(name).column
        };
        DeclaredColumn::new(name, self.data_type.as_deref().unwrap_or_default())
    }
}
