//! The parameters of a query or a statement, which its SQL writes as `:name`.
//!
//! Each time that the query or statement runs, the host draws their values from random live rows.
//! The values enter the program as uniforms, which are numbered inputs that are the same for all
//! rows.

mod sources;
mod sql;

use std::collections::BTreeSet;

use self::sources::Sources;
pub use self::sql::Sql;
use super::{Clock, MAX_EVENTS};
use crate::expr::program::{Interval, Node, Program};
use crate::expr::sql::{Scope, SqlError, Value, fold_name};
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};

/// What each of the program's uniforms stands for.
pub mod uniforms {
    /// The instant at which the query or statement runs.
    pub const NOW: usize = 0;
    /// Which draw of a query, or which firing of a statement, this is.
    pub const OCCURRENCE: usize = 1;
    /// A statement hits the matching rows whose hash is below this.
    pub const THRESHOLD: usize = 2;
    /// This and those after it hold the words and then the NULL flag of each parameter's value.
    pub const PARAMS: usize = 3;
}

/// What the SQL of a query or a statement can see before it has any parameters.
#[derive(Clone, Copy)]
pub struct TableScope<'a> {
    /// The table's columns.
    pub scope: &'a Scope,
    /// The row's id.
    pub id: Node,
    /// The span of the run, which `current_timestamp` lies in.
    pub clock: Clock,
}

/// One parameter, and how its value is drawn.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// The value that a live row offers for it.
    pub source: Value,
    /// How many distinct values it holds, if it is a list.
    pub count: Option<usize>,
}

/// All the parameters of one query or statement.
#[derive(Clone, Debug)]
pub struct Params {
    /// The parameters, in the order of their uniforms.
    pub each: Vec<Param>,
    /// This is 1 for a row that they cannot be drawn from, such as one that has NULL in a column
    /// that they read.
    pub row_is_unusable: Node,
    /// The random stream of the query or statement, from which all its draws derive.
    pub stream: u64,
}

/// The parameters of a query or a statement, and the scope that its SQL compiles in.
pub struct Binding {
    pub params: Params,
    /// The table's columns, the clock, and each parameter as the uniforms that will hold its value.
    pub scope: Scope,
}

impl Params {
    /// Finds the parameters that the expressions in `users` mention, compiles how each is drawn,
    /// and gives each its uniforms.
    ///
    /// It also rewrites `x in (:list)`, in those expressions, to name every item of the list.
    pub fn bind(
        program: &mut Program,
        table: TableScope,
        declarations: &sections::Params,
        users: &mut [&mut Sql],
        owner_stream: u64,
    ) -> Checked<Binding> {
        let run_span = Interval::new(table.clock.start, table.clock.end);
        let now = program.uniform(uniforms::NOW, run_span);
        let occurrence = program.uniform(uniforms::OCCURRENCE, Interval::new(0, MAX_EVENTS as i64));

        let mut sources = Sources::new(table, now, occurrence, owner_stream);
        for (spelling, entry) in declarations {
            sources.declare(program, spelling, entry)?;
        }

        let mentioned: BTreeSet<String> = users
            .iter()
            .flat_map(|user| user.expr.params())
            .map(str::to_owned)
            .collect();

        let mut scope = Scope {
            now: Some(now),
            ..table.scope.clone()
        };
        let mut next_uniform = uniforms::PARAMS;
        let mut each = Vec::new();
        for name in &mentioned {
            let param = Param::find(name, &sources, users)?;
            for item in param.item_names() {
                let value = as_uniforms(program, &param.source, &mut next_uniform);
                scope.params.insert(item, value);
            }
            if let Some(count) = param.count {
                spread_list(name, count, users)?;
            }
            each.push(param);
        }
        check_all_used(declarations, &mentioned, &sources)?;

        let params = Self {
            each,
            row_is_unusable: reads_a_null(program, table, &mentioned, &sources),
            stream: owner_stream,
        };
        Ok(Binding { params, scope })
    }
}

impl Param {
    /// Looks up how `:name` is drawn. If nothing says, it blames the first of `users` to mention
    /// it.
    fn find(name: &str, sources: &Sources, users: &[&mut Sql]) -> Checked<Self> {
        let Some(source) = sources.scope.params.get(name) else {
            let known = sources.scope.params.keys().map(String::as_str);
            let help = format!("define it: params.{name} = \"uniform(1, 30)\"");
            let error = SqlError::unknown("parameter", name, known, &help);
            let user = users.iter().find(|user| user.uses_param(name));
            return Err(user.expect("the name came from a user").blame(error));
        };

        Ok(Self {
            name: name.to_owned(),
            source: source.clone(),
            count: sources.declared.get(name).copied().flatten(),
        })
    }

    /// Returns the names by which SQL finds its values: its own, or `name#0`, `name#1` and so on
    /// for the items of a list.
    fn item_names(&self) -> Vec<String> {
        let name = &self.name;
        match self.count {
            Some(count) => (0..count).map(|item| format!("{name}#{item}")).collect(),
            None => vec![name.clone()],
        }
    }
}

/// Returns a value with the type and ranges of `source`, whose words and NULL flag are read from
/// the next free uniforms.
fn as_uniforms(program: &mut Program, source: &Value, next_uniform: &mut usize) -> Value {
    let mut uniform_for = |node: Node| {
        let uniform = program.uniform(*next_uniform, program.range(node));
        *next_uniform += 1;
        uniform
    };
    let words = source.words.iter().map(|&word| uniform_for(word)).collect();
    let null = uniform_for(source.null);
    Value {
        ty: source.ty.clone(),
        words,
        null,
    }
}

/// Writes out each `x in (:name)` with the list's `count` items, and refuses any other use of the
/// list.
fn spread_list(name: &str, count: usize, users: &mut [&mut Sql]) -> Checked<()> {
    for user in users {
        user.expr.spread(name, count);
        if user.uses_param(name) {
            let error = SqlError::new(format!("`{name}` is a list"))
                .help(format!("write column in (:{name})"))
                .near(name);
            return Err(user.blame(error));
        }
    }
    Ok(())
}

/// Refuses a declared parameter that is not `mentioned` in the SQL, and that no other parameter
/// uses.
fn check_all_used(
    declarations: &sections::Params,
    mentioned: &BTreeSet<String>,
    sources: &Sources,
) -> Checked<()> {
    for (spelling, entry) in declarations {
        let name = fold_name(spelling);
        if !mentioned.contains(&name) && !sources.referenced.contains(&name) {
            let cause = format!("the parameter `{spelling}` is never used");
            let help = format!("write :{spelling} in `where`, or remove it");
            return Err(Problem::at(entry, cause).help(help));
        }
    }
    Ok(())
}

/// Returns a node that is 1 for a row with a NULL in any column that a single value is drawn from.
fn reads_a_null(
    program: &mut Program,
    table: TableScope,
    mentioned: &BTreeSet<String>,
    sources: &Sources,
) -> Node {
    // A parameter that is not declared is drawn from the column of its name.
    let undeclared = mentioned
        .iter()
        .filter(|name| !sources.declared.contains_key(*name));
    let columns: BTreeSet<&String> = undeclared.chain(&sources.columns_read).collect();

    let mut any_null = program.constant(0);
    for column in columns {
        any_null = program.or(any_null, table.scope.columns[column].null);
    }
    any_null
}
