//! Writes the read-only query that profiles a table on Snowflake, by filling in `profile.sql`.

use super::declared::Declared;
use super::profile::{
    LEAST_REPEATS, MOST_FREQUENT, RAREST, SAMPLE_ROWS, START_LENGTH, fractions, load_time,
};
use super::spellings::{Spellings, whole_column};
use crate::expr::sql::{Datum, fold_name};
use crate::input::{Kind, TableName};
use crate::{Error, Result};

/// The query, with a `{name}` for each blank.
const TEMPLATE: &str = include_str!("profile.sql");

/// A column that the query profiles.
struct ProfiledColumn {
    /// Its name as SQL.
    name: String,
    /// What the query calls it, which keeps the table's names apart from the query's own.
    alias: String,
    kind: Kind,
}

/// Writes the query. `arrival` is the column that the user says rises as rows arrive.
pub fn write(table: &TableName, declared: &Declared, arrival: Option<&str>) -> Result<String> {
    let columns = profiled_columns(declared);
    let arrival = find_arrival(&columns, arrival).ok_or_else(|| ask_for_arrival(&columns))?;

    let each_column = |separator: &str, write: &dyn Fn(&ProfiledColumn) -> String| {
        let parts: Vec<String> = columns.iter().map(write).collect();
        parts.join(separator)
    };
    let fill = |blank: &str| match blank {
        "selected" => each_column(", ", &|column| {
            format!("{} as {}", column.name, column.alias)
        }),
        "columns" => each_column(", ", &|column| column.alias.clone()),
        "table" => table.to_string(),
        "table_name" => quoted(&table.to_string()),
        "arrival" => arrival.alias.clone(),
        "arrival_name" => quoted(&fold_name(&arrival.name)),
        "cells" => {
            let selects = each_column("\n    union all ", &|column| column.select_cells(arrival));
            format!("    {selects}")
        }
        "fractions" => {
            let rows: Vec<String> = fractions()
                .iter()
                .map(|share| format!("({share})"))
                .collect();
            rows.join(", ")
        }
        "rows" => SAMPLE_ROWS.to_string(),
        "start_length" => START_LENGTH.to_string(),
        "most_frequent" => MOST_FREQUENT.to_string(),
        "least_repeats" => LEAST_REPEATS.to_string(),
        "rarest" => RAREST.to_string(),
        other => unreachable!("the query has no blank for {other}"),
    };

    // Between the braces, plain text and the names of blanks take turns.
    let mut query = String::new();
    for (index, part) in TEMPLATE.split(['{', '}']).enumerate() {
        if index % 2 == 0 {
            query += part;
        } else {
            query += &fill(part);
        }
    }
    Ok(query)
}

/// The declared columns that a scenario can hold: those of a known kind, and of several that differ
/// only in case, one.
fn profiled_columns(declared: &Declared) -> Vec<ProfiledColumn> {
    let spellings = Spellings::new(declared);
    let mut columns: Vec<ProfiledColumn> = Vec::new();
    for column in &declared.columns {
        let has_rival = spellings.rival_of(&whole_column(&column.name)).is_some();
        let Some(kind) = column.kind.filter(|_| !has_rival) else {
            continue;
        };

        // A name that is declared twice keeps its first alias.
        let name = column.name.to_string();
        let earlier = columns.iter().position(|other| other.name == name);
        let alias = format!("c{}", earlier.unwrap_or(columns.len()));
        columns.push(ProfiledColumn { name, alias, kind });
    }
    columns
}

/// The column that gives the order of arrival: the `wanted` one, or else one that is named like a
/// time of loading, or else the table's only time column.
fn find_arrival<'a>(
    columns: &'a [ProfiledColumn],
    wanted: Option<&str>,
) -> Option<&'a ProfiledColumn> {
    if let Some(wanted) = wanted {
        return columns
            .iter()
            .find(|column| fold_name(&column.name) == fold_name(wanted));
    }

    let times: Vec<&ProfiledColumn> = columns
        .iter()
        .filter(|column| column.kind.is_temporal())
        .collect();
    if let [only] = times[..] {
        return Some(only);
    }
    let name = load_time(times.iter().map(|column| column.name.as_str()))?;
    times.into_iter().find(|column| column.name == name)
}

/// The error for a table whose order of arrival is unknown. It lists the columns that could give
/// it.
fn ask_for_arrival(columns: &[ProfiledColumn]) -> Error {
    let candidates: Vec<&str> = columns
        .iter()
        .filter(|column| column.kind.is_temporal() || column.kind == Kind::Number(0))
        .map(|column| column.name.as_str())
        .collect();
    if candidates.is_empty() {
        let cause = "the profiling query needs the columns' types, and one that rises as rows \
                     arrive; give --ddl";
        return Error::Refused(cause.into());
    }

    let names = candidates.join(", ");
    Error::Refused(format!(
        "say which column rises as rows arrive, with --arrival: one of {names}"
    ))
}

impl ProfiledColumn {
    /// The SELECT that gives each of its cells in a form that all columns share: an amount or a
    /// label, and for a time, how far it is after the `arrival` column.
    fn select_cells(&self, arrival: &Self) -> String {
        let cell = &self.alias;
        let since = |unit: &str, from: &str| {
            format!("datediff('{unit}', cast({from} as timestamp), cast({cell} as timestamp))")
        };

        let amount = match self.kind {
            Kind::Text => "null".to_owned(),
            Kind::Boolean => format!("case when {cell} then 1 when not {cell} then 0 end"),
            Kind::Number(_) => cell.clone(),
            Kind::Date | Kind::Timestamp => since("millisecond", "'1970-01-01'") + " / 1000.0",
        };
        let label = if self.kind == Kind::Text {
            cell
        } else {
            "null"
        };
        let has_leader = arrival.kind.is_temporal() && self.name != arrival.name;
        let lag = match self.kind {
            Kind::Date if has_leader => since("day", &arrival.alias),
            Kind::Timestamp if has_leader => since("second", &arrival.alias),
            _ => "null".to_owned(),
        };

        format!(
            "select {} as column_name, '{}' as kind, place, cast({amount} as double) as amount, \
             cast({label} as varchar) as label, cast({lag} as double) as behind from arrived",
            quoted(&self.name),
            self.kind.name(),
        )
    }
}

/// Writes text as a SQL string.
fn quoted(text: &str) -> String {
    Datum::Text(text.to_owned()).to_sql()
}
