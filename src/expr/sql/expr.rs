//! The syntax tree. Operators, casts and special forms are all calls.

use super::Datum;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Datum),
    Column(String),
    Param(String),
    Call(String, Vec<Expr>),
    List(Vec<Expr>),
    Weights(Vec<(String, Expr)>),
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

    /// This expression and all those inside it.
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

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|part| match part {
            Self::Column(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|part| match part {
            Self::Param(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Writes out `x in (:list)` with the list's `count` items, named `list#0` and so on.
    pub fn spread(&mut self, list: &str, count: usize) {
        let Self::Call(name, args) = self else { return };
        if name == "in" && args.len() == 2 && matches!(&args[1], Self::Param(own) if own == list) {
            args.splice(
                1..,
                (0..count).map(|item| Self::Param(format!("{list}#{item}"))),
            );
        }
        args.iter_mut().for_each(|arg| arg.spread(list, count));
    }

    /// Whether this is known before the table is read.
    pub fn is_fixed(&self) -> bool {
        !self
            .parts()
            .any(|part| matches!(part, Self::Column(_) | Self::Subquery))
    }

    pub fn reads_clock(&self) -> bool {
        self.parts()
            .any(|part| matches!(part, Self::Call(name, _) if name.starts_with("current_")))
    }
}
