//! The six comparisons, between values of any types that can be compared.

use super::shape::Shape;
use super::{Compiler, Result, Type, Value};
use crate::expr::program::Node;

/// The most strings that a value can have for another to be placed among them one by one.
const FEW_STRINGS: u128 = 256;

/// One of SQL's comparison operators.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// Returns the comparison that is written `symbol`, if one is.
    pub(super) fn named(symbol: &str) -> Option<Self> {
        match symbol {
            "=" => Some(Self::Equal),
            "<>" => Some(Self::NotEqual),
            "<" => Some(Self::Less),
            "<=" => Some(Self::AtMost),
            ">" => Some(Self::Greater),
            ">=" => Some(Self::AtLeast),
            _ => None,
        }
    }

    /// Returns the comparison that is true where this one is false.
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }

    /// Returns the comparison that says the same with its sides swapped.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

/// How a left value stands to a right one. Each node is 1 where its relation holds.
struct Order {
    less: Node,
    equal: Node,
}

impl Compiler<'_> {
    /// Compares two values. The result is NULL where either is.
    pub(super) fn compare(&mut self, op: Comparison, left: &Value, right: &Value) -> Result<Value> {
        let Order { less, equal } = self.order(left, right)?;
        let at_most = self.program.or(less, equal);
        let truth = match op {
            Comparison::Less => less,
            Comparison::AtMost => at_most,
            Comparison::Equal => equal,
            Comparison::AtLeast => self.program.not(less),
            Comparison::Greater => self.program.not(at_most),
            Comparison::NotEqual => self.program.not(equal),
        };
        Ok(self.derived(Type::Boolean, truth, &[left, right]))
    }

    /// Works out how two values are ordered, ignoring whether they are NULL.
    fn order(&mut self, left: &Value, right: &Value) -> Result<Order> {
        if let Some(order) = self.order_unlike_strings(left, right) {
            return Ok(order);
        }
        let unified = self.unify(&[left.clone(), right.clone()])?;
        let (less, equal) = self.program.compare(&unified[0].words, &unified[1].words);
        Ok(Order { less, equal })
    }

    /// Orders strings of different shapes without giving them a common one. That is done where one
    /// is a constant, or where one has few values and the other has too many to list.
    fn order_unlike_strings(&mut self, left: &Value, right: &Value) -> Option<Order> {
        let left_shape = left.shape()?;
        let right_shape = right.shape()?;
        if left.ty == right.ty {
            return None;
        }

        if let Some(strings) = self.few_strings(right)
            && (strings.len() == 1 || self.listable_codes(left).is_none())
        {
            return Some(self.order_among(left, left_shape, right, &strings));
        }
        if let Some(strings) = self.few_strings(left)
            && (strings.len() == 1 || self.listable_codes(right).is_none())
        {
            let swapped = self.order_among(right, right_shape, left, &strings);
            let at_least = self.program.or(swapped.less, swapped.equal);
            return Some(Order {
                less: self.program.not(at_least),
                equal: swapped.equal,
            });
        }
        None
    }

    /// Lists the strings that `value` can be, if there are at most [`FEW_STRINGS`].
    fn few_strings(&self, value: &Value) -> Option<Vec<String>> {
        if self.listable_codes(value)?.count() > FEW_STRINGS {
            return None;
        }
        self.list_strings(value)
    }

    /// Orders `left`, which has this `shape`, against `right`, which is one of these `strings`.
    ///
    /// Each string is replaced by its *threshold*: the words of the first string of the shape that
    /// is not before it. Then only words have to be compared.
    fn order_among(
        &mut self,
        left: &Value,
        shape: &Shape,
        right: &Value,
        strings: &[String],
    ) -> Order {
        let thresholds: Vec<Option<Vec<i64>>> = strings
            .iter()
            .map(|text| shape.first_not_before(text))
            .collect();

        let mut threshold_words = Vec::new();
        for position in 0..left.words.len() {
            // A string that comes after all those of the shape gets words that none of them
            // reaches.
            let word_of =
                |words: &Option<Vec<i64>>| words.as_ref().map_or(i64::MAX, |words| words[position]);
            let table: Vec<i64> = thresholds.iter().map(word_of).collect();
            threshold_words.push(self.translate(right, &table));
        }

        // The two can be equal only if the threshold is the very string that it replaces.
        let mut exact_table = Vec::new();
        for (threshold, text) in thresholds.iter().zip(strings) {
            let is_exact = threshold
                .as_ref()
                .is_some_and(|words| shape.print(words) == *text);
            exact_table.push(i64::from(is_exact));
        }
        let is_exact = self.translate(right, &exact_table);

        let (less, at_threshold) = self.program.compare(&left.words, &threshold_words);
        Order {
            less,
            equal: self.program.and(at_threshold, is_exact),
        }
    }
}
