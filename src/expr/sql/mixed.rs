//! Strings of one long shape with a few others among them, as `coalesce(uuid, 'none')` makes.

use super::shape::Shape;
use super::text::{shape_of, text_value};
use super::{Compiler, Result, SqlError, Value};
use crate::expr::program::{Binary, Node};

/// A mixed value, taken apart.
struct Parts {
    is_extra: Node,
    extra: Value,
    base: Value,
}

impl Compiler<'_> {
    fn parts(&mut self, value: &Value) -> Option<Parts> {
        let Some(Shape::Mixed { base, extras }) = shape_of(value) else {
            return None;
        };
        let (&tag, words) = value.words.split_last()?;
        let base = text_value((**base).clone(), words.to_vec(), value.null);
        let is_base = self.program.with(Binary::Equal, tag, 0);
        let rank = self
            .program
            .tabulate(tag, |tag| Shape::extra_at(tag, extras.len()) as i64);
        let strings: Vec<String> = extras.iter().map(|(_, text)| text.clone()).collect();
        let extra = if strings.is_empty() {
            base.clone()
        } else {
            text_value(Shape::Dictionary(strings), vec![rank], value.null)
        };
        Some(Parts {
            is_extra: self.program.not(is_base),
            extra,
            base,
        })
    }

    /// Applies `function` to both parts of a mixed value. Any other value gives `None`.
    pub(super) fn by_parts(
        &mut self,
        value: &Value,
        function: impl Fn(&mut Self, &Value) -> Result<Value>,
    ) -> Result<Option<Value>> {
        let Some(Parts {
            is_extra,
            extra,
            base,
        }) = self.parts(value)
        else {
            return Ok(None);
        };
        let branches = [function(self, &extra)?, function(self, &base)?];
        self.first_of(&[is_extra], &branches).map(Some)
    }

    /// Gives one shape to values of which some can be listed, and the others share a base.
    pub(super) fn mix(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let never = self.program.constant(0);
        let whole = |value: &Value| Parts {
            is_extra: never,
            extra: value.clone(),
            base: value.clone(),
        };
        let parts: Vec<Parts> = values
            .iter()
            .map(|value| self.parts(value).unwrap_or_else(|| whole(value)))
            .collect();
        let base = parts
            .iter()
            .map(|parts| &parts.base)
            .find(|base| self.listed(base).is_none())
            .unwrap_or(&parts[0].base)
            .clone();
        let foreign = parts
            .iter()
            .flat_map(|parts| [&parts.extra, &parts.base])
            .filter(|part| part.ty != base.ty);
        let strings = foreign
            .map(|part| self.listed(part))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| {
                SqlError::new("these strings are built in different ways, and cannot be mixed")
                    .help("give them the same prefix, padding and suffix")
            })?;
        let mut strings = strings.concat();
        strings.sort_unstable();
        strings.dedup();
        let shape = Shape::mixed(shape_of(&base).expect("these are strings"), strings);

        let recode = |this: &mut Self, part: &Value| -> Vec<Node> {
            let Some(listed) = this.listed(part).filter(|_| part.ty != base.ty) else {
                return [&part.words[..], &[never]].concat();
            };
            let codes: Vec<Vec<i64>> = listed
                .iter()
                .filter_map(|text| shape.encode(text))
                .collect();
            let word = |at: usize| {
                this.translate(part, &codes.iter().map(|code| code[at]).collect::<Vec<_>>())
            };
            (0..=base.words.len()).map(word).collect()
        };
        let model = text_value(shape.clone(), Vec::new(), never);
        let unified = |parts: &Parts| {
            let (extra, own) = (recode(self, &parts.extra), recode(self, &parts.base));
            let words = extra
                .into_iter()
                .zip(own)
                .map(|(extra, own)| self.program.select(parts.is_extra, extra, own));
            Value {
                words: words.collect(),
                null: parts.base.null,
                ..model.clone()
            }
        };
        Ok(parts.iter().map(unified).collect())
    }
}
