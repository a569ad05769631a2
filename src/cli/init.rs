//! `clustersim init` writes a scenario to start from: a built-in one, or a draft from the user's files.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clustersim::Result;
use clustersim::files;
use clustersim::init::{Drafted, EXAMPLES, SCHEMA, Sources, ValueCounts};

use super::if_exists;
use super::terminal::{on_one_line, print_text};

/// The values of `--out` that print the file.
const STANDARD_OUTPUT_NAMES: [&str; 3] = ["-", "/dev/stdout", "/dev/fd/1"];

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    sources: Sources,
    /// Print a read-only query that profiles the table; it needs --ddl or --dbt
    #[arg(long, conflicts_with_all = ["sample", "profile"])]
    profile_query: bool,
    /// Write one of the built-in scenarios
    #[arg(long, value_name = "NAME", value_parser = example_names(), conflicts_with_all = ["Sources", "profile_query"])]
    example: Option<String>,
    /// Print the JSON Schema of scenario files, for an editor
    #[arg(long, conflicts_with_all = ["Sources", "profile_query", "example"])]
    schema: bool,
    /// The file to write, or - to print it [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn execute(self) -> Result<()> {
        if self.schema {
            return self.write_or_print(SCHEMA);
        }
        if self.profile_query {
            return self.write_or_print(&self.sources.profile_query()?);
        }

        let draft = match &self.example {
            Some(name) => example_named(name),
            None => self.sources.draft()?,
        };
        let out = self.out.clone();
        let out = out.unwrap_or_else(|| default_file(&draft.name));
        self.write(&out, &draft.text)?;

        // Nothing else may be printed after a file that went to standard output.
        if is_standard_output(&out) {
            return Ok(());
        }
        print_text(describe_written(&draft, &out))
    }

    /// Writes `text` to `--out` if that was given, and else prints it.
    fn write_or_print(&self, text: &str) -> Result<()> {
        self.write(self.out.as_deref().unwrap_or(Path::new("-")), text)
    }

    /// Writes `text` to a file, or prints it if `path` names standard output.
    fn write(&self, path: &Path, text: &str) -> Result<()> {
        if is_standard_output(path) {
            return print_text(text.trim_end());
        }

        let advice = "choose another --out, or replace it with --force";
        files::write_texts(&[(path, text)], if_exists(self.force, advice))
    }
}

/// Accepts the name of a built-in scenario. The help for each is the comment that it starts with.
fn example_names() -> PossibleValuesParser {
    EXAMPLES
        .iter()
        .map(|&(name, text)| PossibleValue::new(name).help(opening_comment(text)))
        .into()
}

/// The comment at the top of a scenario file, on one line.
fn opening_comment(text: &str) -> String {
    let lines: Vec<&str> = text
        .lines()
        .map_while(|line| line.strip_prefix("# "))
        .collect();
    lines.join(" ")
}

/// A built-in scenario, as a draft in which nothing was measured or assumed.
fn example_named(wanted: &str) -> Drafted {
    let example = EXAMPLES.iter().find(|&&(name, _)| name == wanted);
    let &(name, text) = example.expect("--example accepts only these names");
    Drafted {
        name: name.into(),
        text: text.into(),
        counts: None,
        notes: Vec::new(),
    }
}

/// Names a file after its scenario. It lies in the working folder, and cannot pass for an option.
fn default_file(scenario_name: &str) -> PathBuf {
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && letter != '-';
    let stem = scenario_name.replace(is_unsafe, "_");
    format!("{}.toml", stem.trim_start_matches('-')).into()
}

/// Tells the user what was written, what to know about it, and what to do next.
fn describe_written(draft: &Drafted, path: &Path) -> String {
    let path = path.display();
    let mut text = format!("Wrote {path}");
    if let Some(ValueCounts { measured, assumed }) = draft.counts {
        text += &format!(": {measured} values measured, and {assumed} assumed");
    }
    for note in &draft.notes {
        text += &format!("\nnote: {}", on_one_line(note));
    }
    text + &format!("\nNext: clustersim run {path}")
}

fn is_standard_output(path: &Path) -> bool {
    STANDARD_OUTPUT_NAMES
        .iter()
        .any(|name| path == Path::new(name))
}
