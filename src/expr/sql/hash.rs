//! `hash` and `md5`. They scatter values as Snowflake's do, but give other numbers than those.

use super::shape::{Part, Radix, Shape};
use super::{Compiler, Type, Value};
use crate::expr::program::{Binary, Node, stream};

/// The hexadecimal digits that print 32 bits.
const HEX_DIGITS_PER_WORD: usize = 8;

impl Compiler<'_> {
    /// Compiles `hash`, which is a 64-bit number and is never NULL.
    pub(super) fn hash(&mut self, values: &[Value]) -> Value {
        let word = self.digest("hash", values);
        self.not_null(Type::Number(0), word)
    }

    /// Compiles `md5`, which is a string of 32 hexadecimal digits.
    pub(super) fn md5(&mut self, value: &Value) -> Value {
        let digest = self.digest("md5", std::slice::from_ref(value));
        let words = ["a", "b", "c", "d"].map(|label| self.program.hash32(stream(0, label), digest));
        let part = Part::Digits {
            radix: Radix::LowerHex,
            width: HEX_DIGITS_PER_WORD,
        };
        self.pattern(vec![part; words.len()], words.to_vec(), value.null)
    }

    /// Makes 64 bits that depend on the `label`, on every value, and on whether each is NULL.
    fn digest(&mut self, label: &str, values: &[Value]) -> Node {
        let mut state = self.program.constant(0);
        for value in values {
            let mut words = self.words_or(value, |_| 0);
            if let Some(Shape::Dictionary(strings)) = value.shape() {
                // A string must hash alike in every dictionary, so its text replaces its rank.
                let hash_of_text = |rank: i64| stream(0, &strings[rank as usize]) as i64;
                let word = self.program.tabulate(value.word(), hash_of_text);
                words = self.words_or(
                    &Value {
                        words: vec![word],
                        ..value.clone()
                    },
                    |_| 0,
                );
            }
            words.push(value.null);

            for word in words {
                let sum = self.program.binary(Binary::Add, state, word);
                state = self.program.hash64(stream(0, label), sum);
            }
        }
        self.negatable(state)
    }

    /// Raises the least 64-bit number by one, so that `abs` of these `bits` cannot overflow.
    pub(super) fn negatable(&mut self, bits: Node) -> Node {
        self.program.with(Binary::Max, bits, -i64::MAX)
    }
}
