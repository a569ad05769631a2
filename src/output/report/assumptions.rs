//! The foot of the report: what the answer hangs on, every input, and how to get it again.

use super::document::{BASIS, Block};
use super::inputs::{self, GivenFields};
use super::{sensitivity, verdict};
use crate::base::text::figure;
use crate::{Outcome, Variant};

/// Writes the foot of the report.
pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let given = GivenFields::new(&outcome.plan);
    let mut blocks = vec![
        Block::Heading("What this rests on"),
        Block::Text(BASIS.replace('\n', " ")),
    ];
    blocks.extend(sensitivity::blocks(outcome, &given));
    blocks.push(Block::List(verdict::doubts(outcome)));
    blocks.push(Block::Folded {
        title: "Every input, given or default",
        blocks: vec![Block::Table(inputs::table(outcome, &given))],
    });

    if !outcome.summary.warnings.is_empty() {
        blocks.push(Block::Heading("Warnings"));
        blocks.push(Block::Cautions(outcome.summary.warnings.clone()));
    }
    blocks.extend(how_to_reproduce(outcome));
    blocks
}

fn how_to_reproduce(outcome: &Outcome) -> Vec<Block> {
    let manifest = &outcome.manifest;
    let mut facts = vec![format!(
        "clustersim {} ran on {} in {} s. Any device gives the same result.",
        manifest.version,
        manifest.device,
        figure(manifest.wall_seconds)
    )];
    for input in &manifest.inputs {
        facts.push(format!("{} has the SHA-256 {}.", input.name, input.sha256));
    }

    let code = |language, text| Block::Code {
        title: None,
        language,
        text,
    };
    vec![
        Block::Heading("How to reproduce it"),
        Block::List(facts),
        code("sh", command(outcome)),
        Block::Folded {
            title: "The scenario file",
            blocks: vec![code("toml", manifest.source.clone())],
        },
    ]
}

/// Writes the command for a `run` of the same layouts, which for `advise` are the finalists.
fn command(outcome: &Outcome) -> String {
    let manifest = &outcome.manifest;
    let file = manifest.scenario_file().unwrap_or("scenario.toml");
    let mut lines = vec![format!("clustersim run {}", shell_word(file))];

    for setting in &manifest.overrides {
        lines.push(format!("--set {}", shell_word(setting)));
    }
    if manifest.layouts.len() < outcome.plan.spec.layout.len() {
        for name in &manifest.layouts {
            lines.push(format!("--only={}", shell_word(name)));
        }
    }
    if let Some(one_in) = manifest.sample {
        lines.push(format!("--sample {one_in}"));
    }

    // A variant has either another seed, or one of the services that --bracket adds.
    let reruns = &outcome.summary.verdict.variants;
    let other_seeds = reruns
        .iter()
        .filter(|rerun| matches!(rerun.variant, Variant::Seed(_)))
        .count();
    if reruns.len() > other_seeds {
        lines.push("--bracket".to_owned());
    }
    if other_seeds > 0 {
        lines.push(format!("--seeds {}", other_seeds + 1));
    }
    lines.join(" \\\n  ")
}

/// Quotes a word for a POSIX shell, unless it is safe as it is.
fn shell_word(word: &str) -> String {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "._=/-".contains(letter);
    if word.chars().all(is_safe) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
