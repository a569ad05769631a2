//! Compiles updates and deletes.

use indexmap::IndexMap;

use super::params::{Params, Sql, uniforms};
use super::row_state::{Domain, RowState};
use super::schedule::Schedule;
use super::{Clock, Context, Sample};
use crate::engine::RowFormat;
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::expr::sql::{Compiler, Draws, Scope, SqlError, Value, fold_name};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::{Spec, sections};

#[derive(Clone, Debug)]
pub enum Effect {
    /// The lanes of each row afterwards.
    Update(Vec<Node>),
    Delete,
    /// The rows come straight back, through this many writers.
    Reload(u64),
}

/// How many of the matching rows a statement hits.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    Fraction(f64),
    Rows(u64),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub name: String,
    pub effect: Effect,
    pub schedule: Schedule,
    pub params: Params,
    pub reach: Reach,
    pub mixing: u64,
    /// Tests of a row.
    pub matches: Node,
    pub hit: Node,
    /// Tests of a partition: whether it may hold a match, and whether the statement pays to scan it.
    pub may_match: Node,
    pub scans: Node,
    /// How rewritten rows are mixed. A delete puts those that it hits last.
    pub order: Vec<Node>,
}

/// A statement whose SQL has been read, but not yet compiled.
pub struct Parsed<'a> {
    entry: &'a Spanned<sections::Statement>,
    is_update: bool,
    sample: Sample,
    pub name: String,
    pub schedule: Schedule,
    pub filter: Sql,
    pub scan: Sql,
    set: Vec<(String, Sql)>,
}

/// Deletes first, as they run.
pub fn parse(file: &Spec, clock: Clock, sample: Sample) -> Checked<Vec<Parsed<'_>>> {
    let kinds = [("delete", &file.delete), ("update", &file.update)];
    let entries = kinds.into_iter().flat_map(|(kind, entries)| {
        (1..)
            .zip(entries)
            .map(move |(number, entry)| (kind, number, entry))
    });
    let mut parsed: Vec<Parsed> = Vec::new();
    for (kind, number, entry) in entries {
        let sections::Statement {
            name,
            at,
            every,
            from,
            until,
            filter,
            scan,
            set,
            reload,
            writers,
            ..
        } = entry.get_ref();
        let is_update = kind == "update";
        let reloads = !is_update && reload.as_ref().is_some_and(|reload| *reload.get_ref());
        match (set.first(), reload, writers) {
            (Some((_, value)), ..) if !is_update => {
                return Err(Problem::at(value, "a delete has no `set`"));
            }
            (_, Some(reload), _) if is_update => {
                return Err(Problem::at(reload, "only a delete can `reload`"));
            }
            (.., Some(writers)) if !reloads => {
                return Err(Problem::at(
                    writers,
                    "`writers` goes with a delete's reload = true",
                ));
            }
            _ => {}
        }
        let name = name
            .as_ref()
            .map_or(format!("{kind} {number}"), |name| name.0.clone());
        if parsed.iter().any(|other| other.name == name) {
            return Err(
                Problem::at(entry, format!("two statements are named `{name}`"))
                    .help("give each its own name"),
            );
        }
        let mut assignments: Vec<(String, Sql)> = Vec::new();
        for (column, text) in set.iter().map(|(column, text)| (fold_name(column), text)) {
            if assignments.iter().any(|(other, _)| *other == column) {
                return Err(
                    Problem::at(text, format!("`{column}` is set twice")).help("names ignore case")
                );
            }
            assignments.push((column, Sql::new(text)?));
        }
        let schedule = Schedule::new(clock, entry, (at, every.as_ref(), from, until))?;
        let (scan, filter) = (
            Sql::filter(scan.as_ref().or(filter.as_ref()))?,
            Sql::filter(filter.as_ref())?,
        );
        parsed.push(Parsed {
            entry,
            is_update,
            sample,
            name,
            schedule,
            filter,
            scan,
            set: assignments,
        });
    }
    Ok(parsed)
}

/// A statement's SQL in its own scope.
struct Bound {
    params: Params,
    scope: Scope,
    filter: Sql,
    scan: Sql,
    /// Differs by row and by firing.
    counter: Node,
    /// The value that each column is set to, and its present value, in one type.
    assignments: Vec<(String, [Value; 2])>,
}

impl Parsed<'_> {
    fn bind(
        &self,
        program: &mut Program,
        (columns, id, clock): (&Scope, Node, Clock),
        seed: u64,
    ) -> Checked<Bound> {
        let own_stream = stream(stream(seed, "statement"), &self.name);
        let (mut filter, mut scan, mut set) =
            (self.filter.clone(), self.scan.clone(), self.set.clone());
        let mut users: Vec<&mut Sql> = [&mut filter, &mut scan]
            .into_iter()
            .chain(set.iter_mut().map(|(_, sql)| sql))
            .collect();
        let (params, scope) = Params::bind(
            program,
            (columns, id, clock),
            &self.entry.get_ref().params,
            &mut users,
            own_stream,
        )?;
        let occurrence = program.uniform(uniforms::OCCURRENCE, Interval::FULL);
        let salt = program.hash64(own_stream, occurrence);
        let counter = program.binary(Binary::Add, salt, id);
        let sequence = self.sample.real_id(program, id);
        let assign = |(column, sql): (String, Sql)| {
            let draws = Draws {
                stream: stream(stream(own_stream, "set"), &column),
                counter,
                sequence,
            };
            let mut compiler = Compiler::new(program, &scope, Some(draws));
            let known = columns.columns.keys().map(String::as_str);
            let old = columns.columns.get(&column).ok_or_else(|| {
                SqlError::unknown("column", &column, known, "declare it under [columns]")
            });
            let both = old.and_then(|old| {
                let new = compiler.compile(&sql.expr)?;
                let new = compiler.assigned(&new, &old.ty)?;
                compiler.unify(&[new, old.clone()])
            });
            both.map(|both| (column, [both[0].clone(), both[1].clone()]))
                .map_err(|error| sql.blame(error))
        };
        let assignments = set.into_iter().map(assign).collect::<Checked<_>>()?;
        Ok(Bound {
            params,
            scope,
            filter,
            scan,
            counter,
            assignments,
        })
    }
}

/// What each updated column can come to hold: its values at birth, widened by applying every `set`
/// until nothing changes, or as often as statements fire.
pub fn domains(
    parsed: &[Parsed],
    program: &Program,
    (born, id, clock): (&Scope, Node, Clock),
    seed: u64,
) -> Checked<IndexMap<String, Domain>> {
    const MAX_RETYPINGS: u32 = 64;
    const MAX_WIDENINGS: u64 = 50_000;
    let updates: Vec<&Parsed> = parsed
        .iter()
        .filter(|statement| !statement.set.is_empty())
        .collect();
    let columns = updates
        .iter()
        .flat_map(|update| &update.set)
        .filter_map(|(name, _)| born.columns.get_key_value(name));
    let mut domains: IndexMap<String, Domain> = columns
        .map(|(name, value)| (name.clone(), Domain::of(program, value)))
        .collect();
    let (rounds, mut retypings): (u64, _) =
        (updates.iter().map(|update| update.schedule.in_run).sum(), 0);
    for round in 0.. {
        let (mut widened, mut retyped) = (None, false);
        for update in &updates {
            let (mut program, mut scope, mut input) =
                (program.clone(), born.clone(), RowFormat::MAX_LANES);
            for (name, domain) in &domains {
                let value = domain.value(|_, range| {
                    input += 1;
                    program.input(input, range)
                });
                scope.columns.insert(name.clone(), value);
            }
            let either = program.input(RowFormat::MAX_LANES, Interval::new(0, 1));
            let bound = update.bind(&mut program, (&scope, id, clock), seed)?;
            for ((name, both), (_, sql)) in bound.assignments.into_iter().zip(&update.set) {
                let value = Compiler::new(&mut program, &scope, None)
                    .first_of(&[either], &both)
                    .map_err(|error| sql.blame(error))?;
                let domain = Domain::of(&program, &value);
                if domain != domains[&name] {
                    (widened, retyped) = (Some(sql), retyped || domain.ty != domains[&name].ty);
                    domains[&name] = domain;
                }
            }
        }
        retypings += u32::from(retyped);
        match widened {
            Some(sql) if retypings > MAX_RETYPINGS || round > MAX_WIDENINGS => {
                return Err(Problem::at(
                    &sql.text,
                    "this makes new values each time that it runs, and no bound on them was found",
                )
                .help("bound it with least and greatest, or with left"));
            }
            Some(_) if retyped || round + 1 < rounds => {}
            _ => break,
        }
    }
    Ok(domains)
}

impl Context<'_> {
    pub fn statement(&mut self, parsed: &Parsed, state: &RowState) -> Checked<Statement> {
        let sections::Statement {
            fraction,
            rows,
            mixing,
            reload,
            writers,
            ..
        } = parsed.entry.get_ref();
        let reach = match (fraction, rows) {
            (Some(_), Some(rows)) => {
                return Err(Problem::at(
                    rows,
                    "a statement has `fraction` or `rows`, not both",
                ));
            }
            (_, Some(rows)) => Reach::Rows(rows.get_ref().0),
            (fraction, _) => Reach::Fraction(
                fraction
                    .as_ref()
                    .map_or(1.0, |fraction| fraction.get_ref().0),
            ),
        };
        let Bound {
            params,
            scope,
            filter,
            scan,
            counter,
            assignments,
        } = parsed.bind(self.program, (&self.scope, self.id, self.clock), self.seed)?;
        let matches = filter.matches(self.program, &scope)?;
        let (may_match, _) = self.prune(&filter, &scope)?;
        let scans = self.prune_and_warn(&scan, &scope, &format!("statement `{}`", parsed.name))?;

        let program = &mut *self.program;
        let (bits, threshold) = (
            program.hash64(stream(params.stream, "hit"), counter),
            program.uniform(uniforms::THRESHOLD, Interval::FULL),
        );
        let chosen = program.binary(Binary::Less, bits, threshold);
        let hit = if matches!(reach, Reach::Fraction(1.0)) {
            matches
        } else {
            program.and(matches, chosen)
        };
        let mut order = vec![
            program.hash32(stream(params.stream, "mix"), counter),
            self.id,
        ];
        let effect = if parsed.is_update {
            let values: Vec<(String, Value)> = assignments
                .into_iter()
                .map(|(column, [new, _])| (column, new))
                .collect();
            Effect::Update(if values.is_empty() {
                Vec::new()
            } else {
                state.changed(program, hit, &values)
            })
        } else {
            order.insert(0, hit);
            match reload.as_ref().is_some_and(|reload| *reload.get_ref()) {
                true => Effect::Reload(writers.as_ref().map_or(1, |writers| writers.get_ref().0)),
                false => Effect::Delete,
            }
        };
        let (name, schedule) = (parsed.name.clone(), parsed.schedule);
        Ok(Statement {
            name,
            effect,
            schedule,
            params,
            reach,
            mixing: mixing.0,
            matches,
            hit,
            may_match,
            scans,
            order,
        })
    }
}
