//! An override, `path=value`, and how it changes the TOML tree of a scenario.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::problem::Problem;
use crate::{Error, Result};

/// The sections that are lists. An override can change their items, but cannot add one.
const LISTS: [&str; 5] = ["load", "update", "delete", "query", "layout"];
/// The tables whose values are SQL, in which single quotes belong to the value.
const SQL_TABLES: [&str; 3] = ["columns", "params", "set"];

/// A change to one field of a scenario, as `--set` takes it: `path=value`.
///
/// The path's steps are separated by dots, and pick an item of a list by its index or its `name`.
/// The value is TOML, or else a string without its quotes. An override parses from that text, and
/// both prints and serialises as exactly what was typed.
///
/// ```
/// use clustersim::spec::Override;
/// use clustersim::{Plan, Spec};
///
/// let text = r#"
///     start = 2027-01-01
///     end = "1 day"
///     table.row_bytes = 100
///     load = [{ name = "feed", every = "12 hours", rows = 10 }]
/// "#;
/// let base = Plan::compile(Spec::parse(text, "orders.toml", &["seed=7".parse()?])?)?;
///
/// let larger: Override = "load.feed.rows = 2k".parse()?;
/// assert_eq!(larger.steps(), ["load", "feed", "rows"]);
/// assert_eq!(larger.to_string(), "load.feed.rows = 2k");
///
/// // `recompile` shares the Parquet files that `base` has read.
/// let plan = base.recompile(base.to_spec().with_overrides(&[larger.clone()])?)?;
/// assert_eq!((plan.to_spec().seed, plan.rows_loaded()), (7, 4000));
///
/// // To leave out some of the base's overrides, start again from the text.
/// let plan = base.recompile(Spec::parse(text, "orders.toml", &[larger])?)?;
/// assert_eq!((plan.to_spec().seed, plan.rows_loaded()), (0, 4000));
/// # Ok::<(), clustersim::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Override {
    typed: String,
    /// There is at least one.
    steps: Vec<String>,
    value: String,
}

impl Override {
    /// Makes the override `path=value`. A path ends at its first `=`.
    pub fn new(path: &str, value: &str) -> Self {
        format!("{path}={value}").parse().expect("it has an `=`")
    }

    /// Parses each of `texts`, and stops at the first that is not an override.
    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>> {
        texts.iter().map(|text| text.parse()).collect()
    }

    /// Spells each of `overrides` as it was typed, which is how a result records them.
    pub(crate) fn spell_all(overrides: &[Self]) -> Vec<String> {
        overrides.iter().map(Self::to_string).collect()
    }

    /// Gives the steps of the path, without the spaces around them.
    pub fn steps(&self) -> Vec<&str> {
        self.steps.iter().map(String::as_str).collect()
    }

    /// Gives the text after the `=`, without the spaces around it.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// Gives the whole override as it was typed.
    pub fn as_str(&self) -> &str {
        &self.typed
    }

    /// Sets the field in the tree under `root`, and adds any table that is missing on the way.
    /// Whatever it adds gets `span`, so that a mistake there is blamed on this override.
    pub(super) fn apply<'a>(
        &'a self,
        root: &mut DeTable<'a>,
        span: &Range<usize>,
    ) -> Result<(), String> {
        let mut table = root;
        let mut steps = self.steps.iter().map(String::as_str);
        let mut step = steps.next().expect("a path has a step");

        while let Some(mut next) = steps.next() {
            if LISTS.contains(&step) && !table.contains_key(step) {
                return Err(format!("the scenario has no [[{step}]]"));
            }
            let mut inner = table
                .entry(Spanned::new(span.clone(), step.into()))
                .or_insert_with(|| with_span(DeValue::Table(DeTable::new()), span))
                .get_mut();

            // A list takes two steps: its own name, and the item's.
            if let DeValue::Array(items) = inner {
                let index = find_item(items, step, next)?;
                inner = items.as_mut()[index].get_mut();
                next = steps
                    .next()
                    .ok_or_else(|| format!("name a field, such as {step}.0.name"))?;
            }

            let DeValue::Table(fields) = inner else {
                return Err(format!("`{step}` has no fields"));
            };
            table = fields;
            step = next;
        }

        // Names of columns ignore case, so the spelling that the file uses is the one to replace.
        let mut names = table.keys().map(Spanned::get_ref);
        let spelled = names.find(|name| name.eq_ignore_ascii_case(step)).cloned();
        let name = Spanned::new(span.clone(), spelled.unwrap_or(step.into()));
        table.insert(name, with_span(self.toml_value(), span));
        Ok(())
    }

    /// Reads the value as TOML if it is that, and as a string if not.
    fn toml_value(&self) -> DeValue<'_> {
        let as_string = || DeValue::String(self.value.as_str().into());
        let is_sql = self.steps.iter().any(|step| SQL_TABLES.contains(&&**step));
        if is_sql && self.value.starts_with('\'') {
            return as_string();
        }
        DeValue::parse(&self.value).map_or_else(|_| as_string(), Spanned::into_inner)
    }
}

/// Gives the index of the item of `list` that has `wanted` for its name, or else for its index.
fn find_item(items: &DeArray, list: &str, wanted: &str) -> Result<usize, String> {
    let is_named = |item: &Spanned<DeValue>| {
        let name = item.get_ref().get("name");
        name.and_then(|name| name.get_ref().as_str()) == Some(wanted)
    };
    let index = items.iter().position(is_named).or(wanted.parse().ok());
    index.filter(|&index| index < items.len()).ok_or_else(|| {
        format!(
            "no [[{list}]] is named or numbered `{wanted}`; there are {}, numbered from 0",
            items.len()
        )
    })
}

/// Gives `span` to a value, and to every key and value within it.
fn with_span<'a>(value: DeValue<'a>, span: &Range<usize>) -> Spanned<DeValue<'a>> {
    let inner = |value: Spanned<DeValue<'a>>| with_span(value.into_inner(), span);
    let moved = match value {
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(inner).collect()),
        DeValue::Table(fields) => {
            let fields = fields
                .into_iter()
                .map(|(key, value)| (Spanned::new(span.clone(), key.into_inner()), inner(value)));
            DeValue::Table(fields.collect())
        }
        scalar => scalar,
    };
    Spanned::new(span.clone(), moved)
}

impl FromStr for Override {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let Some((path, value)) = typed.split_once('=') else {
            let problem = Problem::new("expected path=value, such as existing.rows=2B");
            return Err(problem.in_override(typed));
        };
        Ok(Self {
            typed: typed.to_owned(),
            steps: path.split('.').map(|step| step.trim().to_owned()).collect(),
            value: value.trim().to_owned(),
        })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.typed)
    }
}

impl TryFrom<String> for Override {
    type Error = Error;

    fn try_from(typed: String) -> Result<Self> {
        typed.parse()
    }
}

impl From<Override> for String {
    fn from(setting: Override) -> Self {
        setting.typed
    }
}
