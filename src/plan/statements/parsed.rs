//! Checks the fields of each `[[update]]` and `[[delete]]`, and parses its SQL.
//!
//! This comes before the columns are compiled, as the way that a row is stored depends on what
//! updates can set.

use crate::expr::sql::fold_name;
use crate::plan::params::Sql;
use crate::plan::schedule::When;
use crate::plan::{Clock, Sample, Schedule};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::{Spec, sections};

/// Which of the two lists of statements an entry is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Delete,
    Update,
}

/// A statement whose SQL has been parsed, but not yet compiled.
pub struct Parsed<'a> {
    /// The statement as it was written.
    pub(super) section: &'a sections::Statement,
    pub(super) verb: Verb,
    /// The share of the table's rows that the run simulates.
    pub(super) sample: Sample,
    pub name: String,
    pub schedule: Schedule,
    /// The filter that says which rows it may hit.
    pub filter: Sql,
    /// The filter that says which partitions it pays to scan. By default it is the same one.
    pub scan: Sql,
    /// What an update sets. It is empty for a delete, and may be for an update too.
    pub(super) set: Vec<SetClause>,
}

/// One `column = expression` of an update.
#[derive(Clone)]
pub struct SetClause {
    /// The folded name of the column.
    pub column: String,
    pub sql: Sql,
}

/// Parses every statement. Deletes come first, as they run first when both fire at one instant.
pub fn parse(spec: &Spec, clock: Clock, sample: Sample) -> Checked<Vec<Parsed<'_>>> {
    let mut statements: Vec<Parsed> = Vec::new();
    for verb in [Verb::Delete, Verb::Update] {
        for (number, entry) in (1..).zip(verb.entries(spec)) {
            let section = entry.get_ref();
            check_fields_apply(section, verb)?;

            let name = match &section.name {
                Some(name) => name.0.clone(),
                None => format!("{} {number}", verb.word()),
            };
            if statements.iter().any(|other| other.name == name) {
                let cause = format!("two statements are named `{name}`");
                return Err(Problem::at(entry, cause).help("give each its own name"));
            }

            let set = parse_set(section)?;
            let when = When {
                at: section.at.as_ref(),
                every: section.every.as_ref(),
                from: section.from.as_ref(),
                until: section.until.as_ref(),
            };
            let schedule = Schedule::new(clock, entry, when)?;
            let scan = Sql::parse_filter(section.scan.as_ref().or(section.filter.as_ref()))?;
            let filter = Sql::parse_filter(section.filter.as_ref())?;

            statements.push(Parsed {
                section,
                verb,
                sample,
                name,
                schedule,
                filter,
                scan,
                set,
            });
        }
    }
    Ok(statements)
}

impl Verb {
    fn word(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Update => "update",
        }
    }

    fn entries(self, spec: &Spec) -> &[Spanned<sections::Statement>] {
        match self {
            Self::Delete => &spec.delete,
            Self::Update => &spec.update,
        }
    }
}

/// Whether a statement says `reload = true`: that the rows it deletes come straight back.
pub fn reloads(section: &sections::Statement) -> bool {
    let reload = section.reload.as_ref();
    reload.is_some_and(|reload| *reload.get_ref())
}

/// Refuses a field that means nothing for this kind of statement.
fn check_fields_apply(section: &sections::Statement, verb: Verb) -> Checked<()> {
    if verb == Verb::Delete
        && let Some((_, value)) = section.set.first()
    {
        return Err(Problem::at(value, "a delete has no `set`"));
    }
    if verb == Verb::Update
        && let Some(reload) = &section.reload
    {
        return Err(Problem::at(reload, "only a delete can `reload`"));
    }
    if let Some(writers) = &section.writers
        && !reloads(section)
    {
        let cause = "`writers` goes with a delete's reload = true";
        return Err(Problem::at(writers, cause));
    }
    Ok(())
}

/// Parses what a statement sets, and refuses a column that it sets twice.
fn parse_set(section: &sections::Statement) -> Checked<Vec<SetClause>> {
    let mut clauses: Vec<SetClause> = Vec::new();
    for (spelling, text) in &section.set {
        let column = fold_name(spelling);
        if clauses.iter().any(|other| other.column == column) {
            let cause = format!("`{column}` is set twice");
            return Err(Problem::at(text, cause).help("names ignore case"));
        }
        let sql = Sql::parse(text)?;
        clauses.push(SetClause { column, sql });
    }
    Ok(clauses)
}
