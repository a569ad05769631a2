//! Turns arrow's arrays into codes.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, TimeUnit};

use super::Kind;
use super::column::Filler;
use crate::base::time;
use crate::expr::program::Interval;
use crate::expr::sql::{MAX_SCALE, REAL_SCALE};

/// `None` for the type of nothing but NULLs.
pub fn kind_of(ty: &DataType) -> Result<Option<Kind>, ()> {
    Ok(Some(match *ty {
        DataType::Null => return Ok(None),
        DataType::Boolean => Kind::Boolean,
        _ if ty.is_integer() => Kind::Number(0),
        DataType::Float32 | DataType::Float64 => Kind::Number(REAL_SCALE),
        DataType::Decimal128(_, scale @ 0..) if scale as u32 <= MAX_SCALE => {
            Kind::Number(scale as u32)
        }
        DataType::Date32 => Kind::Date,
        DataType::Timestamp(..) => Kind::Timestamp,
        DataType::Dictionary(..) => Kind::Text,
        _ => return Err(()),
    }))
}

pub struct Writer<'a, 'b> {
    filler: &'a mut Filler<'b>,
    filled: usize,
    /// The last one seen, which most batches share, and the code of its first string.
    dictionary: Option<(ArrayRef, i64)>,
}

impl<'a, 'b> Writer<'a, 'b> {
    pub fn new(filler: &'a mut Filler<'b>) -> Self {
        Self {
            filler,
            filled: 0,
            dictionary: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.filled == self.filler.codes.len()
    }

    pub fn push(&mut self, array: &dyn Array) -> Result<(), String> {
        let any = Filler::VALID;
        let real = |value: f64| {
            let digits = (value * f64::from(10u32.pow(REAL_SCALE))).round();
            (digits.abs() < 9e18).then_some(digits as i64)
        };
        match array.data_type() {
            DataType::Int8 => self.put::<Int8Type>(array, any, |value| Some(value.into())),
            DataType::Int16 => self.put::<Int16Type>(array, any, |value| Some(value.into())),
            DataType::Int32 => self.put::<Int32Type>(array, any, |value| Some(value.into())),
            DataType::Int64 => self.put::<Int64Type>(array, any, Some),
            DataType::UInt8 => self.put::<UInt8Type>(array, any, |value| Some(value.into())),
            DataType::UInt16 => self.put::<UInt16Type>(array, any, |value| Some(value.into())),
            DataType::UInt32 => self.put::<UInt32Type>(array, any, |value| Some(value.into())),
            DataType::UInt64 => self.put::<UInt64Type>(array, any, |value| value.try_into().ok()),
            DataType::Float32 => self.put::<Float32Type>(array, any, |value| real(value.into())),
            DataType::Float64 => self.put::<Float64Type>(array, any, real),
            DataType::Decimal128(..) => {
                self.put::<Decimal128Type>(array, any, |value| value.try_into().ok())
            }
            DataType::Date32 => self.put::<Date32Type>(array, time::DAYS, |day| Some(day.into())),
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                self.put::<TimestampMillisecondType>(array, time::INSTANTS, |at| {
                    at.checked_mul(1000)
                })
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.put::<TimestampMicrosecondType>(array, time::INSTANTS, Some)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                self.put::<TimestampNanosecondType>(array, any, |at| Some(at.div_euclid(1000)))
            }
            DataType::Boolean => {
                let truths = array.as_boolean().iter().map(|truth| truth.map(i8::from));
                self.push(&truths.collect::<arrow_array::Int8Array>())
            }
            DataType::Dictionary(..) => {
                let coded = array.as_dictionary::<Int32Type>();
                let first = self.first_code(coded.values());
                let known = Interval::new(first, self.filler.strings.len() as i64 - 1);
                self.put::<Int32Type>(coded.keys(), known, |key| Some(first + i64::from(key)))
            }
            DataType::Utf8 => {
                let keys = arrow_array::Int32Array::from_iter_values(0..array.len() as i32);
                let values = arrow_array::make_array(array.to_data());
                self.push(&arrow_array::DictionaryArray::new(keys, values))
            }
            _ => self.push(&arrow_array::Int8Array::new_null(array.len())),
        }
    }

    fn first_code(&mut self, values: &ArrayRef) -> i64 {
        match &self.dictionary {
            Some((last, first)) if last.to_data().ptr_eq(&values.to_data()) => *first,
            _ => {
                let (strings, own) = (&mut self.filler.strings, values.as_string::<i32>());
                let first = strings.len() as i64;
                strings.extend(own.iter().map(|text| text.unwrap_or_default().to_owned()));
                self.dictionary.insert((values.clone(), first)).1
            }
        }
    }

    fn put<T: ArrowPrimitiveType>(
        &mut self,
        array: &dyn Array,
        valid: Interval,
        code: impl Fn(T::Native) -> Option<i64>,
    ) -> Result<(), String> {
        let (array, first) = (array.as_primitive::<T>(), self.filled);
        self.filled += array.len();
        let codes = self.filler.codes.get_mut(first..self.filled);
        let codes = codes.ok_or("it has more rows than its footer says")?;
        let code = |value| code(value).filter(|&code| valid.contains(code));
        let mut all_fit = true;
        for (out, &value) in codes.iter_mut().zip(array.values()) {
            all_fit &= code(value).is_some();
            *out = code(value).unwrap_or(Filler::NULL);
        }
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            (!nulls.inner())
                .set_indices()
                .for_each(|at| codes[at] = Filler::NULL);
        }
        let misfit = |&at: &usize| array.is_valid(at) && codes[at] == Filler::NULL;
        match (0..if all_fit { 0 } else { array.len() }).find(misfit) {
            None => Ok(()),
            Some(at) => Err(format!(
                "{:?} does not fit a 64-bit number, or the years 1 to 9999",
                array.value(at)
            )),
        }
    }
}
