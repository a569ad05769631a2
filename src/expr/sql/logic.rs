//! SQL's logic, in which a condition is true, false or NULL, and the ways to choose between values.

use super::comparison::Comparison;
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Node};

/// A way to join conditions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Connective {
    And,
    Or,
}

impl Compiler<'_> {
    /// Converts `value` to a condition. A number is true unless it is zero.
    pub(super) fn boolean(&mut self, value: &Value) -> Result<Value> {
        let truth = match &value.ty {
            Type::Boolean | Type::Null => value.word(),
            Type::Number(_) => {
                let is_zero = self.program.with(Binary::Equal, value.word(), 0);
                self.program.not(is_zero)
            }
            other => {
                return Err(SqlError::new(format!(
                    "expected a condition, found {other}"
                )));
            }
        };
        Ok(self.derived(Type::Boolean, truth, &[value]))
    }

    /// Makes a node that is 1 where `condition` is `wanted`, and 0 where it is the opposite or
    /// NULL.
    pub fn is(&mut self, condition: &Value, wanted: bool) -> Result<Node> {
        let truth = self.boolean(condition)?.word();
        let agrees = if wanted {
            truth
        } else {
            self.program.not(truth)
        };
        let is_known = self.program.not(condition.null);
        Ok(self.program.and(agrees, is_known))
    }

    /// Compiles `not`, which leaves NULL as it is.
    pub(super) fn not(&mut self, condition: &Value) -> Result<Value> {
        let condition = self.boolean(condition)?;
        Ok(Value {
            words: vec![self.program.not(condition.word())],
            ..condition
        })
    }

    /// Joins conditions. One true term decides an OR, and one false term decides an AND. Where no
    /// term decides, one that is NULL makes the result NULL.
    pub(super) fn connect(&mut self, connective: Connective, terms: &[Value]) -> Result<Value> {
        let deciding_truth = connective == Connective::Or;
        let mut decided = self.program.constant(0);
        let mut any_null = self.program.constant(0);
        for term in terms {
            let decides = self.is(term, deciding_truth)?;
            decided = self.program.or(decided, decides);
            any_null = self.program.or(any_null, term.null);
        }

        let undecided = self.program.not(decided);
        let truth = match connective {
            Connective::Or => decided,
            Connective::And => undecided,
        };
        let null = self.program.and(undecided, any_null);
        Ok(Value {
            ty: Type::Boolean,
            words: vec![truth],
            null,
        })
    }

    /// Compiles `value between low and high`.
    pub(super) fn between(&mut self, value: &Value, low: &Value, high: &Value) -> Result<Value> {
        let from_low = self.compare(Comparison::AtLeast, value, low)?;
        let up_to_high = self.compare(Comparison::AtMost, value, high)?;
        self.connect(Connective::And, &[from_low, up_to_high])
    }

    /// Compiles `value in (options)`.
    pub(super) fn is_in(&mut self, value: &Value, options: &[Value]) -> Result<Value> {
        let mut matches = Vec::new();
        for option in options {
            matches.push(self.compare(Comparison::Equal, value, option)?);
        }
        self.connect(Connective::Or, &matches)
    }

    /// Chooses the first branch whose condition is 1. The last branch is the default, and needs
    /// none.
    pub fn first_of(&mut self, conditions: &[Node], branches: &[Value]) -> Result<Value> {
        let mut branches = self.unify(branches)?;
        let mut result = branches.pop().expect("there is a last branch");
        // Going backwards lets each branch override those after it.
        for (&condition, branch) in conditions.iter().zip(&branches).rev() {
            for (word, &then) in result.words.iter_mut().zip(&branch.words) {
                *word = self.program.select(condition, then, *word);
            }
            result.null = self.program.select(condition, branch.null, result.null);
        }
        Ok(result)
    }

    /// Compiles `case when`. The `args` are conditions and results in turn, then perhaps a default.
    pub(super) fn case(&mut self, args: &[Value]) -> Result<Value> {
        let (pairs, default) = args.as_chunks::<2>();
        let mut conditions = Vec::new();
        let mut branches = Vec::new();
        for [when, then] in pairs {
            conditions.push(self.is(when, true)?);
            branches.push(then.clone());
        }
        match default.first() {
            Some(default) => branches.push(default.clone()),
            None => branches.push(self.literal(&Datum::Null)),
        }
        self.first_of(&conditions, &branches)
    }

    /// Compiles `case value when`. The `args` are as for [`Self::case`], but with something to
    /// compare `value` to in place of each condition.
    pub(super) fn case_of(&mut self, value: &Value, args: &[Value]) -> Result<Value> {
        let mut args = args.to_vec();
        let (pairs, _default) = args.as_chunks_mut::<2>();
        for [when, _then] in pairs {
            *when = self.compare(Comparison::Equal, value, when)?;
        }
        self.case(&args)
    }

    /// Compiles `nullif`, which is `value`, except that it is NULL where that equals `unwanted`.
    pub(super) fn null_if(&mut self, value: &Value, unwanted: &Value) -> Result<Value> {
        let is_unwanted = self.compare(Comparison::Equal, value, unwanted)?;
        let null = self.literal(&Datum::Null);
        self.case(&[is_unwanted, null, value.clone()])
    }

    /// Compiles `coalesce`, which is the first value that is not NULL.
    pub(super) fn coalesce(&mut self, values: &[Value]) -> Result<Value> {
        let present: Vec<Node> = values
            .iter()
            .map(|value| self.program.not(value.null))
            .collect();
        let mut all_null = values[0].null;
        for value in values {
            all_null = self.program.and(all_null, value.null);
        }
        let first_present = self.first_of(&present, values)?;
        Ok(Value {
            null: all_null,
            ..first_present
        })
    }

    /// Compiles `least` if `op` is `Min`, and `greatest` if it is `Max`. They are NULL where any
    /// value is.
    pub(super) fn extreme(&mut self, op: Binary, values: &[Value]) -> Result<Value> {
        let mut values = self.unify(values)?.into_iter();
        let mut best = values.next().expect("there is a value");
        for next in values {
            best = self.extreme_of_two(op, best, next)?;
        }
        Ok(best)
    }

    /// Does as [`Self::extreme`], for two values of one type.
    fn extreme_of_two(&mut self, op: Binary, left: Value, right: Value) -> Result<Value> {
        let null = self.program.or(left.null, right.null);
        if left.words.len() == 1 && right.words.len() == 1 {
            let word = self.program.binary(op, left.word(), right.word());
            return Ok(Value {
                words: vec![word],
                null,
                ..left
            });
        }

        let (left_is_less, _) = self.program.compare(&left.words, &right.words);
        let branches = if op == Binary::Min {
            [left, right]
        } else {
            [right, left]
        };
        let chosen = self.first_of(&[left_is_less], &branches)?;
        Ok(Value { null, ..chosen })
    }

    /// Chooses `values[index]` in each row.
    pub(super) fn pick(&mut self, index: Node, values: &[Value]) -> Result<Value> {
        let values = self.unify(values)?;
        let mut words = Vec::new();
        for position in 0..values[0].words.len() {
            let options: Vec<Node> = values.iter().map(|value| value.words[position]).collect();
            words.push(self.pick_node(index, &options));
        }
        let null_flags: Vec<Node> = values.iter().map(|value| value.null).collect();
        let null = self.pick_node(index, &null_flags);
        Ok(Value {
            ty: values[0].ty.clone(),
            words,
            null,
        })
    }

    /// Chooses `options[index]` in each row, with one look-up if the options are all constants.
    fn pick_node(&mut self, index: Node, options: &[Node]) -> Node {
        let constants: Option<Vec<i64>> = options
            .iter()
            .map(|&option| self.program.as_constant(option))
            .collect();
        if let Some(table) = constants {
            return self.program.lookup(&table, index);
        }

        let mut picked = options[0];
        for (position, &option) in options.iter().enumerate() {
            let is_picked = self.program.with(Binary::Equal, index, position as i64);
            picked = self.program.select(is_picked, option, picked);
        }
        picked
    }
}
