//! Finds the domain of each updated column: the type and the range of all that it can come to hold.
//!
//! A row stores an updated value in as few bits as its domain needs. An update can read the column
//! that it sets, as in `n = n + 1`, so a domain may widen each time that the update fires.

use indexmap::IndexMap;

use super::parsed::Parsed;
use crate::engine::RowFormat;
use crate::expr::program::{Interval, Program};
use crate::expr::sql::{Compiler, Scope};
use crate::plan::params::{Sql, TableScope};
use crate::plan::row_state::Domain;
use crate::spec::source::{Checked, Problem};

/// The search gives up after this many rounds that changed the type of a column, as one does when
/// a string grows longer.
const MAX_RETYPINGS: u32 = 64;
/// It also gives up after this many rounds in all.
const MAX_ROUNDS: u64 = 50_000;

/// The input of a scratch program that chooses between a column's new value and its old one.
/// The inputs before it hold a row, and those after it stand for the updated columns.
const CHOICE_INPUT: usize = RowFormat::MAX_LANES;

/// Returns the domain of each column that `statements` set, by folded name.
///
/// Domains start from the columns as rows are `loaded` with them. Each round then applies every
/// update to them, until nothing changes or there has been a round for every firing of an update.
pub fn domains(
    statements: &[Parsed],
    program: &Program,
    loaded: TableScope,
    seed: u64,
) -> Checked<IndexMap<String, Domain>> {
    let updates: Vec<&Parsed> = statements
        .iter()
        .filter(|statement| !statement.set.is_empty())
        .collect();
    let firings: u64 = updates.iter().map(|update| update.schedule.in_run).sum();

    let mut search = DomainSearch {
        program,
        loaded,
        seed,
        domains: IndexMap::new(),
    };
    for clause in updates.iter().flat_map(|update| &update.set) {
        // An unknown column is refused when its update is bound.
        if let Some(value) = loaded.scope.columns.get(&clause.column) {
            let domain = Domain::of(program, value);
            search.domains.insert(clause.column.clone(), domain);
        }
    }

    let mut retypings = 0;
    for round in 0.. {
        let mut changes = Changes::default();
        for update in &updates {
            search.widen_by(update, &mut changes)?;
        }
        let Some(last_to_widen) = changes.last_to_widen else {
            break;
        };

        retypings += u32::from(changes.is_retyped);
        if retypings > MAX_RETYPINGS || round > MAX_ROUNDS {
            let cause =
                "this makes new values each time that it runs, and no bound on them was found";
            return Err(Problem::at(&last_to_widen.text, cause)
                .help("bound it with least and greatest, or with left"));
        }

        // A range need only cover the firings that happen, but a type has to settle.
        let covers_every_firing = round + 1 >= firings;
        if covers_every_firing && !changes.is_retyped {
            break;
        }
    }
    Ok(search.domains)
}

/// What one round of the search changed.
#[derive(Default)]
struct Changes {
    /// The last expression that widened a domain, if any did.
    last_to_widen: Option<Sql>,
    /// Whether the type of some column changed, and not only its range.
    is_retyped: bool,
}

/// The domains found so far, and what it takes to widen them.
struct DomainSearch<'a> {
    /// The program that computes the columns of a row as it is loaded.
    program: &'a Program,
    /// Those columns.
    loaded: TableScope<'a>,
    seed: u64,
    domains: IndexMap<String, Domain>,
}

impl DomainSearch<'_> {
    /// Widens the domains to take in whatever one more firing of `update` could set.
    fn widen_by(&mut self, update: &Parsed, changes: &mut Changes) -> Checked<()> {
        let mut scratch = self.program.clone();
        let scope = self.scope_of_any_values(&mut scratch);
        let choice = scratch.input(CHOICE_INPUT, Interval::new(0, 1));

        let table = TableScope {
            scope: &scope,
            ..self.loaded
        };
        let bound = update.bind(&mut scratch, table, self.seed)?;

        for assignment in bound.assignments {
            // The update may or may not hit a row, so the domain must hold both values.
            let clause = assignment.clause;
            let either = Compiler::new(&mut scratch, &scope, None)
                .first_of(&[choice], &[assignment.new, assignment.old])
                .map_err(|error| clause.sql.blame(error))?;
            let widened = Domain::of(&scratch, &either);

            let domain = &mut self.domains[&clause.column];
            if widened != *domain {
                changes.is_retyped |= widened.ty != domain.ty;
                changes.last_to_widen = Some(clause.sql);
                *domain = widened;
            }
        }
        Ok(())
    }

    /// Returns the table's columns, with each updated one replaced by new inputs of `scratch` that
    /// range over its whole domain.
    fn scope_of_any_values(&self, scratch: &mut Program) -> Scope {
        let mut scope = self.loaded.scope.clone();
        let mut last_input = CHOICE_INPUT;
        for (name, domain) in &self.domains {
            let value = domain.value(|_, range| {
                last_input += 1;
                scratch.input(last_input, range)
            });
            scope.columns.insert(name.clone(), value);
        }
        scope
    }
}
