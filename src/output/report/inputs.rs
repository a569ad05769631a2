//! The table of every input of a scenario, which says of each whether it was given or is a default.

use serde_json::Value;

use super::grid::Grid;
use crate::base::text::{singular_span, speed};
use crate::spec::Override;
use crate::{Outcome, Plan};

/// One step of the path to a field, such as the `0` of `query.0.per_day`.
#[derive(Clone)]
struct PathStep {
    /// The key in a table, or the index in a list.
    key: String,
    /// The name of the entry that the step leads to, which `--set` takes in place of its index.
    name: Option<String>,
}

impl PathStep {
    /// Whether a step that was typed in an override means this one.
    fn is_typed_as(&self, typed: &str) -> bool {
        typed.eq_ignore_ascii_case(&self.key) || self.name.as_deref() == Some(typed)
    }
}

/// A field of the scenario that has a value.
struct Input {
    path: Vec<PathStep>,
    value: String,
}

/// The fields that the user wrote, in the scenario's file or in an override.
pub struct GivenFields<'a> {
    /// The file, with no defaults filled in.
    file: Value,
    /// The steps of each override's path.
    overrides: Vec<Vec<&'a str>>,
}

impl<'a> GivenFields<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let source = plan.source();
        let file: toml::Table = source.text.parse().unwrap_or_default();
        Self {
            file: serde_json::json!(file),
            overrides: source.overrides.iter().map(Override::steps).collect(),
        }
    }

    /// Says where the value of a setting such as `prices.credit` came from.
    pub fn origin_of_setting(&self, setting: &str) -> &'static str {
        let step = |key: &str| PathStep {
            key: key.to_owned(),
            name: None,
        };
        self.origin(&setting.split('.').map(step).collect::<Vec<_>>())
    }

    /// Says whether a field was given, and if not, what kind of default it has.
    fn origin(&self, path: &[PathStep]) -> &'static str {
        let keys = path.iter().map(|step| step.key.as_str());
        if self.in_file(keys).is_some() || self.is_overridden(path) {
            return "given";
        }
        match path[0].key.as_str() {
            "policy" => "default, fitted",
            "prices" | "scan_rate" => "default, assumed",
            _ => "default",
        }
    }

    /// Finds what the file has at the end of a path of keys and indexes.
    fn in_file<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Option<&Value> {
        let mut value = &self.file;
        for key in keys {
            value = match value {
                Value::Array(items) => items.get(key.parse::<usize>().ok()?)?,
                _ => value.get(key)?,
            };
        }
        Some(value)
    }

    /// Whether an override sets this field, a part of it, or a section that holds it.
    fn is_overridden(&self, path: &[PathStep]) -> bool {
        self.overrides.iter().any(|typed_path| {
            let mut steps = path.iter().zip(typed_path);
            steps.all(|(step, typed)| step.is_typed_as(typed))
        })
    }

    /// Says where a field came from, if `advise` may have added it to the scenario.
    fn origin_in_advice(&self, keys: &[&str]) -> Option<&'static str> {
        let is_new = |keys: &[&str]| self.in_file(keys.iter().copied()).is_none();
        match keys {
            ["layout", _, ..] => is_new(&keys[..2]).then_some("proposed"),
            ["load", _, "via"] => is_new(keys).then_some("assumed, or set by --set"),
            _ => None,
        }
    }
}

/// Lists every field of the scenario that has a value, but for those of layouts that did not run.
pub fn table(outcome: &Outcome, given: &GivenFields) -> Grid {
    let mut inputs = Vec::new();
    let spec = serde_json::json!(outcome.plan.spec);
    collect_inputs(&spec, &mut Vec::new(), &mut inputs);

    let mut grid = Grid::new(&["Input", "Value", "Source"], &[]);
    for Input { path, value } in inputs {
        if layout_named_in(&path).is_some_and(|name| !outcome.manifest.layouts.contains(name)) {
            continue;
        }
        let keys: Vec<&str> = path.iter().map(|step| step.key.as_str()).collect();
        let origin = match given.origin_in_advice(&keys) {
            Some(origin) if outcome.summary.advice.is_some() => origin,
            _ => given.origin(&path),
        };
        grid.add_row([keys.join("."), value, origin.to_owned()]);
    }
    grid
}

/// Gives the name of the layout that a field belongs to, if it belongs to one.
fn layout_named_in(path: &[PathStep]) -> Option<&String> {
    match path {
        [section, entry, ..] if section.key == "layout" => entry.name.as_ref(),
        _ => None,
    }
}

/// Adds each input under `value`, which lies at `path`, to `inputs`.
fn collect_inputs(value: &Value, path: &mut Vec<PathStep>, inputs: &mut Vec<Input>) {
    if let Some(text) = as_one_input(value) {
        inputs.push(Input {
            path: path.clone(),
            value: text,
        });
        return;
    }

    let mut enter = |key: String, child: &Value| {
        let name = child["name"].as_str().map(str::to_owned);
        path.push(PathStep { key, name });
        collect_inputs(child, path, inputs);
        path.pop();
    };
    if let Value::Object(fields) = value {
        for (key, field) in fields {
            enter(key.clone(), field);
        }
    } else if let Value::Array(items) = value {
        for (index, item) in items.iter().enumerate() {
            enter(index.to_string(), item);
        }
    }
}

/// Writes a value that takes one row of the table. A section, a list or a null gives `None`.
fn as_one_input(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Array(_) => None,
        Value::Object(_) => as_parameter(value).or_else(|| as_estimate(value)),
        Value::String(text) => Some(readable(text)),
        Value::Number(number) if number.is_f64() => Some(as_real(value)),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
    }
}

/// Writes a query's parameter, which is a distribution and perhaps a count of values to draw.
fn as_parameter(value: &Value) -> Option<String> {
    let draw = value["draw"].as_str()?;
    Some(match &value["count"] {
        Value::Number(count) => format!("{count} of {draw}"),
        _ => draw.to_owned(),
    })
}

/// Writes a price, with its range if it has one.
fn as_estimate(value: &Value) -> Option<String> {
    if !value["mid"].is_number() {
        return None;
    }
    let [low, mid, high] = ["low", "mid", "high"].map(|end| as_real(&value[end]));
    Some(if low == high {
        mid
    } else {
        format!("{mid} ({low} to {high})")
    })
}

/// Writes a number without the `.0` that JSON gives a whole one.
fn as_real(value: &Value) -> String {
    match value.as_f64() {
        Some(number) => number.to_string(),
        None => value.to_string(),
    }
}

/// Tidies the speeds and spans that a scenario writes back. Other text is left as it is.
fn readable(text: &str) -> String {
    let bytes_per_second = text
        .strip_suffix(" B/s")
        .and_then(|number| number.parse().ok());
    match bytes_per_second {
        Some(bytes_per_second) => speed(bytes_per_second),
        None => singular_span(text).to_owned(),
    }
}
