//! Writes a scenario's names as Snowflake must be told them.
//!
//! A scenario's own SQL ignores case and quotes, so a key may say `customerid` of a column that
//! Snowflake knows only as `"customerId"`. Whatever is printed goes through here.

use crate::Plan;
use crate::expr::sql::{self, ColumnName, Expr, QualifiedName, Type, fold_name, respell_columns};
use crate::plan::Key;

/// What the SQL calls a table that the scenario does not name.
const UNNAMED_TABLE: &str = "my_table";

/// The name of the table, or a stand-in if the scenario gives none.
pub fn table_name(plan: &Plan) -> QualifiedName {
    let name = plan.spec.table.get_ref().name.as_ref();
    QualifiedName::read(name.map_or(UNNAMED_TABLE, |name| &name.0))
}

/// The column with the folded name `column`. Its entry under `[columns]` decides, unless that
/// says nothing of its case and a filter or a key does.
pub fn spelled(plan: &Plan, column: &str) -> ColumnName {
    let entry = plan
        .spec
        .columns
        .keys()
        .find(|name| fold_name(name) == column);
    let entry = entry.map_or(column, String::as_str);
    let declared = ColumnName::read(entry);
    if declared.has_case() && declared.to_string() == entry {
        return declared;
    }

    let mut mentioned = None;
    for text in plan.spec.filter_and_key_texts() {
        respell_columns(text, |name| {
            if mentioned.is_none() && name.has_case() && name.folded() == column {
                mentioned = Some(name.clone());
            }
            None
        });
    }
    mentioned.unwrap_or(declared)
}

/// A whole column as a term of a key. Snowflake cannot cluster on a VARIANT path until it is cast.
pub fn whole_term(plan: &Plan, column: &str) -> String {
    let spelled = spelled(plan, column);
    match plan.columns[column].value.ty {
        _ if spelled.path.is_empty() => spelled.to_string(),
        Type::Number(0) => format!("{spelled}::number"),
        Type::Number(scale) => format!("{spelled}::number(38, {scale})"),
        Type::Date => format!("{spelled}::date"),
        Type::Timestamp => format!("{spelled}::timestamp_ntz"),
        Type::Boolean => format!("{spelled}::boolean"),
        Type::Text(_) | Type::Null => format!("{spelled}::string"),
    }
}

/// An expression of the scenario, with each column in its own spelling.
pub fn respelled(plan: &Plan, expression: &str) -> String {
    respell_columns(expression, |name| {
        let column = name.folded();
        plan.columns
            .contains_key(&column)
            .then(|| spelled(plan, &column))
    })
}

/// The terms of a key, each as SQL to print.
pub fn printed_terms(plan: &Plan, key: &Key) -> Vec<String> {
    let terms = sql::parse_key(&key.sql).expect("the key was compiled");
    let printed = |(term, expression): &(String, Expr)| match expression {
        Expr::Column(column) => whole_term(plan, column),
        _ => respelled(plan, term),
    };
    terms.iter().map(printed).collect()
}
