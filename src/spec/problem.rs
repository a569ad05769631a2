//! A mistake in a scenario, from when it is found until it is shown with its line or its override.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::Spanned;
use super::source::Source;
use crate::base::error::did_you_mean;
use crate::expr::sql::SqlError;
use crate::{Error, Mistake, Place};

/// A mistake as the code that finds it knows it: by its span, with no file at hand.
#[derive(Debug)]
pub struct Problem {
    /// The bytes of the file that are at fault, or a span that stands for an override.
    span: Option<Range<usize>>,
    cause: String,
    help: Option<String>,
    /// A word within `span` to point at instead.
    near: Option<String>,
}

/// The result of a step that may find a mistake in the scenario.
pub type Checked<T> = Result<T, Problem>;

impl Problem {
    /// Makes a problem of the scenario as a whole.
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            span: None,
            cause: cause.into(),
            help: None,
            near: None,
        }
    }

    /// Makes a problem that points at one field or section.
    pub fn at<T>(place: &Spanned<T>, cause: impl Into<String>) -> Self {
        Self {
            span: Some(place.span()),
            ..Self::new(cause)
        }
    }

    /// Adds a suggestion of what to write instead.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Makes a function, for `map_err`, that blames an error in SQL on the field that holds it.
    pub fn in_sql<T>(place: &Spanned<T>) -> impl Fn(SqlError) -> Self {
        |SqlError { cause, help, near }| Self {
            span: Some(place.span()),
            cause,
            help,
            near,
        }
    }

    /// Makes the error that the user sees, with the line or the override of `source` that is at fault.
    pub(super) fn locate_in(self, source: &Source) -> Error {
        // A value that was not read from anywhere has the span `0..0`.
        let Some(span) = self.span.clone().filter(|span| span.end > 0) else {
            let place = Place::File(source.path.clone());
            return self.into_error(place, Origin::path(&source.path));
        };
        if let Some(at_fault) = source.override_at(&span) {
            return self.in_override(at_fault.as_str());
        }

        let word = self.near.as_ref();
        let word_span = word.and_then(|word| find_word(&source.text, word, &span));
        let span = word_span.unwrap_or(span);
        let place = place_of(source, span.start);
        let snippet = Snippet::source(&source.text)
            .path(&source.path)
            .annotation(AnnotationKind::Primary.span(span));
        self.into_error(place, snippet)
    }

    /// Makes the error that blames the override which was `typed`.
    pub(super) fn in_override(self, typed: &str) -> Error {
        let option = format!("--set {typed}");
        self.into_error(Place::Override(typed.to_owned()), Origin::path(&option))
    }

    /// Words the message, in which `pointer` shows the `place`.
    fn into_error<'a>(self, place: Place, pointer: impl Into<Element<'a>>) -> Error {
        let help = self.help.clone().map(|help| Level::HELP.message(help));
        let report = Group::with_title(Level::ERROR.primary_title(self.cause.clone()))
            .element(pointer)
            .elements(help);
        let rendered = Renderer::plain().render(&[report]);

        Error::Scenario(Box::new(Mistake {
            place,
            cause: self.cause,
            help: self.help,
            message: rendered.trim_start_matches("error: ").to_owned(),
        }))
    }
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        let message = error.message();
        let problem = if let Some(names) = message.strip_prefix("unknown field ") {
            unknown_field(names)
        } else if let Some((cause, help)) = message.split_once("; ") {
            Self::new(cause).help(help)
        } else {
            Self::new(message)
        };
        Self {
            span: error.span(),
            ..problem
        }
    }
}

/// Rewords serde's complaint, which `names` the unknown field and then the known ones in backticks.
fn unknown_field(names: &str) -> Problem {
    let mut names = names.split('`').skip(1).step_by(2);
    let typed = names.next().unwrap_or_default();
    let known: Vec<&str> = names.collect();

    let list = || format!("the fields here are {}", known.join(", "));
    let help = did_you_mean(typed, known.iter().copied()).unwrap_or_else(list);
    Problem::new(format!("unknown field `{typed}`")).help(help)
}

/// Gives the line and the column of the byte at `offset` in the file.
fn place_of(source: &Source, offset: usize) -> Place {
    let before = &source.text[..source.text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    Place::Line {
        file: source.path.clone(),
        line: before.matches('\n').count() + 1,
        column: before[line_start..].chars().count() + 1,
    }
}

/// Finds `word`, in any case, `within` a span of `text`, where it is not part of a longer word.
fn find_word(text: &str, word: &str, within: &Range<usize>) -> Option<Range<usize>> {
    let text = text.get(within.clone())?.to_ascii_lowercase();
    let word = word.to_ascii_lowercase();
    let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let stands_alone = |&at: &usize| {
        let has_neighbour =
            text[..at].ends_with(in_word) || text[at + word.len()..].starts_with(in_word);
        !word.starts_with(in_word) || !has_neighbour
    };

    let mut starts = text.match_indices(&word).map(|(at, _)| at);
    let start = within.start + starts.find(stands_alone)?;
    Some(start..start + word.len())
}
