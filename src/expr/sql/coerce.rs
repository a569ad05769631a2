//! Converts values to a common type, so that they can be compared or can share a column.

use super::number::Rounding;
use super::text::sorted_distinct;
use super::{Compiler, Result, Type, Value};

impl Compiler<'_> {
    /// Returns the same values, in the same order, converted to one type.
    pub fn unify(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        let typed: Vec<&Value> = values
            .iter()
            .filter(|value| value.ty != Type::Null)
            .collect();
        let mut converted = self.unify_typed(&typed)?.into_iter();
        let Some(first) = converted.as_slice().first().cloned() else {
            return Ok(values.to_vec());
        };

        let mut unified = Vec::new();
        for value in values {
            if value.ty == Type::Null {
                // NULL borrows the words of another value, so that it widens no range.
                unified.push(Value {
                    null: value.null,
                    ..first.clone()
                });
            } else {
                unified.push(converted.next().expect("each typed value was converted"));
            }
        }
        Ok(unified)
    }

    /// Unifies values of which none is the literal NULL. Times win over booleans, booleans over
    /// numbers, and numbers over strings.
    fn unify_typed(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        if values.iter().all(|value| value.ty == values[0].ty) {
            Ok(values.iter().copied().cloned().collect())
        } else if values.iter().any(|value| value.ty.is_temporal()) {
            self.unify_times(values)
        } else if values.iter().any(|value| value.ty == Type::Boolean) {
            values.iter().map(|value| self.boolean(value)).collect()
        } else if values.iter().any(|value| !value.ty.is_text()) {
            self.unify_numbers(values)
        } else {
            self.unify_strings(values)
        }
    }

    /// Converts the values to dates if they all are dates, and otherwise to timestamps.
    fn unify_times(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let times = values
            .iter()
            .map(|value| self.temporal(value))
            .collect::<Result<Vec<_>>>()?;
        if times.iter().all(|time| time.ty == Type::Date) {
            return Ok(times);
        }
        values.iter().map(|value| self.timestamp(value)).collect()
    }

    /// Converts the values to numbers with as many decimal places as any of them has.
    fn unify_numbers(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let mut scale = 0;
        for value in values {
            scale = scale.max(self.number(value)?.scale());
        }
        values
            .iter()
            .map(|value| self.rescale(value, scale.into(), Rounding::HalfAway))
            .collect()
    }

    /// Gives strings one shape. If they can all be listed, that is one dictionary of them all.
    fn unify_strings(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let lists: Option<Vec<Vec<String>>> = values
            .iter()
            .map(|value| self.list_strings(value))
            .collect();
        let Some(lists) = lists else {
            return self.mix(values);
        };
        let dictionary = sorted_distinct(lists.concat());

        let mut ranks = Vec::new();
        for (value, strings) in values.iter().zip(&lists) {
            ranks.push(self.rank_in(&dictionary, value, strings));
        }

        let ty = Type::listing(dictionary);
        let mut unified = Vec::new();
        for (value, rank) in values.iter().zip(ranks) {
            unified.push(Value {
                ty: ty.clone(),
                words: vec![rank],
                null: value.null,
            });
        }
        Ok(unified)
    }

    /// Converts `value` as storing it in a column of type `ty` does.
    pub fn assigned(&mut self, value: &Value, ty: &Type) -> Result<Value> {
        if value.ty == Type::Null {
            return Ok(value.clone());
        }
        match ty {
            Type::Null => Ok(value.clone()),
            Type::Boolean => self.boolean(value),
            Type::Number(scale) => self.rescale(value, (*scale).into(), Rounding::HalfAway),
            Type::Date => self.date(value),
            Type::Timestamp => self.timestamp(value),
            Type::Text(_) => self.text(value),
        }
    }
}
