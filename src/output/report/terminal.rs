//! A run, as the terminal shows it.

use std::fmt::{self, Display, Formatter};

use super::document::{BASIS, Block};
use super::{advice, comparison, decision, figure, grouped, plain, size, verdict};
use crate::Outcome;

impl Outcome {
    /// The table's size, and how much of it was simulated.
    pub(super) fn size(&self) -> String {
        let today = &self.summary.layouts[0];
        let simulated = self
            .summary
            .sample
            .map_or("every row simulated".into(), |one_in| {
                format!("estimated from one row in {}", grouped(one_in))
            });
        format!(
            "{} rows, {}, {simulated}",
            grouped(today.rows),
            size(today.storage.live_bytes)
        )
    }

    fn write_advice(&self, f: &mut Formatter) -> fmt::Result {
        let details = decision::cash_and_capacity(self)
            .into_iter()
            .chain(decision::regressions(self));
        writeln!(f, "\nAdvice: {}", plain(&decision::sentence(self)))?;
        details
            .into_iter()
            .try_for_each(|line| writeln!(f, "{}", plain(&line)))?;
        let mut blocks = advice::limits(self).into_iter().chain(advice::blocks(self));
        blocks.try_for_each(|block| match &block {
            Block::List(items) => items
                .iter()
                .try_for_each(|item| writeln!(f, "  - {}", plain(item))),
            Block::Text(text) => writeln!(f, "\n{}", plain(text)),
            Block::Table(grid) => writeln!(f, "\n{grid}"),
            Block::Code(title, _, code) => {
                writeln!(f, "\n-- {title}")?;
                code.lines()
                    .try_for_each(|line| writeln!(f, "{}", plain(line)))
            }
            _ => Ok(()),
        })
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (summary, manifest, layouts) =
            (&self.summary, &self.manifest, &self.summary.layouts[..]);
        writeln!(f, "{}: {}", plain(&summary.scenario), self.size())?;
        writeln!(
            f,
            "Ran on {} in {} s\n",
            manifest.device,
            figure(manifest.wall_seconds)
        )?;
        manifest
            .device
            .profile
            .iter()
            .try_for_each(|profile| writeln!(f, "{profile}\n"))?;
        let tables = [
            Some(comparison::shapes(layouts, &self.findings.layouts)),
            comparison::scans(layouts),
            comparison::statements(layouts),
            comparison::credits(layouts),
            Some(comparison::money(layouts)),
        ];
        for table in tables.into_iter().flatten() {
            writeln!(f, "{table}\n")?;
        }
        for line in verdict::lines(summary) {
            writeln!(f, "{}", plain(&line))?;
        }
        if summary.advice.is_some() {
            self.write_advice(f)?;
            f.write_str(if summary.warnings.is_empty() {
                ""
            } else {
                "\n"
            })?;
        }
        for warning in &summary.warnings {
            writeln!(f, "warning: {}", plain(warning))?;
        }
        write!(f, "\n{BASIS}")
    }
}
