//! The generators, which are the functions that make values up, such as `uniform` and `choice`.

use super::distribution::{EDGE_LIMIT, HASH_VALUES, Histogram, draw_weighted, edge};
use super::error::require;
use super::number::{REAL_SCALE, Rounding, overflow};
use super::shape::{Part, Radix};
use super::{Compiler, Expr, Result, Type, Value};
use crate::expr::program::{Binary, Node};

/// The digits of the number one, at the scale of continuous draws.
const REAL_ONE: f64 = 10u32.pow(REAL_SCALE) as f64;

/// One of the groups of hexadecimal digits that a UUID prints as.
struct UuidGroup {
    digits: usize,
    /// How many of its low bits are drawn.
    random_bits: u32,
    /// The bits above those, which mark the UUID's version and variant.
    fixed_bits: i64,
}

/// The groups of a version 4 UUID.
const UUID_GROUPS: [UuidGroup; 5] = [
    UuidGroup {
        digits: 8,
        random_bits: 32,
        fixed_bits: 0,
    },
    UuidGroup {
        digits: 4,
        random_bits: 16,
        fixed_bits: 0,
    },
    UuidGroup {
        digits: 4,
        random_bits: 12,
        fixed_bits: 0x4000,
    },
    UuidGroup {
        digits: 4,
        random_bits: 14,
        fixed_bits: 0x8000,
    },
    UuidGroup {
        digits: 12,
        random_bits: 48,
        fixed_bits: 0,
    },
];

impl Compiler<'_> {
    /// Compiles a call of a generator. Gives `None` if no generator has this name and these
    /// arguments.
    pub(super) fn generate(&mut self, name: &str, args: &[Expr]) -> Result<Option<Value>> {
        // Snowflake's generators take `random()` as a third argument, which is not needed here.
        let args = match args {
            [_, _, Expr::Call(last, _)] if last == "random" => &args[..2],
            _ => args,
        };
        let value = match (name, args) {
            ("seq8", [] | [_]) => self.sequence()?,
            ("random", [] | [_]) => self.random()?,
            ("uuid_string", []) => self.uuid()?,
            ("uniform", [low, high]) => self.uniform(low, high)?,
            ("chance", [probability]) => self.chance(probability)?,
            ("choice", [Expr::Weights(pairs)]) => self.choice_of_strings(pairs)?,
            ("choice", [Expr::List(options), Expr::List(weights)]) => {
                self.weighted_choice(options, weights)?
            }
            ("choice", [Expr::List(options)]) => self.even_choice(options)?,
            ("choice", options) => self.even_choice(options)?,
            ("normal", [mean, deviation]) => self.normal(mean, deviation)?,
            ("exponential", [mean]) => self.exponential(mean)?,
            ("lognormal", [median, sigma]) => self.lognormal(median, sigma)?,
            ("zipf", [exponent, count]) => self.zipf(exponent, count)?,
            ("quantiles", [Expr::List(shares), Expr::List(values)]) => {
                self.quantiles(shares, values)?
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Evaluates an argument that must be a constant number.
    fn real_argument(&mut self, expr: &Expr) -> Result<f64> {
        let value = self.compile(expr)?;
        self.constant_real(&value)
    }

    fn real_arguments(&mut self, exprs: &[Expr]) -> Result<Vec<f64>> {
        exprs.iter().map(|expr| self.real_argument(expr)).collect()
    }

    /// Draws one of `0..count`, each as likely as the others.
    fn draw_below(&mut self, count: i64) -> Result<Node> {
        let draws = self.next_draws()?;
        let count = self.program.constant(count);
        Ok(self.program.draw_below(draws.stream, draws.counter, count))
    }

    /// Draws the digits of a number of this `scale`. The histogram is `None` if it overflowed.
    fn sample(&mut self, histogram: Option<Histogram>, scale: u32) -> Result<Value> {
        let draws = self.next_draws()?;
        let histogram = histogram.ok_or_else(overflow)?;
        let word = histogram.draw(self.program, draws);
        Ok(self.not_null(Type::Number(scale), word))
    }

    /// Compiles `seq8`, which counts rows.
    fn sequence(&mut self) -> Result<Value> {
        let draws = self.next_draws()?;
        Ok(self.not_null(Type::Number(0), draws.sequence))
    }

    /// Compiles `random`, which draws a 64-bit number.
    fn random(&mut self) -> Result<Value> {
        let draws = self.next_draws()?;
        let bits = self.program.hash64(draws.stream, draws.counter);
        let word = self.negatable(bits);
        Ok(self.not_null(Type::Number(0), word))
    }

    /// Compiles `chance`, which is true with this probability.
    fn chance(&mut self, probability: &Expr) -> Result<Value> {
        let probability = self.real_argument(probability)?;
        require(
            (0.0..=1.0).contains(&probability),
            "a chance must be from 0 to 1",
        )?;

        let draws = self.next_draws()?;
        let bits = self.program.hash32(draws.stream, draws.counter);
        let threshold = libm::round(probability * HASH_VALUES as f64) as i64;
        let truth = self.program.with(Binary::Less, bits, threshold);
        Ok(self.not_null(Type::Boolean, truth))
    }

    /// Compiles `uniform`, which includes both its ends. It draws whole numbers if both are whole.
    fn uniform(&mut self, low: &Expr, high: &Expr) -> Result<Value> {
        let low = self.compile(low)?;
        let high = self.compile(high)?;
        let is_whole = low.ty == Type::Number(0) && high.ty == Type::Number(0);
        let scale = if is_whole { 0 } else { REAL_SCALE };

        let low = self.constant_digits(&low, scale)?;
        let high = self.constant_digits(&high, scale)?;
        require(low <= high, "the lower end of `uniform` must come first")?;

        let count = high.checked_sub(low).and_then(|span| span.checked_add(1));
        let draw = self.draw_below(count.ok_or_else(overflow)?)?;
        let word = self.program.offset(draw, low);
        Ok(self.not_null(Type::Number(scale), word))
    }

    /// Returns the digits of `value` at this `scale`, or fails if it is not a constant number.
    fn constant_digits(&mut self, value: &Value, scale: u32) -> Result<i64> {
        self.constant_real(value)?;
        let rescaled = self.rescale(value, scale.into(), Rounding::HalfAway)?;
        Ok(self.program.range(rescaled.word()).low)
    }

    fn normal(&mut self, mean: &Expr, deviation: &Expr) -> Result<Value> {
        let mean = self.real_argument(mean)?;
        let deviation = self.real_argument(deviation)?;
        require(deviation >= 0.0, "a standard deviation cannot be negative")?;
        self.sample(
            Histogram::normal(mean * REAL_ONE, deviation * REAL_ONE),
            REAL_SCALE,
        )
    }

    fn exponential(&mut self, mean: &Expr) -> Result<Value> {
        let mean = self.real_argument(mean)?;
        require(mean > 0.0, "the mean must be positive")?;
        self.sample(Histogram::exponential(mean * REAL_ONE), REAL_SCALE)
    }

    /// Compiles `lognormal`, where `sigma` is the standard deviation of the logarithm.
    fn lognormal(&mut self, median: &Expr, sigma: &Expr) -> Result<Value> {
        let median = self.real_argument(median)?;
        let sigma = self.real_argument(sigma)?;
        let is_usable = median > 0.0 && sigma >= 0.0;
        require(
            is_usable,
            "the median must be positive, and sigma not negative",
        )?;
        self.sample(Histogram::lognormal(median * REAL_ONE, sigma), REAL_SCALE)
    }

    /// Compiles `zipf`, which draws a rank from 1 to `count` with the weight `rank ^ -exponent`.
    fn zipf(&mut self, exponent: &Expr, count: &Expr) -> Result<Value> {
        let exponent = self.real_argument(exponent)?;
        let count = self.compile(count)?;
        let count = self.constant_integer(&count)?;
        require(exponent >= 0.0, "the exponent cannot be negative")?;
        require(
            (1..EDGE_LIMIT).contains(&count),
            "zipf needs from 1 to 2^61 values",
        )?;
        self.sample(Some(Histogram::zipf(exponent, count)), 0)
    }

    /// Compiles `quantiles`, where each share says how many of the draws lie below its value.
    fn quantiles(&mut self, shares: &[Expr], values: &[Expr]) -> Result<Value> {
        let shares = self.real_arguments(shares)?;
        let values = self.real_arguments(values)?;
        require(
            shares.len() == values.len(),
            "`quantiles` needs one value for each share",
        )?;
        let covers_all = shares.first() == Some(&0.0) && shares.last() == Some(&1.0);
        require(
            covers_all && shares.is_sorted(),
            "the shares must rise from 0 to 1",
        )?;
        require(values.is_sorted(), "the values must not fall")?;

        let edges: Option<Vec<i64>> = values.iter().map(|value| edge(value * REAL_ONE)).collect();
        let weights = shares.windows(2).map(|pair| pair[1] - pair[0]).collect();
        self.sample(edges.map(|edges| Histogram { edges, weights }), REAL_SCALE)
    }

    /// Compiles a `choice` among options that are equally likely.
    fn even_choice(&mut self, options: &[Expr]) -> Result<Value> {
        require(!options.is_empty(), "`choice` needs at least one option")?;
        let index = self.draw_below(options.len() as i64)?;
        let options = self.compile_all(options)?;
        self.pick(index, &options)
    }

    /// Compiles `choice({'a': 80, 'b': 20})`, which pairs each string with its weight.
    fn choice_of_strings(&mut self, pairs: &[(String, Expr)]) -> Result<Value> {
        // In sorted order, the index drawn is already the string's code.
        let mut pairs: Vec<_> = pairs.iter().collect();
        pairs.sort_by_key(|(option, _)| option);

        let options: Vec<Expr> = pairs.iter().map(|(option, _)| Expr::text(option)).collect();
        let weights: Vec<Expr> = pairs.iter().map(|(_, weight)| weight.clone()).collect();
        self.weighted_choice(&options, &weights)
    }

    /// Compiles a `choice` among options that are each as likely as their weight says.
    fn weighted_choice(&mut self, options: &[Expr], weights: &[Expr]) -> Result<Value> {
        require(
            options.len() == weights.len(),
            "`choice` needs one weight for each option",
        )?;
        let weights = self.real_arguments(weights)?;
        let none_negative = weights.iter().all(|&weight| weight >= 0.0);
        let total: f64 = weights.iter().sum();
        let rule = "weights cannot be negative, and one must be positive";
        require(none_negative && total > 0.0, rule)?;

        let draws = self.next_draws()?;
        let index = draw_weighted(self.program, draws, &weights);
        let options = self.compile_all(options)?;
        self.pick(index, &options)
    }

    /// Compiles `uuid_string`, which draws a version 4 UUID. Each group of digits is a word.
    fn uuid(&mut self) -> Result<Value> {
        let mut parts = Vec::new();
        let mut words = Vec::new();
        for group in UUID_GROUPS {
            if !parts.is_empty() {
                parts.push(Part::Literal("-".into()));
            }
            parts.push(Part::Digits {
                radix: Radix::LowerHex,
                width: group.digits,
            });

            let draw = self.draw_below(1 << group.random_bits)?;
            words.push(self.program.offset(draw, group.fixed_bits));
        }
        let never_null = self.program.constant(0);
        Ok(self.pattern(parts, words, never_null))
    }
}
