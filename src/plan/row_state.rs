//! Where a row keeps the values that updates gave it: in bit fields beside its id.
//!
//! They travel with the row, so no engine needs a look-up by id, and rows that no update can touch
//! cost nothing more.

use indexmap::IndexMap;

use crate::engine::RowFormat;
use crate::expr::program::{Binary, Interval, Node, Program};
use crate::expr::sql::{self, Compiler, Scope, Type, Value};

/// Everything that an updated column can come to hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub ty: Type,
    /// Of its words, and then of its NULL flag.
    ranges: Vec<Interval>,
}

impl Domain {
    pub fn of(program: &Program, value: &Value) -> Self {
        Self {
            ty: value.ty.clone(),
            ranges: value.nodes().map(|node| program.range(node)).collect(),
        }
    }

    pub fn value(&self, mut node: impl FnMut(usize, Interval) -> Node) -> Value {
        let mut words: Vec<Node> = self
            .ranges
            .iter()
            .enumerate()
            .map(|(at, &range)| node(at, range))
            .collect();
        let null = words.pop().expect("there is a NULL flag");
        Value {
            ty: self.ty.clone(),
            words,
            null,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Field {
    lane: usize,
    shift: u32,
    /// It holds the distance from the low end of this.
    range: Interval,
}

#[derive(Clone, Debug)]
pub struct RowState {
    pub format: RowFormat,
    pub bits: u64,
    pub id: Node,
    lanes: Vec<Node>,
    /// The fields of a column are its words, its NULL flag, and whether they have been set.
    columns: IndexMap<String, (Domain, Vec<Field>)>,
}

fn bits(range: Interval) -> u32 {
    range.count().next_power_of_two().ilog2()
}

impl RowState {
    /// `None` if the fields do not fit the widest row.
    pub fn new(
        program: &mut Program,
        rows: u64,
        domains: IndexMap<String, Domain>,
    ) -> Option<Self> {
        let ids = Field {
            lane: 0,
            shift: 0,
            range: Interval::new(0, rows.max(1) as i64 - 1),
        };
        let mut used = vec![bits(ids.range)];
        let mut place = |range: Interval| {
            // The sign bit is left alone, except by a field that needs a lane to itself.
            let lane = used
                .iter()
                .position(|&used| used + bits(range) < 64)
                .unwrap_or(used.len());
            used.resize(used.len().max(lane + 1), 0);
            used[lane] += bits(range);
            Field {
                lane,
                shift: used[lane] - bits(range),
                range,
            }
        };
        let lay_out = |(name, domain): (String, Domain)| {
            let fields = domain
                .ranges
                .iter()
                .copied()
                .chain([Interval::new(0, 1)])
                .map(&mut place)
                .collect();
            (name, (domain, fields))
        };
        let columns: IndexMap<_, _> = domains.into_iter().map(lay_out).collect();
        let format = match used[..] {
            [0..=32] => RowFormat::Narrow,
            _ if used.len() > RowFormat::MAX_LANES => return None,
            _ => RowFormat::Wide(used.len().next_power_of_two()),
        };
        let range = |lane: usize| match used.get(lane) {
            Some(64) => Interval::FULL,
            _ if columns.is_empty() => ids.range,
            bits => Interval::new(0, ((1u64 << bits.unwrap_or(&0)) - 1) as i64),
        };
        let lanes: Vec<Node> = (0..format.lanes())
            .map(|lane| program.input(lane, range(lane)))
            .collect();
        let id = if columns.is_empty() {
            lanes[0]
        } else {
            read(program, &lanes, ids)
        };
        Some(Self {
            format,
            bits: used.iter().sum::<u32>().into(),
            id,
            lanes,
            columns,
        })
    }

    pub fn is_updated(&self, column: &str) -> bool {
        self.columns.contains_key(column)
    }

    /// What a column holds now, given what it was born with.
    pub fn current(&self, program: &mut Program, column: &str, born: Value) -> sql::Result<Value> {
        let Some((domain, fields)) = self.columns.get(column) else {
            return Ok(born);
        };
        let stored = domain.value(|at, _| read(program, &self.lanes, fields[at]));
        let is_set = read(program, &self.lanes, fields[fields.len() - 1]);
        Compiler::new(program, &Scope::default(), None).first_of(&[is_set], &[stored, born])
    }

    /// The lanes of a row after a statement that gives these columns new values where `hit` is 1.
    pub fn changed(
        &self,
        program: &mut Program,
        hit: Node,
        values: &[(String, Value)],
    ) -> Vec<Node> {
        let (mut lanes, set) = (self.lanes.clone(), program.constant(1));
        for (column, value) in values {
            for (&field, new) in self.columns[column]
                .1
                .iter()
                .zip(value.nodes().chain([set]))
            {
                let old = read(program, &self.lanes, field);
                let difference = program.binary(Binary::Sub, new, old);
                let shifted = program.with(Binary::Mul, difference, 1 << field.shift);
                lanes[field.lane] = program.binary(Binary::Add, lanes[field.lane], shifted);
            }
        }
        let settle = |(&old, new): (&Node, Node)| {
            let lane = program.select(hit, new, old);
            program.assume(lane, program.range(old))
        };
        self.lanes.iter().zip(lanes).map(settle).collect()
    }
}

fn read(program: &mut Program, lanes: &[Node], Field { lane, shift, range }: Field) -> Node {
    let distance = match bits(range) {
        64 => lanes[lane],
        bits => {
            let shifted = program.with(Binary::Shift, lanes[lane], shift.into());
            program.with(Binary::And, shifted, ((1u64 << bits) - 1) as i64)
        }
    };
    let value = program.offset(distance, range.low);
    program.assume(value, range)
}
