//! The foot of the report: what the answer hangs on, every input, and how to get it again.

use serde_json::Value;

use super::document::{BASIS, Block, heading};
use super::{Grid, dollars, figure, size, verdict};
use crate::Outcome;
use crate::pricing::{Pricing, Rates};

/// A rate's setting, and the same in words.
const RATES: [(&str, &str); 10] = [
    ("scan_rate", "Scan speed of a node"),
    ("prices.credit", "Dollars a credit"),
    (
        "prices.storage_tb_month",
        "Dollars to store a TB for a month",
    ),
    ("prices.classic_tb", "Credits to recluster a TB"),
    ("prices.optima_gb", "Credits to cluster a raw GB"),
    ("prices.sorted_write_tb", "Credits to write a TB sorted"),
    ("prices.plain_write_tb", "Credits to write a TB unsorted"),
    (
        "prices.snowpipe_gb",
        "Credits for Snowpipe to load a raw GB",
    ),
    (
        "prices.search_billion_values",
        "Credits to index a billion values",
    ),
    ("prices.search_bytes_value", "Bytes to index a value"),
];

/// As a scenario writes them back.
const SINGLE_SPANS: [&str; 5] = ["1 months", "1 days", "1 hours", "1 minutes", "1 seconds"];

pub fn rate(setting: &str, value: f64) -> String {
    if setting == "scan_rate" {
        format!("{}/s", size(value as u64))
    } else {
        value.to_string()
    }
}

/// The scenario's file and overrides, as they were written.
struct Written<'a> {
    file: Value,
    overrides: Vec<Vec<&'a str>>,
}

/// A field's place, each step by its index or key and by any name that `--set` also takes.
type Path = Vec<(String, Option<String>)>;

impl<'a> Written<'a> {
    fn new(outcome: &'a Outcome) -> Self {
        let table: toml::Table = outcome.manifest.source.parse().unwrap_or_default();
        let steps = |own: &'a String| {
            own.split('=')
                .next()
                .unwrap_or_default()
                .split('.')
                .map(str::trim)
                .collect()
        };
        Self {
            file: serde_json::json!(table),
            overrides: outcome.manifest.overrides.iter().map(steps).collect(),
        }
    }

    fn gives(&self, path: &[(String, Option<String>)]) -> bool {
        let in_file = path.iter().try_fold(&self.file, |value, (step, _)| {
            value
                .get(step)
                .or_else(|| value.get(step.parse::<usize>().ok()?))
        });
        let is_step = |(typed, (step, name)): (&&str, &(String, Option<String>))| {
            typed.eq_ignore_ascii_case(step) || Some(*typed) == name.as_deref()
        };
        in_file.is_some()
            || self
                .overrides
                .iter()
                .any(|steps| steps.iter().zip(path).all(is_step))
    }

    fn origin(&self, path: &[(String, Option<String>)]) -> &'static str {
        match path[0].0.as_str() {
            _ if self.gives(path) => "given",
            "policy" => "default, fitted",
            "prices" | "scan_rate" => "default, assumed",
            _ => "default",
        }
    }
}

/// Each field that has a value.
fn leaves(value: &Value, path: &mut Path, found: &mut Vec<(Path, String)>) {
    let mut enter = |step: String, value: &Value| {
        path.push((step, value["name"].as_str().map(str::to_owned)));
        leaves(value, path, found);
        path.pop();
    };
    let number = |value: &Value| {
        value
            .as_f64()
            .map_or_else(|| value.to_string(), |own| own.to_string())
    };
    let text = match value {
        Value::Null => return,
        Value::Object(fields) if fields.get("draw").is_some_and(Value::is_string) => {
            let count = fields.get("count").filter(|count| count.is_number());
            let draw = value["draw"].as_str().unwrap_or_default();
            count.map_or(draw.to_owned(), |count| format!("{count} of {draw}"))
        }
        Value::Object(fields) if fields.get("mid").is_some_and(Value::is_number) => {
            let [low, mid, high] = ["low", "mid", "high"].map(|end| number(&value[end]));
            if low == high {
                mid
            } else {
                format!("{mid} ({low} to {high})")
            }
        }
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(name, own)| enter(name.clone(), own));
        }
        Value::Array(items) => {
            return items
                .iter()
                .enumerate()
                .for_each(|(at, own)| enter(at.to_string(), own));
        }
        Value::String(text) => match text.strip_suffix(" B/s").and_then(|own| own.parse().ok()) {
            Some(bytes) => rate("scan_rate", bytes),
            None if SINGLE_SPANS.contains(&text.as_str()) => text[..text.len() - 1].to_owned(),
            None => text.clone(),
        },
        Value::Number(own) if own.is_f64() => number(value),
        other => other.to_string(),
    };
    found.push((path.clone(), text));
}

fn inputs(outcome: &Outcome, written: &Written) -> Grid {
    let mut found = Vec::new();
    leaves(
        &serde_json::json!(outcome.scenario.spec),
        &mut Path::new(),
        &mut found,
    );
    let ran = |path: &Path| match &path[..] {
        [(section, _), (_, Some(name)), ..] if section == "layout" => {
            outcome.manifest.layouts.contains(name)
        }
        _ => true,
    };
    let rows = found
        .into_iter()
        .filter(|(path, _)| ran(path))
        .map(|(path, value)| {
            let steps: Vec<&str> = path.iter().map(|(step, _)| step.as_str()).collect();
            let is_in_file = |section: &str, index: &str| {
                index
                    .parse::<usize>()
                    .ok()
                    .and_then(|index| written.file[section].get(index))
            };
            let is_advice = outcome.summary.advice.is_some();
            let origin = match steps[..] {
                ["layout", index, ..] if is_advice && is_in_file("layout", index).is_none() => {
                    "proposed"
                }
                ["load", index, "via"]
                    if is_advice
                        && is_in_file("load", index).is_none_or(|load| load["via"].is_null()) =>
                {
                    "assumed, or set by --set"
                }
                _ => written.origin(&path),
            };
            vec![steps.join("."), value, origin.to_owned()]
        });
    Grid::new(3, &["Input", "Value", "Source"], rows)
}

/// What the challenger saves with each assumption at each end of its range, the widest swing first.
fn sensitivity(outcome: &Outcome, written: &Written) -> Option<[Block; 2]> {
    let ((at, rival), scenario) = (outcome.challenger()?, &outcome.scenario);
    let [own, today] = [at, 0].map(|at| {
        Pricing::new(
            scenario,
            &scenario.layouts[at],
            &outcome.findings.layouts[at],
        )
    });
    let saving = |rates, query_factor| {
        let cost = |layout| {
            Pricing {
                rates,
                query_factor,
                ..layout
            }
            .twelve_months()
        };
        cost(today) - cost(own)
    };
    let volume = [0.5, 2.0].map(|factor| saving(own.rates, factor));
    let mut rows = vec![("Queries a day", "given", "half to twice".to_owned(), volume)];
    for (setting, words) in RATES {
        let mut values = [0.0; 2];
        let savings = [0, 1].map(|end| {
            let rates = Rates::new(scenario, |name, range| match name == setting {
                true => {
                    values = [range.low.min(range.high), range.low.max(range.high)];
                    values[end]
                }
                false => range.mid,
            });
            saving(rates, 1.0)
        });
        let path: Path = setting
            .split('.')
            .map(|step| (step.to_owned(), None))
            .collect();
        let range = format!(
            "{} to {}",
            rate(setting, values[0]),
            rate(setting, values[1])
        );
        rows.push((words, written.origin(&path), range, savings));
    }
    let swing = |[low, high]: [f64; 2]| (high - low).abs();
    rows.retain(|row| swing(row.3) >= 0.005);
    rows.sort_by(|a, b| swing(b.3).total_cmp(&swing(a.3)));
    let rows = rows.into_iter().map(|(words, origin, range, [low, high])| {
        vec![
            words.to_owned(),
            origin.to_owned(),
            range,
            dollars(low),
            dollars(high),
        ]
    });
    let intro = format!(
        "Over twelve months, “{}” {} than today. Each row moves one assumption to the ends of its \
         range, and the one that matters most comes first. A negative saving is a loss.",
        rival.name,
        match rival.saving.twelve_months.mid {
            gain @ 0.0.. => format!("costs {} less", dollars(gain)),
            loss => format!("costs {} more", dollars(-loss)),
        }
    );
    let header = [
        "Assumption",
        "Source",
        "Range",
        "Saving, low end",
        "Saving, high end",
    ];
    Some([
        Block::Text(intro),
        Block::Table(Grid::new(3, &header, rows)),
    ])
}

fn shell_word(word: &str) -> String {
    match word
        .chars()
        .all(|own| own.is_ascii_alphanumeric() || "._=/-".contains(own))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A `run` of the same layouts, which for `advise` are the finalists.
fn command(outcome: &Outcome) -> String {
    let (manifest, variants) = (&outcome.manifest, &outcome.summary.verdict.variants);
    let file = manifest
        .inputs
        .first()
        .map_or("scenario.toml", |input| &input.name);
    let is_subset = manifest.layouts.len() < outcome.scenario.spec.layout.len();
    let seeds = variants
        .iter()
        .filter(|own| matches!(own.variant, crate::Variant::Seed(_)))
        .count();
    let options = (manifest
        .overrides
        .iter()
        .map(|own| format!("--set {}", shell_word(own))))
    .chain(
        manifest
            .layouts
            .iter()
            .filter(|_| is_subset)
            .map(|own| format!("--only={}", shell_word(own))),
    )
    .chain(manifest.sample.map(|one_in| format!("--sample {one_in}")))
    .chain((variants.len() > seeds).then(|| "--bracket".to_owned()))
    .chain((seeds > 0).then(|| format!("--seeds {}", seeds + 1)));
    let words: Vec<String> = [format!("clustersim run {}", shell_word(file))]
        .into_iter()
        .chain(options)
        .collect();
    words.join(" \\\n  ")
}

pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let (manifest, written) = (&outcome.manifest, Written::new(outcome));
    let mut blocks = vec![
        heading("What this rests on"),
        Block::Text(BASIS.replace('\n', " ")),
    ];
    blocks.extend(sensitivity(outcome, &written).into_iter().flatten());
    blocks.push(Block::List(verdict::doubts(&outcome.summary)));
    blocks.push(Block::Folded(
        "Every input, given or default",
        vec![Block::Table(inputs(outcome, &written))],
    ));
    if !outcome.summary.warnings.is_empty() {
        blocks.extend([
            heading("Warnings"),
            Block::Cautions(outcome.summary.warnings.clone()),
        ]);
    }
    let ran = format!(
        "clustersim {} ran on {} in {} s. Any device gives the same result.",
        manifest.version,
        manifest.device,
        figure(manifest.wall_seconds)
    );
    let hashes = manifest
        .inputs
        .iter()
        .map(|own| format!("{} has the SHA-256 {}.", own.name, own.sha256));
    blocks.extend([
        heading("How to reproduce it"),
        Block::List([ran].into_iter().chain(hashes).collect()),
        Block::Code("", "sh", command(outcome)),
        Block::Folded(
            "The scenario file",
            vec![Block::Code("", "toml", manifest.source.clone())],
        ),
    ]);
    blocks
}
