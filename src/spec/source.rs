//! A scenario's text with its `--set` overrides, and how to point at a mistake in either.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Spec;
use crate::Error;
use crate::base::error::did_you_mean;
use crate::expr::sql::SqlError;

/// A mistake, before it is rendered.
#[derive(Debug)]
pub struct Problem {
    place: Option<Range<usize>>,
    cause: String,
    help: Option<String>,
    /// A word within `place` to point at instead.
    near: Option<String>,
}

pub type Checked<T> = Result<T, Problem>;

impl Problem {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            place: None,
            cause: cause.into(),
            help: None,
            near: None,
        }
    }

    pub fn at<T>(place: &Spanned<T>, cause: impl Into<String>) -> Self {
        Self {
            place: Some(place.span()),
            ..Self::new(cause)
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn in_sql<T>(place: &Spanned<T>) -> impl Fn(SqlError) -> Self {
        |SqlError { cause, help, near }| Self {
            place: Some(place.span()),
            cause,
            help,
            near,
        }
    }
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        let (cause, help) = match error.message().strip_prefix("unknown field ") {
            Some(rest) => {
                let mut names = rest.split('`').skip(1).step_by(2);
                let typed = names.next().unwrap_or_default();
                let known: Vec<&str> = names.collect();
                let list = || format!("the fields here are {}", known.join(", "));
                let help = did_you_mean(typed, known.iter().copied()).unwrap_or_else(list);
                (format!("unknown field `{typed}`"), Some(help))
            }
            None => match error.message().split_once("; ") {
                Some((cause, help)) => (cause.to_owned(), Some(help.to_owned())),
                None => (error.message().to_owned(), None),
            },
        };
        Self {
            place: error.span(),
            cause,
            help,
            near: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: String,
    pub text: String,
    pub overrides: Vec<String>,
}

impl Source {
    pub fn parse(&self) -> Checked<Spec> {
        let mut root = DeTable::parse(&self.text)?;
        for (index, setting) in self.overrides.iter().enumerate() {
            // Places past the end of the text stand for the overrides.
            let place = self.text.len() + 1 + index..self.text.len() + 2 + index;
            let fail = |cause| Problem {
                place: Some(place.clone()),
                ..Problem::new(cause)
            };
            set(root.get_mut(), setting, &place).map_err(fail)?;
        }
        Ok(serde::Deserialize::deserialize(
            toml::de::Deserializer::from(root),
        )?)
    }

    pub fn render(&self, problem: Problem) -> Error {
        let Problem {
            place,
            cause,
            help,
            near,
        } = problem;
        let mut report = Group::with_title(Level::ERROR.primary_title(&cause));
        let place = place.filter(|place| place.end > 0);
        let setting = place
            .as_ref()
            .and_then(|place| place.start.checked_sub(self.text.len() + 1));
        let setting = setting.map(|index| format!("--set {}", self.overrides[index]));
        report = match (&setting, place) {
            (Some(setting), _) => report.element(annotate_snippets::Origin::path(setting)),
            (None, None) => report.element(annotate_snippets::Origin::path(&self.path)),
            (None, Some(place)) => {
                let place = near
                    .and_then(|word| self.find(&word, &place))
                    .unwrap_or(place);
                let snippet = Snippet::source(&self.text).path(&self.path);
                report.element(snippet.annotation(AnnotationKind::Primary.span(place)))
            }
        };
        let report = report.elements(help.iter().map(|help| Level::HELP.message(help)));
        let rendered = Renderer::plain().render(&[report]);
        Error::Scenario(rendered.trim_start_matches("error: ").to_owned())
    }

    fn find(&self, word: &str, within: &Range<usize>) -> Option<Range<usize>> {
        let text = self.text.get(within.clone())?.to_ascii_lowercase();
        let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let alone = |&(at, found): &(usize, &str)| {
            !found.starts_with(in_word)
                || !(text[..at].ends_with(in_word) || text[at + found.len()..].starts_with(in_word))
        };
        let (at, _) = text.match_indices(&word.to_ascii_lowercase()).find(alone)?;
        Some(within.start + at..within.start + at + word.len())
    }
}

/// Applies `path=value`. An item of a list is named by its index or its `name`.
fn set<'a>(
    mut table: &mut DeTable<'a>,
    setting: &'a str,
    place: &Range<usize>,
) -> Result<(), String> {
    let (path, text) = setting
        .split_once('=')
        .ok_or("expected path=value, such as existing.rows=2B")?;
    let (mut steps, text) = (path.split('.').map(str::trim), text.trim());
    let is_sql_string = text.starts_with('\'')
        && steps
            .clone()
            .any(|step| matches!(step, "columns" | "params" | "set"));
    let parsed = DeValue::parse(text).ok().filter(|_| !is_sql_string);
    let value = relocate(
        parsed.map_or(DeValue::String(text.into()), Spanned::into_inner),
        place,
    );

    let mut step = steps.next().unwrap_or_default();
    while let Some(mut next) = steps.next() {
        let empty = || relocate(DeValue::Table(DeTable::new()), place);
        let is_list = matches!(step, "load" | "update" | "delete" | "query" | "layout");
        if is_list && !table.contains_key(step) {
            return Err(format!("the scenario has no [[{step}]]"));
        }
        let mut inner = table
            .entry(Spanned::new(place.clone(), step.into()))
            .or_insert_with(empty)
            .get_mut();
        if let DeValue::Array(items) = inner {
            let named = |item: &Spanned<DeValue>| {
                item.get_ref()
                    .get("name")
                    .and_then(|name| name.get_ref().as_str())
                    == Some(next)
            };
            let index = items
                .iter()
                .position(named)
                .or(next.parse().ok())
                .filter(|&index| index < items.len());
            let missing = || {
                format!(
                    "no [[{step}]] is named or numbered `{next}`; there are {}, numbered from 0",
                    items.len()
                )
            };
            inner = {
                let index = index.ok_or_else(missing)?;
                items.as_mut()[index].get_mut()
            };
            next = steps
                .next()
                .ok_or_else(|| format!("name a field, such as {step}.0.name"))?;
        }
        let DeValue::Table(fields) = inner else {
            return Err(format!("`{step}` has no fields"));
        };
        (table, step) = (fields, next);
    }
    // Names of columns ignore case, so the spelling that the file uses is the one to replace.
    let spelled = table
        .keys()
        .find(|key| key.get_ref().eq_ignore_ascii_case(step))
        .map(|key| key.get_ref().clone());
    table.insert(
        Spanned::new(place.clone(), spelled.unwrap_or(step.into())),
        value,
    );
    Ok(())
}

fn relocate<'a>(value: DeValue<'a>, place: &Range<usize>) -> Spanned<DeValue<'a>> {
    let inner = |value: Spanned<DeValue<'a>>| relocate(value.into_inner(), place);
    let moved = match value {
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(inner).collect()),
        DeValue::Table(fields) => {
            let fields = fields
                .into_iter()
                .map(|(key, value)| (Spanned::new(place.clone(), key.into_inner()), inner(value)));
            DeValue::Table(fields.collect())
        }
        scalar => scalar,
    };
    Spanned::new(place.clone(), moved)
}
