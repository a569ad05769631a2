//! Comparisons, three-valued logic, and choosing between values.

use super::number::Rounding;
use super::shape::Shape;
use super::text::{shape_of, text_value};
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Node};

impl Compiler<'_> {
    /// The same values, coerced to one type.
    pub fn unify(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        let typed: Vec<&Value> = values
            .iter()
            .filter(|value| value.ty != Type::Null)
            .collect();
        let any = |test: fn(&Type) -> bool| typed.iter().any(|value| test(&value.ty));
        let each = |this: &mut Self, convert: &dyn Fn(&mut Self, &Value) -> Result<Value>| {
            typed
                .iter()
                .map(|value| convert(this, value))
                .collect::<Result<Vec<_>>>()
        };
        let unified = if typed.iter().all(|value| value.ty == typed[0].ty) {
            typed.iter().copied().cloned().collect()
        } else if any(Type::is_temporal) {
            let times = each(self, &Self::temporal)?;
            match times.iter().all(|time| time.ty == Type::Date) {
                true => times,
                false => each(self, &Self::timestamp)?,
            }
        } else if any(|ty| *ty == Type::Boolean) {
            each(self, &Self::boolean)?
        } else if any(|ty| !ty.is_text()) {
            let scales = typed.iter().map(|value| Ok(self.number(value)?.1));
            let scale = scales
                .collect::<Result<Vec<u32>>>()?
                .into_iter()
                .max()
                .unwrap_or(0);
            each(self, &|this, value| {
                this.rescale(value, scale.into(), Rounding::HalfAway)
            })?
        } else {
            self.share_dictionary(&typed)?
        };
        // NULL borrows the words of another value, so that it widens no range.
        let (model, mut unified) = (unified.first().cloned(), unified.into_iter());
        let restore = |value: &Value| match value.ty {
            Type::Null => Value {
                null: value.null,
                ..model.clone().unwrap_or(value.clone())
            },
            _ => unified.next().expect("one for each typed value"),
        };
        Ok(values.iter().map(restore).collect())
    }

    fn share_dictionary(&mut self, values: &[&Value]) -> Result<Vec<Value>> {
        let lists: Option<Vec<Vec<String>>> =
            values.iter().map(|value| self.listed(value)).collect();
        let Some(lists) = lists else {
            return self.mix(values);
        };
        let mut dictionary = lists.concat();
        dictionary.sort_unstable();
        dictionary.dedup();
        let ranks: Vec<Node> = values
            .iter()
            .zip(&lists)
            .map(|(value, list)| self.recode(value, list, &dictionary))
            .collect();
        let model = text_value(Shape::Dictionary(dictionary), vec![], values[0].null);
        let recoded = |(value, rank): (&&Value, Node)| Value {
            words: vec![rank],
            null: value.null,
            ..model.clone()
        };
        Ok(values.iter().zip(ranks).map(recoded).collect())
    }

    /// `value` as it is stored in a column of type `ty`.
    pub fn assigned(&mut self, value: &Value, ty: &Type) -> Result<Value> {
        match ty {
            _ if value.ty == Type::Null => Ok(value.clone()),
            Type::Null => Ok(value.clone()),
            Type::Boolean => self.boolean(value),
            Type::Number(scale) => self.rescale(value, (*scale).into(), Rounding::HalfAway),
            Type::Date => self.date(value),
            Type::Timestamp => self.timestamp(value),
            Type::Text(_) => self.text(value),
        }
    }

    pub(super) fn boolean(&mut self, value: &Value) -> Result<Value> {
        let truth = match &value.ty {
            Type::Boolean | Type::Null => value.word(),
            Type::Number(_) => {
                let zero = self.program.with(Binary::Equal, value.word(), 0);
                self.program.not(zero)
            }
            other => {
                return Err(SqlError::new(format!(
                    "expected a condition, found {other}"
                )));
            }
        };
        Ok(self.derived(Type::Boolean, truth, &[value]))
    }

    /// 1 where a condition is `wanted`, and so not NULL.
    pub fn is(&mut self, condition: &Value, wanted: bool) -> Result<Node> {
        let truth = self.boolean(condition)?.word();
        let agrees = if wanted {
            truth
        } else {
            self.program.not(truth)
        };
        let known = self.program.not(condition.null);
        Ok(self.program.and(agrees, known))
    }

    pub(super) fn not(&mut self, condition: &Value) -> Result<Value> {
        let condition = self.boolean(condition)?;
        Ok(Value {
            words: vec![self.program.not(condition.word())],
            ..condition
        })
    }

    /// OR, where one true term decides; or AND, where one false term does.
    pub(super) fn connect(&mut self, terms: &[Value], decisive: bool) -> Result<Value> {
        let (mut decided, mut unknown) = (self.program.constant(0), self.program.constant(0));
        for term in terms {
            let decides = self.is(term, decisive)?;
            decided = self.program.or(decided, decides);
            unknown = self.program.or(unknown, term.null);
        }
        let open = self.program.not(decided);
        let words = vec![if decisive { decided } else { open }];
        Ok(Value {
            ty: Type::Boolean,
            words,
            null: self.program.and(open, unknown),
        })
    }

    pub(super) fn comparison(&mut self, operator: &str, a: &Value, b: &Value) -> Result<Value> {
        let (less, equal) = self.order(a, b)?;
        let at_most = self.program.or(less, equal);
        let truth = match operator {
            "<" => less,
            "<=" => at_most,
            "=" => equal,
            ">=" => self.program.not(less),
            ">" => self.program.not(at_most),
            _ => self.program.not(equal),
        };
        Ok(self.derived(Type::Boolean, truth, &[a, b]))
    }

    /// Where `a < b`, and where `a = b`.
    fn order(&mut self, a: &Value, b: &Value) -> Result<(Node, Node)> {
        if let (Some(left), Some(right)) = (shape_of(a), shape_of(b))
            && a.ty != b.ty
        {
            // Even a string with too many values to list can be placed among a few others.
            const FEW: u128 = 256;
            let few = |value| {
                self.listable(value)
                    .filter(|codes| codes.count() <= FEW)
                    .and_then(|_| self.listed(value))
            };
            let listable = |value| self.listable(value).is_some();
            match (few(a), few(b)) {
                (_, Some(strings)) if strings.len() == 1 || !listable(a) => {
                    return Ok(self.order_among(a, left, b, &strings));
                }
                (Some(strings), _) if strings.len() == 1 || !listable(b) => {
                    let (greater, equal) = self.order_among(b, right, a, &strings);
                    let at_least = self.program.or(greater, equal);
                    return Ok((self.program.not(at_least), equal));
                }
                _ => {}
            }
        }
        let both = self.unify(&[a.clone(), b.clone()])?;
        Ok(self.program.compare(&both[0].words, &both[1].words))
    }

    fn order_among(
        &mut self,
        a: &Value,
        shape: &Shape,
        b: &Value,
        strings: &[String],
    ) -> (Node, Node) {
        let places: Vec<Option<Vec<i64>>> =
            strings.iter().map(|text| shape.first_from(text)).collect();
        let mut column = |read: &dyn Fn(&Option<Vec<i64>>, &String) -> i64| {
            let table: Vec<i64> = places
                .iter()
                .zip(strings)
                .map(|(place, text)| read(place, text))
                .collect();
            self.translate(b, &table)
        };
        let word =
            |at: usize| column(&|place, _| place.as_ref().map_or(i64::MAX, |words| words[at]));
        let threshold: Vec<Node> = (0..a.words.len()).map(word).collect();
        let exact = column(&|place, text| {
            place
                .as_ref()
                .is_some_and(|words| shape.print(words) == *text)
                .into()
        });
        let (less, reached) = self.program.compare(&a.words, &threshold);
        (less, self.program.and(reached, exact))
    }

    /// The value of the first branch whose condition is 1, or else of the last.
    pub fn first_of(&mut self, conditions: &[Node], branches: &[Value]) -> Result<Value> {
        let mut branches = self.unify(branches)?;
        let mut result = branches.pop().expect("there is a last branch");
        for (&condition, branch) in conditions.iter().zip(&branches).rev() {
            for (word, &then) in result.words.iter_mut().zip(&branch.words) {
                *word = self.program.select(condition, then, *word);
            }
            result.null = self.program.select(condition, branch.null, result.null);
        }
        Ok(result)
    }

    /// `case`: conditions and results in turn, then perhaps a default.
    pub(super) fn case(&mut self, args: &[Value]) -> Result<Value> {
        let (pairs, default) = args.as_chunks::<2>();
        let conditions: Vec<Node> = pairs
            .iter()
            .map(|[when, _]| self.is(when, true))
            .collect::<Result<_>>()?;
        let default = default
            .first()
            .cloned()
            .unwrap_or_else(|| self.literal(&Datum::Null));
        let branches: Vec<Value> = pairs
            .iter()
            .map(|[_, then]| then.clone())
            .chain([default])
            .collect();
        self.first_of(&conditions, &branches)
    }

    pub(super) fn coalesce(&mut self, values: &[Value]) -> Result<Value> {
        let present: Vec<Node> = values
            .iter()
            .map(|value| self.program.not(value.null))
            .collect();
        let null = values.iter().fold(values[0].null, |null, value| {
            self.program.and(null, value.null)
        });
        Ok(Value {
            null,
            ..self.first_of(&present, values)?
        })
    }

    /// `least` or `greatest`: NULL if any value is.
    pub(super) fn extreme(&mut self, op: Binary, values: &[Value]) -> Result<Value> {
        let mut values = self.unify(values)?.into_iter();
        let first = values.next().expect("there is a value");
        values.try_fold(first, |best, next| {
            let null = self.program.or(best.null, next.null);
            if let ([a], [b]) = (&best.words[..], &next.words[..]) {
                return Ok(Value {
                    words: vec![self.program.binary(op, *a, *b)],
                    null,
                    ..best
                });
            }
            let (less, _) = self.program.compare(&best.words, &next.words);
            let branches = if op == Binary::Min {
                [best, next]
            } else {
                [next, best]
            };
            Ok(Value {
                null,
                ..self.first_of(&[less], &branches)?
            })
        })
    }

    /// `values[index]`.
    pub(super) fn pick(&mut self, index: Node, values: &[Value]) -> Result<Value> {
        let values = self.unify(values)?;
        let mut pick_node = |node_of: &dyn Fn(&Value) -> Node| {
            let program = &mut *self.program;
            let constants = values
                .iter()
                .map(|value| program.as_constant(node_of(value)));
            if let Some(table) = constants.collect::<Option<Vec<i64>>>() {
                return program.lookup(&table, index);
            }
            values
                .iter()
                .zip(0..)
                .fold(node_of(&values[0]), |picked, (value, at)| {
                    let here = program.with(Binary::Equal, index, at);
                    program.select(here, node_of(value), picked)
                })
        };
        let words = (0..values[0].words.len())
            .map(|at| pick_node(&|value| value.words[at]))
            .collect();
        Ok(Value {
            ty: values[0].ty.clone(),
            words,
            null: pick_node(&|value| value.null),
        })
    }
}
