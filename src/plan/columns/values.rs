//! Compiles the definitions of the columns into nodes that compute their values from a row's id.

use indexmap::IndexMap;

use super::{ARRIVAL_NAMES, Column, Definition, Definitions, Formula, is_arrival_time};
use crate::expr::program::{Node, Program, stream};
use crate::expr::sql::{self, Compiler, Draws, Expr, Scope, Type, Value};
use crate::input;
use crate::plan::arrivals::Origin;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};

impl Definitions {
    /// Compiles every column to the value that it has when a row is loaded, before any update.
    ///
    /// The row's `id` and its `real_id` differ only in a sampled run, where the real id is that of
    /// the row in the whole table.
    pub fn compile(
        &self,
        spec: &Spec,
        program: &mut Program,
        origin: &Origin,
        id: Node,
        real_id: Node,
    ) -> Checked<IndexMap<String, Column>> {
        let mut compiler = ColumnCompiler {
            program,
            origin,
            scope: Scope::default(),
            seed: spec.seed as u64,
            id,
            real_id,
        };

        // The built-in times are added to the program only if some expression asks for them.
        if self.exprs().any(Expr::reads_clock) {
            compiler.add_clock();
        }
        if self.exprs().flat_map(Expr::columns).any(is_arrival_time) {
            check_existing_covers(spec)?;
            compiler.add_event_time();
        }

        for name in self.dependency_order()? {
            compiler.add_column(name, &self.columns[name])?;
        }

        let mut columns = IndexMap::new();
        for (name, definition) in &self.columns {
            let column = Column {
                name: definition.spelling.replace('"', ""),
                value: compiler.scope.columns[name].clone(),
                is_updated: false,
            };
            columns.insert(name.clone(), column);
        }
        Ok(columns)
    }

    /// Lists every expression of every column.
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.columns
            .values()
            .flat_map(|definition| &definition.formulas)
            .map(|formula| &formula.expr)
    }
}

/// Refuses an existing table that does not say what span its `event_time` lies in.
fn check_existing_covers(spec: &Spec) -> Checked<()> {
    if let Some(existing) = &spec.existing
        && existing.get_ref().covers.is_none()
    {
        let cause = "the existing rows need `covers` for their event_time";
        return Err(
            Problem::at(existing, cause).help("say how much time they span: covers = \"3 years\"")
        );
    }
    Ok(())
}

/// Compiles columns one at a time, each in the scope of those before it.
struct ColumnCompiler<'a, 'loads> {
    program: &'a mut Program,
    /// Tells which load a row came in.
    origin: &'a Origin<'loads>,
    /// The columns and built-in times that have been compiled so far.
    scope: Scope,
    seed: u64,
    id: Node,
    real_id: Node,
}

impl ColumnCompiler<'_, '_> {
    /// Makes `current_timestamp` and its kin give the instant at which the row was loaded.
    fn add_clock(&mut self) {
        self.scope.now = Some(self.origin.commit(self.program));
    }

    /// Puts the row's `event_time` in scope, under both of its names.
    fn add_event_time(&mut self) {
        let time = self.origin.event_time(self.program, self.seed);
        let value = Value {
            ty: Type::Timestamp,
            words: vec![time],
            null: self.program.constant(0),
        };
        for name in ARRIVAL_NAMES {
            self.scope.columns.insert(name.to_owned(), value.clone());
        }
    }

    /// Compiles a column and puts it in scope. An override wins over the general formula, and a
    /// replayed value wins over both.
    fn add_column(&mut self, name: &str, definition: &Definition) -> Checked<()> {
        // The stream depends only on the name, so adding a column changes the values of no other.
        let draws = Draws {
            stream: stream(stream(self.seed, "column"), name),
            counter: self.id,
            sequence: self.real_id,
        };

        let mut value = None;
        for formula in &definition.formulas {
            let compiled = self.apply_formula(formula, draws, value);
            value = Some(compiled.map_err(Problem::in_sql(&formula.text))?);
        }
        if let Some(replayed) = &definition.replayed {
            let compiled = self.apply_replayed(replayed, value);
            value = Some(compiled.map_err(Problem::in_sql(&definition.place))?);
        }

        let value = value.expect("a column has a formula or is replayed");
        self.scope.columns.insert(name.to_owned(), value);
        Ok(())
    }

    /// Returns the value of `formula` for the rows that it applies to, and `otherwise` for the
    /// rest.
    fn apply_formula(
        &mut self,
        formula: &Formula,
        draws: Draws,
        otherwise: Option<Value>,
    ) -> sql::Result<Value> {
        let applies = formula
            .feed
            .map(|feed| self.origin.is_from_feed(self.program, feed));

        let mut compiler = Compiler::new(self.program, &self.scope, Some(draws));
        let value = compiler.compile(&formula.expr)?;
        match (applies, otherwise) {
            (Some(applies), Some(otherwise)) => compiler.first_of(&[applies], &[value, otherwise]),
            _ => Ok(value),
        }
    }

    /// Returns the value from the files for a replayed row, and `generated` for any other.
    fn apply_replayed(
        &mut self,
        replayed: &input::Column,
        generated: Option<Value>,
    ) -> sql::Result<Value> {
        let program = &mut *self.program;
        let is_replayed = self.origin.is_replayed(program);
        let position = self.origin.position_in_files(program, self.real_id);

        let mut branches = vec![replayed.at(program, position)];
        if let Some(generated) = generated {
            branches.push(generated);
        }
        Compiler::new(program, &self.scope, None).first_of(&[is_replayed], &branches)
    }
}
