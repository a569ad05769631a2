use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use clustersim::{Error, Outcome, Result};

use super::print;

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
        let outcome = Outcome::read(&self.folder, &self.set)?;
        let text = match &self.out {
            Some(out) => self.export(&outcome, out)?,
            None if self.csv => outcome.summary.to_csv(),
            None if self.markdown => outcome.to_markdown(false),
            None => outcome.to_string(),
        };
        print(self.json, &outcome.summary, text.trim_end())?;
        outcome.check_budgets()
    }

    fn export(&self, outcome: &Outcome, out: &Path) -> Result<String> {
        // A later run replaces a result only if it holds nothing else.
        let (result, folder) = (
            self.folder.canonicalize().ok(),
            out.ancestors().find_map(|own| own.canonicalize().ok()),
        );
        if folder.zip(result).is_some_and(|(folder, result)| folder.starts_with(result)) {
            return Err(Error::Refused(
                "--out must be outside the result folder, which is left as it is".into(),
            ));
        }
        let pages = [("report.html", outcome.to_html()), ("report.md", outcome.to_markdown(true))];
        let files =
            pages.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(outcome.charts());
        let files: Vec<(PathBuf, String)> =
            files.map(|(name, text)| (out.join(name), text)).collect();
        if let Some((path, _)) =
            files.iter().find(|(path, _)| !self.force && path.symlink_metadata().is_ok())
        {
            return Err(Error::Refused(format!(
                "{} exists; choose another --out, or add --force",
                path.display()
            )));
        }
        for (path, text) in &files {
            let written = fs::create_dir_all(out).and_then(|()| fs::write(path, text));
            written.map_err(|source| Error::Write { path: path.clone(), source })?;
        }
        Ok(format!(
            "Wrote report.html, report.md and {} charts to {}",
            files.len() - 2,
            out.display()
        ))
    }
}
