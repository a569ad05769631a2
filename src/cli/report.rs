//! `clustersim report` shows a stored result again, in any format and perhaps at other prices.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use clustersim::spec::Override;
use clustersim::{Error, Outcome, Result, files};

use super::if_exists;
use super::terminal::print_json_or_text;

#[derive(Args)]
pub struct Report {
    /// A result folder, which is left as it is
    folder: PathBuf,
    /// Re-price it, as in prices.credit=2 or query.0.per_day=50; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Print the summary as JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print the summary as CSV
    #[arg(long, group = "form")]
    csv: bool,
    /// Print the report as Markdown, for a pull request
    #[arg(long, group = "form")]
    markdown: bool,
    /// Write report.html, report.md and each chart as an SVG file, to another folder
    #[arg(long, value_name = "DIR", group = "form")]
    out: Option<PathBuf>,
    /// Let --out replace files of those names
    #[arg(long, requires = "out")]
    force: bool,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let overrides = Override::parse_all(&self.set)?;
        let outcome = Outcome::read(&self.folder, &overrides)?;
        let text = match &self.out {
            Some(out) => self.export(&outcome, out)?,
            None if self.csv => outcome.summary.to_csv(),
            None if self.markdown => outcome.to_markdown(false),
            None => outcome.to_string(),
        };

        print_json_or_text(self.json, &outcome.summary, text.trim_end())?;
        outcome.check_budgets()
    }

    /// Writes the report's pages and charts to the folder `out`, and says what it wrote.
    fn export(&self, outcome: &Outcome, out: &Path) -> Result<String> {
        // A later run replaces a result only if it holds nothing else.
        if is_within(out, &self.folder) {
            return Err(Error::Refused(
                "--out must be outside the result folder, which is left as it is".into(),
            ));
        }

        let mut texts = vec![
            (out.join("report.html"), outcome.to_html()),
            (out.join("report.md"), outcome.to_markdown(true)),
        ];
        let charts = outcome.charts();
        let chart_count = charts.len();
        for (name, svg) in charts {
            texts.push((out.join(name), svg));
        }

        fs::create_dir_all(out).map_err(|source| Error::Write {
            path: out.to_owned(),
            source,
        })?;
        let advice = "choose another --out, or add --force";
        files::write_texts(&texts, if_exists(self.force, advice))?;

        Ok(format!(
            "Wrote report.html, report.md and {chart_count} charts to {}",
            out.display()
        ))
    }
}

/// Whether `path`, which need not exist yet, is `folder` or lies under it.
fn is_within(path: &Path, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else {
        return false;
    };
    let nearest_existing = path
        .ancestors()
        .find_map(|ancestor| ancestor.canonicalize().ok());
    nearest_existing.is_some_and(|ancestor| ancestor.starts_with(folder))
}
