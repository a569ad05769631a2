//! The functions that draw values.

use super::distribution::{Histogram, draw_weighted, edge};
use super::number::{REAL_SCALE, Rounding, overflow};
use super::shape::{Part, Radix};
use super::{Compiler, Expr, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Node};

/// One, at the scale of continuous draws.
const UNIT: f64 = 10u32.pow(REAL_SCALE) as f64;

pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(SqlError::new(rule))
    }
}

impl Compiler<'_> {
    /// Gives `None` if this is no call of a generator with the right number of arguments.
    pub(super) fn generate(&mut self, name: &str, args: &[Expr]) -> Result<Option<Value>> {
        let args = match args {
            [rest @ .., Expr::Call(last, _)] if last == "random" && rest.len() == 2 => rest,
            all => all,
        };
        let value = match (name, args) {
            ("seq8", [] | [_]) => {
                let sequence = self.next_draws()?.sequence;
                self.not_null(Type::Number(0), sequence)
            }
            ("random", [] | [_]) => {
                let draws = self.next_draws()?;
                let bits = self.program.hash64(draws.stream, draws.counter);
                // So that `abs(random())` cannot overflow.
                let word = self.program.with(Binary::Max, bits, -i64::MAX);
                self.not_null(Type::Number(0), word)
            }
            ("uuid_string", []) => self.uuid()?,
            ("uniform", [low, high]) => self.uniform(low, high)?,
            ("chance", [probability]) => {
                let probability = self.real(probability)?;
                require(
                    (0.0..=1.0).contains(&probability),
                    "a chance must be from 0 to 1",
                )?;
                let draws = self.next_draws()?;
                let bits = self.program.hash32(draws.stream, draws.counter);
                let threshold = libm::round(probability * (1u64 << 32) as f64) as i64;
                let truth = self.program.with(Binary::Less, bits, threshold);
                self.not_null(Type::Boolean, truth)
            }
            ("choice", [Expr::Weights(pairs)]) => {
                // In sorted order, the index drawn is already the string's code.
                let mut pairs: Vec<_> = pairs.iter().collect();
                pairs.sort_by_key(|(option, _)| option);
                self.weighted_choice(
                    pairs
                        .into_iter()
                        .map(|(option, weight)| (Expr::text(option), weight)),
                )?
            }
            ("choice", [Expr::List(options), Expr::List(weights)]) => {
                require(
                    options.len() == weights.len(),
                    "`choice` needs one weight for each option",
                )?;
                self.weighted_choice(options.iter().cloned().zip(weights))?
            }
            ("choice", [Expr::List(options)]) => self.choice(options)?,
            ("choice", options) => self.choice(options)?,
            ("normal", [mean, deviation]) => {
                let (mean, deviation) = (self.real(mean)?, self.real(deviation)?);
                require(deviation >= 0.0, "a standard deviation cannot be negative")?;
                self.sample(Histogram::normal(mean * UNIT, deviation * UNIT), REAL_SCALE)?
            }
            ("exponential", [mean]) => {
                let mean = self.real(mean)?;
                require(mean > 0.0, "the mean must be positive")?;
                self.sample(Histogram::exponential(mean * UNIT), REAL_SCALE)?
            }
            ("lognormal", [median, sigma]) => {
                let (median, sigma) = (self.real(median)?, self.real(sigma)?);
                require(
                    median > 0.0 && sigma >= 0.0,
                    "the median must be positive, and sigma not negative",
                )?;
                self.sample(Histogram::lognormal(median * UNIT, sigma), REAL_SCALE)?
            }
            ("zipf", [exponent, count]) => {
                let (exponent, count) = (self.real(exponent)?, self.compile(count)?);
                let count = self.constant_integer(&count)?;
                require(exponent >= 0.0, "the exponent cannot be negative")?;
                require(
                    (1..1 << 61).contains(&count),
                    "zipf needs from 1 to 2^61 values",
                )?;
                self.sample(Some(Histogram::zipf(exponent, count)), 0)?
            }
            ("quantiles", [Expr::List(shares), Expr::List(values)]) => {
                self.quantiles(shares, values)?
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    fn real(&mut self, expr: &Expr) -> Result<f64> {
        let value = self.compile(expr)?;
        self.constant_real(&value)
    }

    fn draw_below(&mut self, count: i64) -> Result<Node> {
        let (draws, count) = (self.next_draws()?, self.program.constant(count));
        Ok(self.program.draw_below(draws.stream, draws.counter, count))
    }

    fn sample(&mut self, histogram: Option<Histogram>, scale: u32) -> Result<Value> {
        let draws = self.next_draws()?;
        let word = histogram.ok_or_else(overflow)?.draw(self.program, draws);
        Ok(self.not_null(Type::Number(scale), word))
    }

    fn uniform(&mut self, low: &Expr, high: &Expr) -> Result<Value> {
        let ends = [self.compile(low)?, self.compile(high)?];
        let whole = ends.iter().all(|end| end.ty == Type::Number(0));
        let scale = if whole { 0 } else { REAL_SCALE };
        let mut digits = |end: &Value| {
            self.constant_real(end)?;
            let end = self.rescale(end, scale.into(), Rounding::HalfAway)?;
            Ok(self.program.range(end.word()).low)
        };
        let (low, high) = (digits(&ends[0])?, digits(&ends[1])?);
        require(low <= high, "the lower end of `uniform` must come first")?;
        let count = high.checked_sub(low).and_then(|span| span.checked_add(1));
        let draw = self.draw_below(count.ok_or_else(overflow)?)?;
        let word = self.program.offset(draw, low);
        Ok(self.not_null(Type::Number(scale), word))
    }

    fn choice(&mut self, options: &[Expr]) -> Result<Value> {
        require(!options.is_empty(), "`choice` needs at least one option")?;
        let index = self.draw_below(options.len() as i64)?;
        let options = self.compile_all(options)?;
        self.pick(index, &options)
    }

    fn weighted_choice<'e>(
        &mut self,
        pairs: impl Iterator<Item = (Expr, &'e Expr)>,
    ) -> Result<Value> {
        let (options, weights): (Vec<Expr>, Vec<&Expr>) = pairs.unzip();
        let weights: Vec<f64> = weights
            .into_iter()
            .map(|weight| self.real(weight))
            .collect::<Result<_>>()?;
        let usable =
            weights.iter().all(|&weight| weight >= 0.0) && weights.iter().sum::<f64>() > 0.0;
        require(
            usable,
            "weights cannot be negative, and one must be positive",
        )?;
        let draws = self.next_draws()?;
        let index = draw_weighted(self.program, draws, &weights);
        let options = self.compile_all(&options)?;
        self.pick(index, &options)
    }

    fn quantiles(&mut self, shares: &[Expr], values: &[Expr]) -> Result<Value> {
        let mut reals = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| self.real(expr))
                .collect::<Result<Vec<_>>>()
        };
        let (shares, values) = (reals(shares)?, reals(values)?);
        require(
            shares.len() == values.len(),
            "`quantiles` needs one value for each share",
        )?;
        let whole = shares.first() == Some(&0.0) && shares.last() == Some(&1.0);
        require(
            whole && shares.is_sorted(),
            "the shares must rise from 0 to 1",
        )?;
        require(values.is_sorted(), "the values must not fall")?;
        let edges: Option<Vec<i64>> = values.iter().map(|value| edge(value * UNIT)).collect();
        let weights = shares.windows(2).map(|pair| pair[1] - pair[0]).collect();
        self.sample(edges.map(|edges| Histogram { edges, weights }), REAL_SCALE)
    }

    /// A version 4 UUID, as the five groups that it prints as.
    fn uuid(&mut self) -> Result<Value> {
        const GROUPS: [(usize, u32, i64); 5] = [
            (8, 32, 0),
            (4, 16, 0),
            (4, 12, 0x4000),
            (4, 14, 0x8000),
            (12, 48, 0),
        ];
        let (mut parts, mut words) = (Vec::new(), Vec::new());
        for (width, random_bits, fixed) in GROUPS {
            let draw = self.draw_below(1 << random_bits)?;
            words.push(self.program.offset(draw, fixed));
            parts.extend([
                Part::Digits {
                    radix: Radix::LowerHex,
                    width,
                },
                Part::Literal("-".into()),
            ]);
        }
        parts.pop();
        let never = self.program.constant(0);
        Ok(self.pattern(parts, words, never))
    }
}
