//! Finds where a statement reads the table, and the conditions that it reads it under.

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
    pub alias: Rc<str>,
    /// Whether other tables may own its unqualified columns.
    pub is_joined: bool,
}

/// One read of the table.
#[derive(Clone, Default)]
pub struct Scan<'a> {
    /// As the statement spells it.
    pub table: TableName,
    pub conditions: Vec<Condition<'a>>,
    /// Whether it keeps the first few rows in some order.
    pub is_top_k: bool,
    /// Whether a join or an outer filter that is not among its conditions may narrow it.
    pub has_hidden_filter: bool,
    /// Whether it is the left side of an outer join, which only a filter on the other side narrows.
    pub is_left_joined: bool,
}

#[derive(Default)]
pub struct Found<'a> {
    pub scans: Vec<Scan<'a>>,
    /// How many relations with the table's name were reached, including common table expressions.
    pub mentions: usize,
    /// Whether any of those is the table itself.
    pub reaches_table: bool,
}

/// What a FROM clause lists.
#[derive(Clone, Default)]
struct Source<'a> {
    /// If it only passes the table's rows on, so that conditions outside it prune too.
    passed: Option<Scan<'a>>,
    /// Which of the finished scans are inside it.
    finished: Range<usize>,
}

/// The FROM clause of one SELECT.
#[derive(Default)]
struct Joined<'a> {
    /// Each with its alias.
    sources: Vec<(Rc<str>, Source<'a>)>,
    /// Those of its inner joins.
    filters: Vec<&'a Expr>,
    has_left_join: bool,
    /// Any other join whose condition is not among the filters.
    has_other_join: bool,
}

struct Finder<'a> {
    table: &'a TableName,
    /// Common table expressions.
    named: Vec<(String, Source<'a>)>,
    found: Found<'a>,
}

/// The reads of any table whose name differs from this one's at most in case.
pub fn scans<'a>(statements: &'a [Statement], table: &'a TableName) -> Found<'a> {
    let mut finder = Finder {
        table,
        named: Vec::new(),
        found: Found::default(),
    };
    for statement in statements {
        let query = match statement {
            Statement::Query(query) => Some(query),
            Statement::Insert(insert) => insert.source.as_ref(),
            Statement::CreateTable(create) => create.query.as_ref(),
            _ => None,
        };
        if let Some(query) = query {
            finder.finish(query);
        }
    }
    finder.found
}

/// The operands of a chain of one operator, with brackets taken off.
pub fn operands<'a>(sql: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let (mut found, mut open) = (Vec::new(), vec![sql]);
    while let Some(sql) = open.pop() {
        match sql {
            Expr::BinaryOp { left, op, right } if op == operator => open.extend([&**right, left]),
            Expr::Nested(inner) => open.push(inner),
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

fn is_limited(query: &Query) -> bool {
    let has_top = matches!(&*query.body, SetExpr::Select(select) if select.top.is_some());
    has_top || query.limit_clause.is_some() || query.fetch.is_some()
}

/// The first few by an aggregate need every row, so they do not count.
fn is_top_k(query: &Query) -> bool {
    let Some(order) = query.order_by.as_ref().filter(|_| is_limited(query)) else {
        return false;
    };
    let SetExpr::Select(select) = &*query.body else {
        return true;
    };
    match (&select.group_by, &order.kind) {
        (GroupByExpr::Expressions(groups, _), OrderByKind::Expressions(terms)) => {
            groups.is_empty()
                || terms
                    .first()
                    .is_some_and(|first| groups.contains(&first.expr))
        }
        _ => false,
    }
}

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
    fn finish(&mut self, query: &'a Query) {
        let passed = self.query(query).passed;
        self.found.scans.extend(passed);
    }

    fn query(&mut self, query: &'a Query) -> Source<'a> {
        let first = self.found.scans.len();
        let outer = self.named.len();
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let source = self.query(&cte.query);
            self.named.push((fold_name(&cte.alias.name.value), source));
        }

        let mut passed = self.body(&query.body);
        self.found
            .scans
            .extend(passed.take_if(|_| is_limited(query)));
        self.named.truncate(outer);

        if is_top_k(query) {
            for scan in &mut self.found.scans[first..] {
                scan.is_top_k = true;
            }
        }
        Source {
            passed,
            finished: first..self.found.scans.len(),
        }
    }

    fn body(&mut self, mut body: &'a SetExpr) -> Option<Scan<'a>> {
        let mut sides = Vec::new();
        while let SetExpr::SetOperation { left, right, .. } = body {
            sides.push(&**right);
            body = left;
        }

        let mut passed = match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::Query(query) => self.query(query).passed,
            _ => None,
        };
        for side in sides {
            let of_side = self.body(side);
            self.found
                .scans
                .extend(passed.take().into_iter().chain(of_side));
        }
        passed
    }

    fn select(&mut self, select: &'a Select) -> Option<Scan<'a>> {
        let mut joined = Joined {
            filters: Vec::from_iter(&select.selection),
            ..Joined::default()
        };
        for from in &select.from {
            self.from(from, &mut joined);
        }
        let filters = joined.filters.iter();
        let terms: Vec<&Expr> = filters
            .flat_map(|filter| operands(filter, &BinaryOperator::And))
            .collect();
        for term in &terms {
            self.subqueries(term);
        }

        let is_joined = joined.sources.len() > 1;
        let mut scans = Vec::new();
        for (place, (alias, source)) in joined.sources.into_iter().enumerate() {
            let is_narrowed_by_join = joined.has_other_join || (joined.has_left_join && place > 0);
            // Snowflake pushes filters through much that they are not followed through here.
            for inner in &mut self.found.scans[source.finished] {
                inner.has_hidden_filter |= is_narrowed_by_join || !terms.is_empty();
            }

            let Some(mut scan) = source.passed else {
                continue;
            };
            let condition = |&sql| Condition {
                sql,
                alias: alias.clone(),
                is_joined,
            };
            scan.conditions.extend(terms.iter().map(condition));
            scan.has_hidden_filter |= is_narrowed_by_join;
            scan.is_left_joined |= joined.has_left_join;
            scans.push(scan);
        }

        let passed = scans.pop_if(|_| !is_joined && passes_rows_on(select));
        self.found.scans.extend(scans);
        passed
    }

    fn from(&mut self, from: &'a TableWithJoins, joined: &mut Joined<'a>) {
        self.relation(&from.relation, joined);
        for join in &from.joins {
            self.relation(&join.relation, joined);
            match &join.join_operator {
                JoinOperator::Join(JoinConstraint::On(on))
                | JoinOperator::Inner(JoinConstraint::On(on)) => joined.filters.push(on),
                JoinOperator::Join(JoinConstraint::None) | JoinOperator::CrossJoin(_) => {}
                JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => joined.has_left_join = true,
                _ => joined.has_other_join = true,
            }
        }
    }

    fn relation(&mut self, relation: &'a TableFactor, joined: &mut Joined<'a>) {
        let alias_of = |alias: &Option<TableAlias>, otherwise: &str| -> Rc<str> {
            fold_name(alias.as_ref().map_or(otherwise, |alias| &alias.name.value)).into()
        };
        match relation {
            TableFactor::Table { name, alias, .. } => {
                let name = name_of(name);
                joined
                    .sources
                    .push((alias_of(alias, &name.last()), self.named_source(name)));
            }
            TableFactor::Derived {
                subquery, alias, ..
            } => {
                joined
                    .sources
                    .push((alias_of(alias, ""), self.query(subquery)));
            }
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.from(table_with_joins, joined),
            _ => joined.sources.push(("".into(), Source::default())),
        }
    }

    fn named_source(&mut self, name: TableName) -> Source<'a> {
        let is_the_table = !name.parts().is_empty() && name.resembles(self.table);
        self.found.mentions += usize::from(is_the_table);

        if let [only] = name.parts()
            && let Some((_, source)) = self.named.iter().rfind(|(cte, _)| *cte == only.folded())
        {
            return source.clone();
        }
        self.found.reaches_table |= is_the_table;
        let passed = is_the_table.then(|| Scan {
            table: name,
            ..Scan::default()
        });
        Source {
            passed,
            finished: 0..0,
        }
    }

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
                self.finish(query);
            }
        }
    }
}
