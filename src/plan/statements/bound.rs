//! Binds a parsed statement to the table's columns: compiles its parameters and the values it sets.
//!
//! An update is bound many times on scratch programs, to find what its columns can come to hold,
//! and then once more on the real program.

use super::parsed::{Parsed, SetClause};
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::expr::sql::{self, Compiler, Draws, Scope, Value};
use crate::plan::columns::find_column;
use crate::plan::params::{Binding, Params, Sql, TableScope, uniforms};
use crate::spec::source::Checked;

/// A statement whose parameters and new values are compiled, and whose filters are ready to be.
pub struct Bound {
    pub params: Params,
    /// The columns and parameters that its filters compile against.
    pub scope: Scope,
    /// The filter on its rows, with any lists of parameters written out.
    pub filter: Sql,
    /// The filter on the partitions that it scans, likewise.
    pub scan: Sql,
    /// What its random choices are hashed from. It differs from row to row, and from firing to
    /// firing.
    pub counter: Node,
    pub assignments: Vec<Assignment>,
}

/// What an update does to one column. The two values have been brought to one type.
pub struct Assignment {
    pub clause: SetClause,
    /// The value that the column is set to.
    pub new: Value,
    /// The value that it had before.
    pub old: Value,
}

impl Parsed<'_> {
    /// Compiles the statement's parameters and new values into `program`, against the columns of
    /// `table`.
    pub(super) fn bind(
        &self,
        program: &mut Program,
        table: TableScope,
        seed: u64,
    ) -> Checked<Bound> {
        let statement_stream = stream(stream(seed, "statement"), &self.name);

        // Binding writes out the lists in the SQL, so it works on copies.
        let mut filter = self.filter.clone();
        let mut scan = self.scan.clone();
        let mut set = self.set.clone();
        let mut users = vec![&mut filter, &mut scan];
        users.extend(set.iter_mut().map(|clause| &mut clause.sql));
        let declarations = &self.section.params;
        let Binding { params, scope } =
            Params::bind(program, table, declarations, &mut users, statement_stream)?;

        let occurrence = program.uniform(uniforms::OCCURRENCE, Interval::FULL);
        let salt = program.hash64(statement_stream, occurrence);
        let counter = program.binary(Binary::Add, salt, table.id);
        let real_id = self.sample.real_id(program, table.id);

        let mut assignments = Vec::new();
        for clause in set {
            let draws = Draws {
                stream: stream(stream(statement_stream, "set"), &clause.column),
                counter,
                sequence: real_id,
            };
            let [new, old] = new_and_old(program, &scope, draws, &clause)
                .map_err(|error| clause.sql.blame(error))?;
            assignments.push(Assignment { clause, new, old });
        }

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

/// Compiles the value that `clause` sets. Returns it and the column's present value, in one type.
fn new_and_old(
    program: &mut Program,
    scope: &Scope,
    draws: Draws,
    clause: &SetClause,
) -> sql::Result<[Value; 2]> {
    let old = find_column(scope, &clause.column)?;

    let mut compiler = Compiler::new(program, scope, Some(draws));
    let computed = compiler.compile(&clause.sql.expr)?;
    let new = compiler.assigned(&computed, &old.ty)?;

    let unified = compiler.unify(&[new, old.clone()])?;
    Ok(unified.try_into().expect("two values were unified"))
}
