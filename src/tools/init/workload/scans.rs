//! Finds where a statement reads the table, and the conditions that it reads it under.
//!
//! A subquery that only passes the table's rows on lets the conditions outside it prune too. So a
//! scan stays *open*, and gathers conditions on its way out, until it meets a join, an aggregate, a
//! limit or the end of the statement. Then it is *finished*.

use std::ops::Range;
use std::rc::Rc;

use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, InTarget, JoinConstraint, JoinOperator, ObjectName,
    OrderByKind, Query, Select, SelectItem, SetExpr, Statement, TableAlias, TableFactor,
    TableWithJoins,
};

use crate::expr::sql::{Identifier, fold_name};
use crate::input::TableName;

/// One of the terms that `and` joins, and how the table is named where it stands.
#[derive(Clone)]
pub struct Condition<'a> {
    pub sql: &'a Expr,
    /// The folded name by which the condition's SELECT knows the table.
    pub alias: Rc<str>,
    /// Whether other tables may own its unqualified columns.
    pub is_joined: bool,
}

/// One read of the table.
#[derive(Clone, Default)]
pub struct Scan<'a> {
    /// The table's name as the statement spells it.
    pub table: TableName,
    pub conditions: Vec<Condition<'a>>,
    /// Whether it keeps the first few rows in some order.
    pub is_top_k: bool,
    /// Whether a join or an outer filter that is not among its conditions may narrow it.
    pub has_hidden_filter: bool,
    /// Whether it is the left side of an outer join, which only a filter on the other side narrows.
    pub is_left_joined: bool,
}

/// What a walk over some statements found of the table.
#[derive(Default)]
pub struct FoundScans<'a> {
    pub scans: Vec<Scan<'a>>,
    /// How many relations with the table's name were reached, including common table expressions.
    pub mentions: usize,
    /// Whether any of those is the table itself.
    pub reaches_table: bool,
}

/// One item of a FROM clause: a table, a subquery or a common table expression.
#[derive(Clone, Default)]
struct Source<'a> {
    /// The scan whose rows it only passes on, so that conditions outside it prune too.
    open: Option<Scan<'a>>,
    /// Which of the finished scans are inside it.
    finished: Range<usize>,
}

/// A source under its alias, or a common table expression under its name.
struct NamedSource<'a> {
    /// The folded name, which is empty if it has none.
    name: Rc<str>,
    source: Source<'a>,
}

/// The FROM clause of one SELECT.
#[derive(Default)]
struct FromClause<'a> {
    sources: Vec<NamedSource<'a>>,
    /// The WHERE, and the conditions of the inner joins.
    filters: Vec<&'a Expr>,
    has_left_join: bool,
    /// Whether it has any other join whose condition is not among the filters.
    has_other_join: bool,
}

/// Walks a statement's tree, and collects the scans of one table.
struct Finder<'a> {
    table: &'a TableName,
    /// The common table expressions that are in scope, the innermost last.
    ctes: Vec<NamedSource<'a>>,
    found: FoundScans<'a>,
}

/// Finds the reads of any table whose name differs from this one's at most in case.
pub fn scans<'a>(statements: &'a [Statement], table: &'a TableName) -> FoundScans<'a> {
    let mut finder = Finder {
        table,
        ctes: Vec::new(),
        found: FoundScans::default(),
    };
    for statement in statements {
        let query = match statement {
            Statement::Query(query) => Some(query),
            Statement::Insert(insert) => insert.source.as_ref(),
            Statement::CreateTable(create) => create.query.as_ref(),
            _ => None,
        };
        if let Some(query) = query {
            finder.whole_query(query);
        }
    }
    finder.found
}

/// The operands of a chain of one operator, with brackets taken off.
pub fn operands<'a>(sql: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let mut found = Vec::new();
    let mut pending = vec![sql];
    while let Some(sql) = pending.pop() {
        match sql {
            Expr::BinaryOp { left, op, right } if op == operator => {
                pending.push(right);
                pending.push(left);
            }
            Expr::Nested(inner) => pending.push(inner),
            other => found.push(other),
        }
    }
    found
}

fn name_of(name: &ObjectName) -> TableName {
    let parts = name.0.iter().filter_map(|part| part.as_ident());
    // `shop..orders` leaves out the schema PUBLIC.
    TableName::of(parts.map(|part| {
        if part.value.is_empty() {
            Identifier::loose("public")
        } else {
            Identifier::of_ident(part)
        }
    }))
}

/// Whether a query has a LIMIT, a TOP or a FETCH.
fn is_limited(query: &Query) -> bool {
    let has_top = matches!(&*query.body, SetExpr::Select(select) if select.top.is_some());
    has_top || query.limit_clause.is_some() || query.fetch.is_some()
}

/// Whether a query keeps the first few rows in some order. The first few by an aggregate need every
/// row, so they do not count.
fn is_top_k(query: &Query) -> bool {
    let Some(order) = query.order_by.as_ref().filter(|_| is_limited(query)) else {
        return false;
    };
    let SetExpr::Select(select) = &*query.body else {
        return true;
    };
    match (&select.group_by, &order.kind) {
        (GroupByExpr::Expressions(groups, _), OrderByKind::Expressions(terms)) => {
            let is_by_group = terms
                .first()
                .is_some_and(|first| groups.contains(&first.expr));
            groups.is_empty() || is_by_group
        }
        _ => false,
    }
}

/// Whether a SELECT gives its source's rows and columns as they are, with nothing computed.
fn passes_rows_on(select: &Select) -> bool {
    let is_plain = |item: &SelectItem| {
        use SelectItem::{QualifiedWildcard, UnnamedExpr, Wildcard};
        matches!(
            item,
            Wildcard(_)
                | QualifiedWildcard(..)
                | UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_))
        )
    };
    select.projection.iter().all(is_plain)
        && select.qualify.is_none()
        && matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty())
}

impl<'a> Finder<'a> {
    /// Finishes a scan, if there is one: no more conditions reach it.
    fn finish(&mut self, open: Option<Scan<'a>>) {
        self.found.scans.extend(open);
    }

    /// Walks a query that no outer condition reaches.
    fn whole_query(&mut self, query: &'a Query) {
        let open = self.query(query).open;
        self.finish(open);
    }

    /// Walks a query with its common table expressions, and returns it as a source for another.
    fn query(&mut self, query: &'a Query) -> Source<'a> {
        let first_scan = self.found.scans.len();
        let outer_ctes = self.ctes.len();
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let source = self.query(&cte.query);
            let name = fold_name(&cte.alias.name.value).into();
            self.ctes.push(NamedSource { name, source });
        }

        let mut open = self.body(&query.body);
        self.ctes.truncate(outer_ctes);

        // A filter outside a limit cannot be moved inside it.
        if is_limited(query) {
            self.finish(open.take());
        }

        if is_top_k(query) {
            for scan in &mut self.found.scans[first_scan..] {
                scan.is_top_k = true;
            }
        }
        Source {
            open,
            finished: first_scan..self.found.scans.len(),
        }
    }

    /// Walks a SELECT, or several that set operators join, and returns the scan that stays open.
    fn body(&mut self, mut body: &'a SetExpr) -> Option<Scan<'a>> {
        // A long chain of unions nests to the left, so a loop spares the stack.
        let mut sides = Vec::new();
        while let SetExpr::SetOperation { left, right, .. } = body {
            sides.push(&**right);
            body = left;
        }

        let mut open = match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::Query(query) => self.query(query).open,
            _ => None,
        };
        for side in sides {
            let of_side = self.body(side);
            self.finish(open.take());
            self.finish(of_side);
        }
        open
    }

    /// Walks a SELECT, and gives its conditions to the open scans of its sources. It returns the
    /// scan that stays open.
    fn select(&mut self, select: &'a Select) -> Option<Scan<'a>> {
        let mut clause = FromClause {
            filters: Vec::from_iter(&select.selection),
            ..FromClause::default()
        };
        for from in &select.from {
            self.add_joins(from, &mut clause);
        }
        let filters = clause.filters.iter();
        let terms: Vec<&Expr> = filters
            .flat_map(|filter| operands(filter, &BinaryOperator::And))
            .collect();
        for term in &terms {
            self.subqueries(term);
        }

        let is_joined = clause.sources.len() > 1;
        let mut scans = Vec::new();
        for (place, NamedSource { name, source }) in clause.sources.into_iter().enumerate() {
            let is_narrowed_by_join = clause.has_other_join || (clause.has_left_join && place > 0);
            // Snowflake pushes filters through much that they are not followed through here.
            for inner in &mut self.found.scans[source.finished] {
                inner.has_hidden_filter |= is_narrowed_by_join || !terms.is_empty();
            }

            let Some(mut scan) = source.open else {
                continue;
            };
            let condition = |&sql| Condition {
                sql,
                alias: name.clone(),
                is_joined,
            };
            scan.conditions.extend(terms.iter().map(condition));
            scan.has_hidden_filter |= is_narrowed_by_join;
            scan.is_left_joined |= clause.has_left_join;
            scans.push(scan);
        }

        if !is_joined && passes_rows_on(select) {
            return scans.pop();
        }
        self.found.scans.extend(scans);
        None
    }

    /// Adds a relation and those that are joined to it to `clause`, with the joins' conditions.
    fn add_joins(&mut self, from: &'a TableWithJoins, clause: &mut FromClause<'a>) {
        self.add_relation(&from.relation, clause);
        for join in &from.joins {
            self.add_relation(&join.relation, clause);
            match &join.join_operator {
                JoinOperator::Join(JoinConstraint::On(on))
                | JoinOperator::Inner(JoinConstraint::On(on)) => clause.filters.push(on),
                JoinOperator::Join(JoinConstraint::None) | JoinOperator::CrossJoin(_) => {}
                JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => clause.has_left_join = true,
                _ => clause.has_other_join = true,
            }
        }
    }

    /// Walks one relation, and adds it to the sources of `clause`.
    fn add_relation(&mut self, relation: &'a TableFactor, clause: &mut FromClause<'a>) {
        let alias_of = |alias: &Option<TableAlias>, otherwise: &str| -> Rc<str> {
            fold_name(alias.as_ref().map_or(otherwise, |alias| &alias.name.value)).into()
        };
        let named = match relation {
            TableFactor::Table { name, alias, .. } => {
                let table = name_of(name);
                NamedSource {
                    name: alias_of(alias, &table.last()),
                    source: self.source_named(table),
                }
            }
            TableFactor::Derived {
                subquery, alias, ..
            } => NamedSource {
                name: alias_of(alias, ""),
                source: self.query(subquery),
            },
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => return self.add_joins(table_with_joins, clause),
            _ => NamedSource {
                name: "".into(),
                source: Source::default(),
            },
        };
        clause.sources.push(named);
    }

    /// The source that a name stands for: a common table expression, the table, or some other one.
    fn source_named(&mut self, name: TableName) -> Source<'a> {
        let is_the_table = !name.parts().is_empty() && name.resembles(self.table);
        self.found.mentions += usize::from(is_the_table);

        if let [only] = name.parts()
            && let Some(cte) = self.ctes.iter().rfind(|cte| *cte.name == only.folded())
        {
            return cte.source.clone();
        }

        self.found.reaches_table |= is_the_table;
        let open = is_the_table.then(|| Scan {
            table: name,
            ..Scan::default()
        });
        Source {
            open,
            finished: 0..0,
        }
    }

    /// Walks the subquery that a condition is, or that it has on either side.
    fn subqueries(&mut self, term: &'a Expr) {
        let sides = match term {
            Expr::BinaryOp { left, right, .. } => vec![&**left, right],
            other => vec![other],
        };
        for side in sides {
            if let Expr::Subquery(query)
            | Expr::Exists {
                subquery: query, ..
            }
            | Expr::In {
                target: InTarget::Subquery(query),
                ..
            } = side
            {
                self.whole_query(query);
            }
        }
    }
}
