//! A run, as the terminal shows it. Users' text goes through [`plain`] on its way there.

use std::fmt::{self, Display, Formatter};

use super::document::{BASIS, Block};
use super::{advice, comparison, decision, verdict};
use crate::Outcome;
use crate::base::text::{figure, plain};

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let summary = &self.summary;
        write_header(f, self)?;
        write_tables(f, self)?;
        for line in verdict::lines(self) {
            writeln!(f, "{}", plain(&line))?;
        }

        if summary.advice.is_some() {
            write_advice(f, self)?;
            if !summary.warnings.is_empty() {
                writeln!(f)?;
            }
        }
        for warning in &summary.warnings {
            writeln!(f, "warning: {}", plain(warning))?;
        }
        write!(f, "\n{BASIS}")
    }
}

/// Says what was run, on what, and how long it took.
fn write_header(f: &mut Formatter, outcome: &Outcome) -> fmt::Result {
    let name = plain(&outcome.summary.scenario);
    writeln!(f, "{name}: {}", outcome.describe_size())?;

    let device = &outcome.manifest.device;
    let seconds = figure(outcome.manifest.wall_seconds);
    writeln!(f, "Ran on {device} in {seconds} s\n")?;
    if let Some(profile) = &device.profile {
        writeln!(f, "{profile}\n")?;
    }
    Ok(())
}

fn write_tables(f: &mut Formatter, outcome: &Outcome) -> fmt::Result {
    let layouts = &outcome.summary.layouts;
    let tables = [
        Some(comparison::shapes(layouts, &outcome.findings.layouts)),
        comparison::scans(layouts),
        comparison::statements(layouts),
        comparison::credits(layouts),
        Some(comparison::money(layouts)),
    ];
    for table in tables.into_iter().flatten() {
        writeln!(f, "{table}\n")?;
    }
    Ok(())
}

fn write_advice(f: &mut Formatter, outcome: &Outcome) -> fmt::Result {
    writeln!(f, "\nAdvice: {}", plain(&decision::sentence(outcome)))?;
    if let Some(line) = decision::cash_and_capacity(outcome) {
        writeln!(f, "{}", plain(&line))?;
    }
    for line in decision::regressions(outcome) {
        writeln!(f, "{}", plain(&line))?;
    }

    for block in advice::limits(outcome)
        .iter()
        .chain(&advice::blocks(outcome))
    {
        write_block(f, block)?;
    }
    Ok(())
}

/// Writes one of the advice's blocks. The terminal leaves out their headings.
fn write_block(f: &mut Formatter, block: &Block) -> fmt::Result {
    match block {
        Block::Text(text) => writeln!(f, "\n{}", plain(text))?,
        Block::Table(grid) => writeln!(f, "\n{grid}")?,
        Block::List(items) => {
            for item in items {
                writeln!(f, "  - {}", plain(item))?;
            }
        }
        Block::Code { title, text, .. } => {
            if let Some(title) = title {
                writeln!(f, "\n-- {title}")?;
            }
            for line in text.lines() {
                writeln!(f, "{}", plain(line))?;
            }
        }
        _ => {}
    }
    Ok(())
}
