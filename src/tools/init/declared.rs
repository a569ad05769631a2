//! What a table's definition says of it: `GET_DDL` output, a dbt model, or both.

use crate::expr::sql::{Identifier, REAL_SCALE};
use crate::input::{Kind, TableName};
use crate::spec::TableKind;

const FLOAT_TYPES: [&str; 5] = ["float", "float4", "float8", "double", "real"];

/// A table as it is defined. The default stands for no definition.
#[derive(Default)]
pub struct Declared {
    pub name: Option<TableName>,
    /// Whether DDL was given. It spells names as Snowflake does, and proves the key or its absence.
    pub has_ddl: bool,
    pub kind: TableKind,
    pub columns: Vec<DeclaredColumn>,
    /// Whether those are all of its columns.
    pub is_complete: bool,
    pub cluster_by: Option<String>,
    /// A dbt model's `cluster_by` that the DDL shows not to be in force.
    pub unapplied_key: Option<String>,
    pub transient: bool,
    pub retention_days: Option<u32>,
    /// Whether it has a policy, or a tag that could carry one.
    pub has_policies: bool,
    /// Something that it has, and that needs Enterprise Edition.
    pub enterprise_feature: Option<&'static str>,
    /// The views that read it, directly or through each other.
    pub views: Vec<TableName>,
    /// How dbt writes it, if dbt does.
    pub build: Option<Build>,
}

/// A column as it is defined.
pub struct DeclaredColumn {
    pub name: Identifier,
    /// `None` if it has no type, or one that cannot be simulated.
    pub kind: Option<Kind>,
    pub is_float: bool,
    pub is_virtual: bool,
}

/// How dbt writes a table: the model's materialization, or its incremental strategy.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    /// A `table` model. All the others are incremental.
    Table,
    Overwrite,
    Append,
    Merge,
    DeleteInsert,
}

impl Build {
    /// Whether each run writes every row.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Table | Self::Overwrite)
    }
}

impl DeclaredColumn {
    /// A stored column of a type such as `NUMBER(12,2)`, which may be empty.
    pub fn new(name: Identifier, sql_type: &str) -> Self {
        let sql_type = sql_type.to_lowercase();
        let words: Vec<&str> = sql_type
            .split(['(', ',', ')', ' '])
            .filter(|word| !word.is_empty())
            .collect();
        let type_name = words.first().copied().unwrap_or_default();
        let scale = words
            .get(2)
            .and_then(|scale| scale.parse().ok())
            .unwrap_or(0);
        let is_float = FLOAT_TYPES.contains(&type_name);

        let kind = match type_name {
            _ if is_float => Some(Kind::Number(REAL_SCALE)),
            "number" | "decimal" | "numeric" | "dec" => Some(Kind::Number(scale.min(REAL_SCALE))),
            "int" | "integer" | "bigint" | "smallint" | "tinyint" | "byteint" | "long" => {
                Some(Kind::Number(0))
            }
            "varchar" | "char" | "character" | "string" | "text" | "nvarchar" | "nchar" => {
                Some(Kind::Text)
            }
            "boolean" => Some(Kind::Boolean),
            "date" => Some(Kind::Date),
            "datetime" => Some(Kind::Timestamp),
            _ => type_name
                .starts_with("timestamp")
                .then_some(Kind::Timestamp),
        };
        Self {
            name: name.lowered(),
            kind,
            is_float,
            is_virtual: false,
        }
    }
}

impl Declared {
    /// The column that Snowflake takes `name` for, or else the first that differs only in case.
    pub fn column(&self, name: &Identifier) -> Option<&DeclaredColumn> {
        let exact = self
            .columns
            .iter()
            .find(|column| column.name.stored() == name.stored());
        exact.or_else(|| {
            self.columns
                .iter()
                .find(|column| column.name.folded() == name.folded())
        })
    }

    /// Adds dbt's `model` to this DDL. The DDL says what the table is, and the model how it is
    /// written.
    pub fn with_model(mut self, model: Self) -> Self {
        if let Some(in_full) = &model.name {
            self.name = self.name.map(|name| name.completed_by(in_full));
        }
        self.build = model.build;

        // A dynamic table's DDL has no types.
        for column in self
            .columns
            .iter_mut()
            .filter(|column| column.kind.is_none())
        {
            if let Some(typed) = model.column(&column.name) {
                column.kind = typed.kind;
                column.is_float = typed.is_float;
            }
        }

        // Only a run that creates the table again applies the model's key.
        if self.cluster_by.is_none() {
            if model.build == Some(Build::Table) {
                self.cluster_by = model.cluster_by;
            } else {
                self.unapplied_key = model.cluster_by;
            }
        }
        self
    }
}
