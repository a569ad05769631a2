//! Finds where a statement reads the table, and the conditions that it reads it under.

use std::rc::Rc;

use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, InTarget, JoinConstraint, JoinOperator, ObjectName, Query,
    Select, SelectItem, SetExpr, Statement, TableFactor, TableWithJoins,
};

use crate::expr::sql::fold_name;
use crate::input::TableName;

/// One of the terms that `and` joins, and how the table is named where it stands.
#[derive(Clone)]
pub struct Condition<'a> {
    pub sql: &'a Expr,
    pub alias: Rc<str>,
    /// Whether other tables may own its unqualified columns.
    pub is_joined: bool,
}

pub type Scan<'a> = Vec<Condition<'a>>;

pub struct Finder<'a> {
    table: &'a TableName,
    /// Common table expressions, each with its conditions if it only passes the table's rows on.
    named: Vec<(String, Option<Scan<'a>>)>,
    scans: Vec<Scan<'a>>,
}

pub fn scans<'a>(statements: &'a [Statement], table: &'a TableName) -> Vec<Scan<'a>> {
    let mut finder = Finder {
        table,
        named: Vec::new(),
        scans: Vec::new(),
    };
    for statement in statements {
        let query = match statement {
            Statement::Query(query) => Some(query),
            Statement::Insert(insert) => insert.source.as_ref(),
            Statement::CreateTable(create) => create.query.as_ref(),
            _ => None,
        };
        query.into_iter().for_each(|query| finder.finish(query));
    }
    finder.scans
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
    TableName::new(
        name.0
            .iter()
            .filter_map(|part| Some(part.as_ident()?.value.as_str())),
    )
}

impl<'a> Finder<'a> {
    fn finish(&mut self, query: &'a Query) {
        let passed = self.query(query);
        self.scans.extend(passed);
    }

    /// Gives its conditions if it passes the table's rows on, so that those outside it prune too.
    fn query(&mut self, query: &'a Query) -> Option<Scan<'a>> {
        let outer = self.named.len();
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let passed = self.query(&cte.query);
            self.named.push((fold_name(&cte.alias.name.value), passed));
        }
        let mut passed = self.body(&query.body);
        self.scans
            .extend(passed.take_if(|_| query.limit_clause.is_some()));
        self.named.truncate(outer);
        passed
    }

    fn body(&mut self, mut body: &'a SetExpr) -> Option<Scan<'a>> {
        let mut sides = Vec::new();
        while let SetExpr::SetOperation { left, right, .. } = body {
            sides.push(&**right);
            body = left;
        }
        let mut passed = match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::Query(query) => self.query(query),
            _ => None,
        };
        for side in sides {
            let own = self.body(side);
            self.scans.extend(passed.take().into_iter().chain(own));
        }
        passed
    }

    fn select(&mut self, select: &'a Select) -> Option<Scan<'a>> {
        let (mut sources, mut filters) = (Vec::new(), Vec::from_iter(&select.selection));
        select
            .from
            .iter()
            .for_each(|from| self.from(from, &mut sources, &mut filters));
        let terms: Vec<&Expr> = filters
            .into_iter()
            .flat_map(|filter| operands(filter, &BinaryOperator::And))
            .collect();
        terms.iter().for_each(|term| self.subqueries(term));
        let is_joined = sources.len() > 1;
        let mut found = Vec::new();
        for (alias, mut scan) in sources.into_iter().flatten() {
            scan.extend(terms.iter().map(|&sql| Condition {
                sql,
                alias: alias.clone(),
                is_joined,
            }));
            found.push(scan);
        }
        let is_plain = |item: &SelectItem| {
            use SelectItem::{QualifiedWildcard, UnnamedExpr, Wildcard};
            matches!(
                item,
                Wildcard(_)
                    | QualifiedWildcard(..)
                    | UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_))
            )
        };
        let passes = !is_joined
            && select.projection.iter().all(is_plain)
            && select.qualify.is_none()
            && matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty());
        let passed = found.pop_if(|_| passes);
        self.scans.extend(found);
        passed
    }

    /// Adds a source for each relation: the table's alias and earlier conditions, if it is the table.
    fn from(
        &mut self,
        from: &'a TableWithJoins,
        sources: &mut Vec<Option<(Rc<str>, Scan<'a>)>>,
        filters: &mut Vec<&'a Expr>,
    ) {
        for relation in
            std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation))
        {
            let (scan, alias, own_name) = match relation {
                TableFactor::Table { name, alias, .. } => {
                    let own = name_of(name);
                    let cte = self
                        .named
                        .iter()
                        .rfind(|(cte, _)| name.0.len() == 1 && cte == own.last());
                    let plain = (!own.last().is_empty() && own.may_be(self.table)).then(Vec::new);
                    (
                        cte.map_or(plain, |(_, passed)| passed.clone()),
                        alias,
                        own.last().to_owned(),
                    )
                }
                TableFactor::Derived {
                    subquery, alias, ..
                } => (self.query(subquery), alias, String::new()),
                TableFactor::NestedJoin {
                    table_with_joins, ..
                } => {
                    self.from(table_with_joins, sources, filters);
                    continue;
                }
                _ => (None, &None, String::new()),
            };
            let alias = alias
                .as_ref()
                .map_or(own_name, |alias| fold_name(&alias.name.value));
            sources.push(scan.map(|scan| (alias.into(), scan)));
        }
        filters.extend(
            from.joins
                .iter()
                .filter_map(|join| match &join.join_operator {
                    JoinOperator::Join(JoinConstraint::On(on))
                    | JoinOperator::Inner(JoinConstraint::On(on)) => Some(on),
                    _ => None,
                }),
        );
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
