//! The syntax tree. Operators, casts and special forms are all calls.

use super::Datum;

/// A SQL expression that has been parsed, but whose names and types have not been checked.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Datum),
    /// A column, by its name in lower case.
    Column(String),
    /// A parameter, which is written `:name`.
    Param(String),
    /// The name of a function or an operator, and its arguments.
    Call(String, Vec<Expr>),
    /// A list such as `[1, 2]`.
    List(Vec<Expr>),
    /// An object such as `{'a': 80, 'b': 20}`, which gives the options of `choice` their weights.
    Weights(Vec<(String, Expr)>),
    /// A subquery, of which nothing more is kept.
    Subquery,
}

impl Expr {
    pub fn call(name: &str, args: impl Into<Vec<Self>>) -> Self {
        Self::Call(name.to_owned(), args.into())
    }

    pub fn integer(value: i64) -> Self {
        Self::Literal(Datum::Number(value, 0))
    }

    pub fn text(text: &str) -> Self {
        Self::Literal(Datum::Text(text.to_owned()))
    }

    /// Lists this expression and all those inside it, each before its arguments.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let expr = stack.pop()?;
            match expr {
                Self::Call(_, items) | Self::List(items) => stack.extend(items.iter().rev()),
                Self::Weights(pairs) => stack.extend(pairs.iter().map(|(_, weight)| weight)),
                _ => {}
            }
            Some(expr)
        })
    }

    /// Lists the name of a column each time that the expression reads one.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|part| match part {
            Self::Column(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Lists the name of a parameter each time that the expression reads one.
    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|part| match part {
            Self::Param(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Writes out `x in (:list)` with the list's `count` items, named `list#0` and so on.
    pub fn spread(&mut self, list: &str, count: usize) {
        let Self::Call(name, args) = self else { return };
        if name == "in"
            && let [_, Self::Param(param)] = args.as_slice()
            && param == list
        {
            args.pop();
            args.extend((0..count).map(|item| Self::Param(format!("{list}#{item}"))));
        }
        for arg in args {
            arg.spread(list, count);
        }
    }

    /// Tells whether the value is known before the table is read, and so is the same for every row.
    pub fn is_fixed(&self) -> bool {
        !self
            .parts()
            .any(|part| matches!(part, Self::Column(_) | Self::Subquery))
    }

    /// Tells whether the expression calls `current_date` or `current_timestamp`.
    pub fn reads_clock(&self) -> bool {
        self.parts()
            .any(|part| matches!(part, Self::Call(name, _) if name.starts_with("current_")))
    }
}
