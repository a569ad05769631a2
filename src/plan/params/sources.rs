//! Compiles the expressions that parameters are drawn from.

use std::collections::{BTreeSet, HashMap};

use super::TableScope;
use crate::expr::program::{Binary, Node, Program, stream};
use crate::expr::sql::{self, Compiler, Draws, Scope, fold_name};
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;

/// What each parameter of one query or statement can be drawn from.
///
/// A declared parameter, such as `params.days = "uniform(1, 30)"`, is drawn from its expression,
/// which may use the columns of a random live row and the parameters declared before it. Any other
/// is drawn from the column of the same name.
pub struct Sources {
    /// The table's columns, with a parameter for each column and each declaration so far.
    pub scope: Scope,
    /// The folded name of each declared parameter, with its length if it is a list.
    pub declared: HashMap<String, Option<usize>>,
    /// The parameters that the expressions of other parameters use.
    pub referenced: BTreeSet<String>,
    /// The columns that declared parameters, other than lists, are drawn from.
    pub columns_read: BTreeSet<String>,
    /// The row's id.
    id: Node,
    /// Which draw of the query, or which firing of the statement, this is.
    occurrence: Node,
    /// The random stream of the query or statement.
    owner_stream: u64,
}

impl Sources {
    /// Starts with no declarations, so that only columns can be drawn from.
    pub fn new(table: TableScope, now: Node, occurrence: Node, owner_stream: u64) -> Self {
        let scope = Scope {
            params: table.scope.columns.clone(),
            now: Some(now),
            ..table.scope.clone()
        };
        Self {
            scope,
            declared: HashMap::new(),
            referenced: BTreeSet::new(),
            columns_read: BTreeSet::new(),
            id: table.id,
            occurrence,
            owner_stream,
        }
    }

    /// Compiles the declaration of one parameter, which later declarations can then use.
    pub fn declare(
        &mut self,
        program: &mut Program,
        spelling: &str,
        entry: &Spanned<sections::Param>,
    ) -> Checked<()> {
        let name = fold_name(spelling);
        let param = entry.get_ref();
        let is_list = param.count.is_some();
        let expr = sql::parse(&param.draw).map_err(Problem::in_sql(entry))?;

        // A single value is drawn once an occurrence. A list is filled from many rows, so each row
        // must offer it another value.
        let salt = program.hash64(self.owner_stream, self.occurrence);
        let counter = if is_list {
            program.binary(Binary::Add, salt, self.id)
        } else {
            self.occurrence
        };
        let draws = Draws {
            stream: stream(self.owner_stream, &name),
            counter,
            sequence: self.occurrence,
        };
        let value = Compiler::new(program, &self.scope, Some(draws))
            .compile(&expr)
            .map_err(Problem::in_sql(entry))?;

        // A list passes over NULLs as it is filled, so its columns rule out no row.
        if !is_list {
            let undeclared = expr
                .params()
                .filter(|used| !self.declared.contains_key(*used));
            let columns = expr.columns().chain(undeclared);
            self.columns_read.extend(columns.map(str::to_owned));
        }
        self.referenced.extend(expr.params().map(str::to_owned));

        self.scope.params.insert(name.clone(), value);
        self.declared.insert(name, param.count);
        Ok(())
    }
}
