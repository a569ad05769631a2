use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clustersim::Result;
use clustersim::files::{self, IfExists};
use clustersim::init::{Drafted, EXAMPLES, SCHEMA, Sources};

use super::print;

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    sources: Sources,
    /// Print a read-only query that profiles the table; it needs --ddl or --dbt
    #[arg(long, conflicts_with_all = ["sample", "profile"])]
    profile_query: bool,
    /// Write one of the built-in scenarios
    #[arg(long, value_name = "NAME", value_parser = examples(), conflicts_with_all = ["Sources", "profile_query"])]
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

fn examples() -> PossibleValuesParser {
    let question = |text: &str| {
        let comment: Vec<&str> = text
            .lines()
            .map_while(|line| line.strip_prefix("# "))
            .collect();
        comment.join(" ")
    };
    EXAMPLES
        .iter()
        .map(|&(name, text)| PossibleValue::new(name).help(question(text)))
        .into()
}

impl Init {
    pub fn execute(self) -> Result<()> {
        if self.schema || self.profile_query {
            let text = if self.schema {
                SCHEMA.to_owned()
            } else {
                self.sources.profile_query()?
            };
            return self.write(self.out.as_deref().unwrap_or(Path::new("-")), &text);
        }
        let example = EXAMPLES
            .iter()
            .find(|(name, _)| Some(*name) == self.example.as_deref());
        let Drafted {
            name,
            text,
            counts,
            notes,
        } = match example {
            Some(&(name, text)) => Drafted {
                name: name.into(),
                text: text.into(),
                counts: None,
                notes: Vec::new(),
            },
            None => self.sources.draft()?,
        };
        let stem = name.replace(
            |letter: char| !letter.is_alphanumeric() && letter != '-',
            "_",
        );
        let out = self
            .out
            .clone()
            .unwrap_or_else(|| format!("{}.toml", stem.trim_start_matches('-')).into());
        self.write(&out, &text)?;
        if is_standard_output(&out) {
            return Ok(());
        }
        let counts = counts.map(|[measured, assumed]| {
            format!(": {measured} values measured, and {assumed} assumed")
        });
        let notes: String = notes
            .iter()
            .map(|note| format!("\nnote: {}", note.replace(char::is_control, " ")))
            .collect();
        let (counts, out) = (counts.unwrap_or_default(), out.display());
        print(
            false,
            &(),
            format_args!("Wrote {out}{counts}{notes}\nNext: clustersim run {out}"),
        )
    }

    fn write(&self, path: &Path, text: &str) -> Result<()> {
        if is_standard_output(path) {
            return print(false, &(), text.trim_end());
        }

        let if_exists = if self.force {
            IfExists::Replace
        } else {
            IfExists::Refuse {
                advice: "choose another --out, or replace it with --force",
            }
        };
        files::write_texts(&[(path, text)], if_exists)
    }
}

/// Nothing else may be printed after a file that goes there.
fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1"]
        .iter()
        .any(|name| path == Path::new(name))
}
