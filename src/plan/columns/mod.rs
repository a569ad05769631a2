//! Gathers the definitions of the table's columns, and compiles them.
//!
//! A column's values can come from three places: its expression under `[columns]`, an expression
//! that overrides it for the rows of one feed (a `[[load]]`), and the Parquet files that are
//! replayed. Columns are known by their folded names, which are the same however the scenario
//! spells them.

mod order;
mod replayed;
mod values;

use indexmap::IndexMap;

use super::Loads;
use super::replay::Replay;
use crate::expr::sql::{self, Expr, SqlError, Value, fold_name};
use crate::input;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;

const MAX_COLUMNS: usize = 1024;
const EVENT_TIME: &str = "event_time";
/// The two names of the time that a row's load gives it. SQL can use them without a definition.
const ARRIVAL_NAMES: [&str; 2] = [EVENT_TIME, sql::ARRIVAL];

fn is_arrival_time(name: &str) -> bool {
    ARRIVAL_NAMES.contains(&name)
}

/// A compiled column of the table.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name as the scenario spells it, without quotes.
    pub name: String,
    /// The nodes that compute it for a row.
    pub value: Value,
    /// Whether some update sets it.
    pub is_updated: bool,
}

/// The definition of every column, by folded name and in the order of the scenario file.
pub struct Definitions {
    columns: IndexMap<String, Definition>,
}

/// Everywhere that the values of one column come from.
struct Definition {
    /// The column's name as the scenario spells it.
    spelling: String,
    /// The field that an error about the column as a whole points at.
    place: Spanned<Text>,
    /// Its expression under `[columns]`, and then each feed's override. These give the values of
    /// generated rows, and of replayed rows too if the files lack the column.
    formulas: Vec<Formula>,
    /// Its values in the replayed files, if they have it.
    replayed: Option<input::Column>,
}

/// An expression that computes a column.
struct Formula {
    /// The feed whose rows it is for, or `None` if it is for all rows that no override covers.
    feed: Option<usize>,
    text: Spanned<Text>,
    expr: Expr,
}

impl Definition {
    fn empty(spelling: &str, place: &Spanned<Text>) -> Self {
        Self {
            spelling: spelling.to_owned(),
            place: place.clone(),
            formulas: Vec::new(),
            replayed: None,
        }
    }
}

impl Definitions {
    /// Parses the scenario's column expressions. If any of `loads` replays files, it also reads
    /// from them the columns that the scenario needs.
    pub fn collect(spec: &Spec, loads: &Loads, replay: &mut Replay) -> Checked<Self> {
        if let Some((_, first_extra)) = spec.columns.get_index(MAX_COLUMNS) {
            return Err(
                Problem::at(first_extra, "a table is limited to 1,024 columns")
                    .help("only those in keys and filters are needed"),
            );
        }

        let mut definitions = Self {
            columns: IndexMap::new(),
        };
        for (spelling, text) in &spec.columns {
            definitions.add_formula(spelling, text, None)?;
        }
        for (feed, entry) in spec.load.iter().enumerate() {
            for (spelling, text) in &entry.get_ref().columns {
                definitions.add_formula(spelling, text, Some(feed))?;
            }
        }

        if loads.real_rows_replayed() > 0 {
            definitions.read_needed(spec, replay, loads.generates_rows())?;
        }
        Ok(definitions)
    }

    /// Parses and adds one `spelling = "text"`, from `[columns]` or from the overrides of a `feed`.
    fn add_formula(
        &mut self,
        spelling: &str,
        text: &Spanned<Text>,
        feed: Option<usize>,
    ) -> Checked<()> {
        let name = fold_name(spelling);
        // A feed can override a column, but cannot add one.
        if feed.is_some() && !self.columns.contains_key(&name) {
            return Err(self.unknown_column(&name, &[], text));
        }

        let definition = self
            .columns
            .entry(name)
            .or_insert_with(|| Definition::empty(spelling, text));
        let previous = definition.formulas.last();
        if previous.is_some_and(|formula| formula.feed == feed) {
            let cause = format!("`{spelling}` is defined twice");
            return Err(Problem::at(text, cause).help("names ignore case"));
        }

        let expr = sql::parse(&text.get_ref().0).map_err(Problem::in_sql(text))?;
        definition.formulas.push(Formula {
            feed,
            text: text.clone(),
            expr,
        });
        Ok(())
    }

    /// Returns the field that an error about the column with this folded name should point at.
    pub fn place(&self, name: &str) -> &Spanned<Text> {
        &self.columns[name].place
    }

    /// The error for a column that nothing defines. It suggests a near name among the defined
    /// columns and those `in_files`.
    fn unknown_column<T>(&self, name: &str, in_files: &[String], place: &Spanned<T>) -> Problem {
        let defined = self.columns.keys().chain(in_files);
        let known = defined.map(String::as_str).chain([EVENT_TIME]);
        let help = "declare it under [columns]; a string needs quotes, as in \"'open'\"";
        Problem::in_sql(place)(SqlError::unknown("column", name, known, help))
    }
}

/// Finds the column that an update or a layout names, among the compiled columns in `scope`.
pub fn find_column<'a>(scope: &'a sql::Scope, name: &str) -> sql::Result<&'a Value> {
    scope.columns.get(name).ok_or_else(|| {
        let known = scope.columns.keys().map(String::as_str);
        SqlError::unknown("column", name, known, "declare it under [columns]")
    })
}
