//! Turns the Arrow arrays that the Parquet reader gives into a column's codes: integers that order
//! as the values do.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int8Array, Int32Array, make_array};
use arrow_schema::{DataType, TimeUnit};

use super::Kind;
use super::column::Segment;
use crate::base::time;
use crate::expr::program::Interval;
use crate::expr::sql::{MAX_SCALE, REAL_SCALE};

/// A float whose digits, as an integer, reach this does not fit a code.
const MAX_REAL_DIGITS: f64 = 9e18;

/// An Arrow type that no [`Kind`] can hold, such as a list.
pub struct UnreadableType;

/// Gives the kind of column that holds an Arrow type, or `None` for the type that is always NULL.
pub fn kind_of(ty: &DataType) -> Result<Option<Kind>, UnreadableType> {
    let kind = match *ty {
        DataType::Null => return Ok(None),
        DataType::Boolean => Kind::Boolean,
        _ if ty.is_integer() => Kind::Number(0),
        DataType::Float32 | DataType::Float64 => Kind::Number(REAL_SCALE),
        DataType::Decimal128(_, scale @ 0..) if scale as u32 <= MAX_SCALE => {
            Kind::Number(scale as u32)
        }
        DataType::Date32 => Kind::Date,
        DataType::Timestamp(..) => Kind::Timestamp,
        // Strings, and nothing else, are read as dictionaries.
        DataType::Dictionary(..) => Kind::Text,
        _ => return Err(UnreadableType),
    };
    Ok(Some(kind))
}

/// Gives the code of a float, which is its digits to [`REAL_SCALE`] decimal places, if they fit.
#[inline]
fn real_code(value: f64) -> Option<i64> {
    let digits = (value * f64::from(10u32.pow(REAL_SCALE))).round();
    (digits.abs() < MAX_REAL_DIGITS).then_some(digits as i64)
}

/// Fills a segment of a column from one array after another.
pub struct Encoder<'a, 'b> {
    segment: &'a mut Segment<'b>,
    rows_filled: usize,
    /// Most arrays share their dictionary with the one before, and so need not add it again.
    last_dictionary: Option<AddedDictionary>,
}

/// An Arrow dictionary whose strings have been added to the segment's.
struct AddedDictionary {
    strings: ArrayRef,
    first_code: i64,
}

impl<'a, 'b> Encoder<'a, 'b> {
    pub fn new(segment: &'a mut Segment<'b>) -> Self {
        Self {
            segment,
            rows_filled: 0,
            last_dictionary: None,
        }
    }

    /// Tells whether every row of the segment has been filled.
    pub fn is_full(&self) -> bool {
        self.rows_filled == self.segment.codes.len()
    }

    /// Fills the next rows from an array. An error is a cause, to which the caller adds the place.
    pub fn push(&mut self, array: &dyn Array) -> Result<(), String> {
        let any = Segment::VALID;
        match array.data_type() {
            DataType::Int8 => self.put::<Int8Type>(array, any, |value| Some(value.into())),
            DataType::Int16 => self.put::<Int16Type>(array, any, |value| Some(value.into())),
            DataType::Int32 => self.put::<Int32Type>(array, any, |value| Some(value.into())),
            DataType::Int64 => self.put::<Int64Type>(array, any, Some),
            DataType::UInt8 => self.put::<UInt8Type>(array, any, |value| Some(value.into())),
            DataType::UInt16 => self.put::<UInt16Type>(array, any, |value| Some(value.into())),
            DataType::UInt32 => self.put::<UInt32Type>(array, any, |value| Some(value.into())),
            DataType::UInt64 => self.put::<UInt64Type>(array, any, |value| value.try_into().ok()),
            DataType::Float32 => {
                self.put::<Float32Type>(array, any, |value| real_code(value.into()))
            }
            DataType::Float64 => self.put::<Float64Type>(array, any, real_code),
            DataType::Decimal128(..) => {
                self.put::<Decimal128Type>(array, any, |value| value.try_into().ok())
            }
            DataType::Date32 => self.put::<Date32Type>(array, time::DAYS, |day| Some(day.into())),
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                self.put::<TimestampMillisecondType>(array, time::INSTANTS, |millis| {
                    millis.checked_mul(1000)
                })
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.put::<TimestampMicrosecondType>(array, time::INSTANTS, Some)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                self.put::<TimestampNanosecondType>(array, any, |nanos| {
                    Some(nanos.div_euclid(1000))
                })
            }
            DataType::Boolean => {
                let truths = array.as_boolean().iter().map(|truth| truth.map(i8::from));
                self.push(&truths.collect::<Int8Array>())
            }
            DataType::Dictionary(..) => {
                let coded = array.as_dictionary::<Int32Type>();
                let first = self.add_dictionary(coded.values());
                let known = Interval::new(first, self.segment.strings.len() as i64 - 1);
                self.put::<Int32Type>(coded.keys(), known, |key| Some(first + i64::from(key)))
            }
            // The bounds in a footer come as plain strings.
            DataType::Utf8 => {
                let keys = Int32Array::from_iter_values(0..array.len() as i32);
                self.push(&DictionaryArray::new(keys, make_array(array.to_data())))
            }
            // Of the types that `kind_of` accepts, only the one that is always NULL is left.
            _ => self.push(&Int8Array::new_null(array.len())),
        }
    }

    /// Adds a dictionary's strings to the segment's, unless they were the last to be added, and
    /// gives the code of the first.
    fn add_dictionary(&mut self, strings: &ArrayRef) -> i64 {
        if let Some(last) = &self.last_dictionary
            && last.strings.to_data().ptr_eq(&strings.to_data())
        {
            return last.first_code;
        }

        let first_code = self.segment.strings.len() as i64;
        let texts = strings.as_string::<i32>().iter();
        let owned = texts.map(|text| text.unwrap_or_default().to_owned());
        self.segment.strings.extend(owned);
        self.last_dictionary = Some(AddedDictionary {
            strings: strings.clone(),
            first_code,
        });
        first_code
    }

    /// Fills the next rows from an array of type `T`. It fails if `encode` gives a value no code,
    /// or one that is not `valid`.
    fn put<T: ArrowPrimitiveType>(
        &mut self,
        array: &dyn Array,
        valid: Interval,
        encode: impl Fn(T::Native) -> Option<i64>,
    ) -> Result<(), String> {
        let array = array.as_primitive::<T>();
        let first_row = self.rows_filled;
        self.rows_filled += array.len();
        let codes = self.segment.codes.get_mut(first_row..self.rows_filled);
        let codes = codes.ok_or("it has more rows than its footer says")?;

        // The slots of NULLs hold arbitrary values. Encoding them too keeps this loop branch-free.
        let valid_code = |value| encode(value).filter(|&code| valid.contains(code));
        let mut all_fit = true;
        for (code, &value) in codes.iter_mut().zip(array.values()) {
            all_fit &= valid_code(value).is_some();
            *code = valid_code(value).unwrap_or(Segment::NULL);
        }
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            for row in (!nulls.inner()).set_indices() {
                codes[row] = Segment::NULL;
            }
        }
        if all_fit {
            return Ok(());
        }

        let is_misfit = |&row: &usize| array.is_valid(row) && codes[row] == Segment::NULL;
        match (0..array.len()).find(is_misfit) {
            None => Ok(()),
            Some(row) => Err(format!(
                "{:?} does not fit a 64-bit number, or the years 1 to 9999",
                array.value(row)
            )),
        }
    }
}
