//! Strings of one shape with a few others among them, as `coalesce(uuid, 'none')` makes.
//!
//! The shape with too many strings to list is the *base*, and the few others are the *extras*.
//! [`Shape::Mixed`] says how they are coded: as the base's words, and then a tag.

use super::shape::Shape;
use super::text::sorted_distinct;
use super::{Compiler, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Node};

/// A mixed value, split into two that are not mixed. In each row, only one of them counts.
struct Halves {
    /// This is 1 where `extra` counts, and 0 where `base` does.
    is_extra: Node,
    extra: Value,
    base: Value,
}

impl Compiler<'_> {
    /// Splits a mixed value into its halves. Any other value gives `None`.
    fn split_mixed(&mut self, value: &Value) -> Option<Halves> {
        let Some(Shape::Mixed { base, extras }) = value.shape() else {
            return None;
        };
        let (&tag, base_words) = value.words.split_last().expect("a mixed value has a tag");
        let base = Value::text((**base).clone(), base_words.to_vec(), value.null);
        let is_base = self.program.with(Binary::Equal, tag, 0);

        let rank = self
            .program
            .tabulate(tag, |tag| Shape::extra_rank(tag, extras.len()) as i64);
        let extra = if extras.is_empty() {
            base.clone()
        } else {
            let strings = extras.iter().map(|extra| extra.text.clone()).collect();
            Value::text(Shape::Dictionary(strings), vec![rank], value.null)
        };
        Some(Halves {
            is_extra: self.program.not(is_base),
            extra,
            base,
        })
    }

    /// Applies `function` to both halves of a mixed value, and joins the results. Any other value
    /// gives `None`.
    pub(super) fn map_mixed(
        &mut self,
        value: &Value,
        function: impl Fn(&mut Self, &Value) -> Result<Value>,
    ) -> Result<Option<Value>> {
        let Some(halves) = self.split_mixed(value) else {
            return Ok(None);
        };
        let extra = function(self, &halves.extra)?;
        let base = function(self, &halves.base)?;
        self.first_of(&[halves.is_extra], &[extra, base]).map(Some)
    }

    /// Gives strings one mixed shape. Those that cannot be listed must all have the same base.
    pub(super) fn mix(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let zero = self.program.constant(0);
        let mut split_values = Vec::new();
        for &value in values {
            let unmixed = || Halves {
                is_extra: zero,
                extra: value.clone(),
                base: value.clone(),
            };
            split_values.push(self.split_mixed(value).unwrap_or_else(unmixed));
        }

        let mut bases = split_values.iter().map(|halves| &halves.base);
        let unlistable = bases.find(|base| self.listable_codes(base).is_none());
        let base = unlistable.unwrap_or(&split_values[0].base);
        let strings = self.strings_outside(base, &split_values)?;
        let shape = Shape::mixed(base.shape().expect("these are strings"), strings);
        let ty = Type::Text(shape.clone().into());

        let mut mixed = Vec::new();
        for halves in &split_values {
            let extra_words = self.mixed_words(&halves.extra, base, &shape);
            let base_words = self.mixed_words(&halves.base, base, &shape);
            let mut words = Vec::new();
            for (extra_word, base_word) in extra_words.into_iter().zip(base_words) {
                words.push(self.program.select(halves.is_extra, extra_word, base_word));
            }
            mixed.push(Value {
                ty: ty.clone(),
                words,
                null: halves.base.null,
            });
        }
        Ok(mixed)
    }

    /// Lists, in order, the strings of every half whose shape is not that of `base`.
    fn strings_outside(&self, base: &Value, split_values: &[Halves]) -> Result<Vec<String>> {
        let all_halves = split_values
            .iter()
            .flat_map(|halves| [&halves.extra, &halves.base]);
        let mut strings = Vec::new();
        for half in all_halves.filter(|half| half.ty != base.ty) {
            let Some(listed) = self.list_strings(half) else {
                let cause = "these strings are built in different ways, and cannot be mixed";
                let help = "give them the same prefix, padding and suffix";
                return Err(SqlError::new(cause).help(help));
            };
            strings.extend(listed);
        }
        Ok(sorted_distinct(strings))
    }

    /// Returns the words of `half` in the `mixed` shape, which is built on the shape of `base`.
    fn mixed_words(&mut self, half: &Value, base: &Value, mixed: &Shape) -> Vec<Node> {
        let listed = if half.ty == base.ty {
            None
        } else {
            self.list_strings(half)
        };
        let Some(strings) = listed else {
            // A string of the base keeps its words, and has the tag 0.
            let mut words = half.words.clone();
            words.push(self.program.constant(0));
            return words;
        };

        let encoded: Vec<Vec<i64>> = strings
            .iter()
            .filter_map(|text| mixed.encode(text))
            .collect();
        let mut words = Vec::new();
        for position in 0..=base.words.len() {
            let table: Vec<i64> = encoded.iter().map(|words| words[position]).collect();
            words.push(self.translate(half, &table));
        }
        words
    }
}
