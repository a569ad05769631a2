//! Runs a program on the CPU, one operation at a time over a batch of rows that stays in cache.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::{Binary, Interval, Node, Op, Program, hash32, hash64};

/// The most rows that one run takes.
pub const BATCH: usize = 1024;
/// Operations work on whole chunks. A value shared by all rows fills just one.
const CHUNK: usize = 64;
const DOUBLE: Interval = Interval::new(0, (1 << 52) - 1);

/// Compiles a function once for each vector instruction set, and picks one at run time.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+bmi2+lzcnt",
            "x86_64+avx2+bmi2+lzcnt",
        ))]
        $function
    };
}
pub(crate) use vectorised;

/// Evaluates `$body` with `$values` bound to a slice of whichever lane type `$lanes` has.
macro_rules! with_lanes {
    ($lanes:expr, |$values:ident| $body:expr) => {
        match $lanes {
            $crate::program::lanes::Lanes::Narrow($values) => $body,
            $crate::program::lanes::Lanes::Wide($values) => $body,
        }
    };
}
pub(crate) use with_lanes;

/// How a value is stored: `u32` where its range allows, else `i64`.
pub trait Lane: Pod + Ord + Into<i64> + Send + Sync {
    const MIN: Self;
    const MAX: Self;
    fn wrap(value: i64) -> Self;
    /// `(self - low) >> shift`, which must fit.
    fn steps_above(self, low: Self, shift: u32) -> u32;
}

macro_rules! lane {
    ($type:ty, $unsigned:ty) => {
        impl Lane for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;
            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn steps_above(self, low: Self, shift: u32) -> u32 {
                (self.wrapping_sub(low) as $unsigned).wrapping_shr(shift) as u32
            }
        }
    };
}
lane!(u32, u32);
lane!(i64, u64);

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Uniform(i64),
    /// Consecutive values, from this one.
    Counting(i64),
    Narrow(&'a [u32]),
    Wide(&'a [i64]),
    /// The first of every so many values.
    Strided(&'a [i64], usize),
}

impl<'a> Input<'a> {
    /// An input for each lane of rows that lie end to end.
    pub fn interleaved(rows: &'a [i64], lanes: usize) -> impl Iterator<Item = Self> {
        (0..lanes).map(move |lane| {
            if lanes == 1 { Self::Wide(rows) } else { Self::Strided(&rows[lane..], lanes) }
        })
    }
}

#[derive(Clone, Copy)]
pub enum Lanes<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [i64]),
}

impl Lanes<'_> {
    pub fn get(self, lane: usize) -> i64 {
        match self {
            Self::Narrow(values) => values[lane].into(),
            Self::Wide(values) => values[lane],
        }
    }
}

#[derive(Clone, Copy)]
struct Slot {
    register: usize,
    narrow: bool,
}

struct Step {
    op: Op,
    operands: SmallVec<[Slot; 3]>,
    tables: SmallVec<[Arc<[i64]>; 2]>,
    result: Slot,
    /// Whether every operand is a whole number that a double holds exactly.
    fits_double: bool,
}

/// The steps that compute some nodes, with registers assigned.
pub struct Plan {
    steps: Vec<Step>,
    /// Each output, and how many steps lead up to it.
    outputs: Vec<(Slot, usize)>,
    registers: usize,
}

impl Plan {
    pub fn new(program: &Program, outputs: &[Node]) -> Self {
        let (order, ends) = program.schedule(outputs);
        let mut last_use: HashMap<Node, usize> = HashMap::new();
        for (at, &node) in order.iter().enumerate() {
            last_use.extend(program.op(node).operands().into_iter().map(|operand| (operand, at)));
        }
        last_use.extend(outputs.iter().map(|&output| (output, usize::MAX)));

        let mut slots: HashMap<Node, Slot> = HashMap::new();
        let (mut steps, mut free, mut registers) = (Vec::new(), Vec::new(), 0);
        for (at, &node) in order.iter().enumerate() {
            let op = program.op(node);
            let register = free.pop().unwrap_or(registers);
            registers = registers.max(register + 1);
            let result = Slot { register, narrow: program.range(node).is_narrow() };
            let tables = match op {
                Op::Lookup(table, _) => vec![table],
                Op::StepIndex(search, _) => vec![search.starts, search.guide],
                _ => vec![],
            };
            steps.push(Step {
                op,
                operands: op.operands().iter().map(|operand| slots[operand]).collect(),
                tables: tables.into_iter().map(|table| program.table(table).clone()).collect(),
                result,
                fits_double: op
                    .operands()
                    .iter()
                    .all(|&operand| program.range(operand).within(DOUBLE)),
            });
            slots.insert(node, result);
            for operand in op.operands() {
                if last_use[&operand] == at {
                    free.extend(slots.remove(&operand).map(|slot| slot.register));
                }
            }
        }
        let outputs = outputs.iter().map(|output| slots[output]).zip(ends).collect();
        Self { steps, outputs, registers }
    }

    /// How many steps the first `outputs` outputs take.
    pub fn steps(&self, outputs: usize) -> usize {
        self.outputs[..outputs].last().map_or(0, |&(_, end)| end)
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    pub fn evaluator<'a>(&'a self, uniforms: &'a [i64]) -> Evaluator<'a> {
        Evaluator {
            plan: self,
            uniforms,
            registers: bytemuck::zeroed_vec(self.registers),
            uniform: vec![false; self.registers],
            rows: 0,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Register([i64; BATCH]);

impl Register {
    #[inline(always)]
    fn lanes(&self, narrow: bool, count: usize) -> Lanes<'_> {
        match narrow {
            true => Lanes::Narrow(&bytemuck::cast_slice(&self.0)[..count]),
            false => Lanes::Wide(&self.0[..count]),
        }
    }
}

/// Evaluates `$body` with `$out` bound to the first `$count` lanes of a register.
macro_rules! with_result {
    ($register:expr, $narrow:expr, $count:expr, |$out:ident| $body:expr) => {
        if $narrow {
            let $out = &mut bytemuck::cast_slice_mut::<i64, u32>(&mut $register.0)[..$count];
            $body
        } else {
            let $out = &mut $register.0[..$count];
            $body
        }
    };
}

/// The registers of one thread.
pub struct Evaluator<'a> {
    plan: &'a Plan,
    pub uniforms: &'a [i64],
    registers: Vec<Register>,
    uniform: Vec<bool>,
    rows: usize,
}

impl Evaluator<'_> {
    /// Computes every output for 1 to [`BATCH`] rows. Inputs that are left out are zero.
    pub fn run(&mut self, inputs: &[Input], rows: usize) {
        self.run_first(self.plan.outputs.len(), inputs, rows);
    }

    /// Computes only the first `outputs` outputs.
    pub fn run_first(&mut self, outputs: usize, inputs: &[Input], rows: usize) {
        let (steps, outputs) =
            (&self.plan.steps[..self.plan.steps(outputs)], &self.plan.outputs[..outputs]);
        execute(steps, &mut self.registers, &mut self.uniform, (inputs, self.uniforms), rows);
        for (slot, _) in outputs.iter().filter(|(slot, _)| self.uniform[slot.register]) {
            with_result!(self.registers[slot.register], slot.narrow, rows, |out| out.fill(out[0]));
        }
        self.rows = rows;
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> Lanes<'_> {
        let (slot, _) = self.plan.outputs[index];
        self.registers[slot.register].lanes(slot.narrow, self.rows)
    }

    /// Every output for one row of the last run.
    pub fn row(&self, lane: usize) -> Vec<i64> {
        (0..self.plan.outputs.len()).map(|index| self.output(index).get(lane)).collect()
    }

    /// Every output for a single row.
    pub fn single(&mut self, inputs: &[Input]) -> Vec<i64> {
        self.run(inputs, 1);
        self.row(0)
    }
}

vectorised! {
fn execute(steps: &[Step], registers: &mut [Register], uniform: &mut [bool], given: (&[Input], &[i64]), rows: usize) {
    let (inputs, uniforms) = given;
    let input = |index: usize| inputs.get(index).copied().unwrap_or(Input::Uniform(0));
    let padded = rows.next_multiple_of(CHUNK);
    for step in steps {
        let Slot { register, narrow } = step.result;
        let (before, rest) = registers.split_at_mut(register);
        let (result, after) = rest.split_first_mut().expect("the register exists");
        let operand = |index: usize| {
            let slot: Slot = step.operands[index];
            let source = before.get(slot.register).unwrap_or_else(|| &after[slot.register - register - 1]);
            source.lanes(slot.narrow, if uniform[slot.register] { CHUNK } else { padded })
        };
        let same_for_all = match step.op {
            Op::Input(index, _) => matches!(input(index), Input::Uniform(_)),
            // Rows usually come from one load at a time, which makes all its settings uniform.
            Op::StepIndex(..) => with_lanes!(operand(0), |x| {
                let (least, greatest) = extremes(x);
                step.search(least) == step.search(greatest)
            }),
            _ => step.operands.iter().all(|slot| uniform[slot.register]),
        };
        let count = if same_for_all { CHUNK } else { padded };
        with_result!(result, narrow, count, |out| match step.op {
            Op::Input(index, _) => load(out, input(index), rows),
            Op::Uniform(index, _) => out.fill(Lane::wrap(uniforms[index])),
            Op::Constant(value) => out.fill(Lane::wrap(value)),
            Op::Binary(Binary::Div, ..) if step.fits_double => {
                with_lanes!(operand(0), |a| with_lanes!(operand(1), |b| zip(out, a, b, divide_as_doubles)));
            }
            Op::Binary(op, ..) => with_lanes!(operand(0), |a| with_lanes!(operand(1), |b| binary(out, op, a, b))),
            Op::Select(..) => {
                let Lanes::Narrow(condition) = operand(0) else { unreachable!("conditions are 0 or 1") };
                with_lanes!(operand(1), |a| with_lanes!(operand(2), |b| select(out, condition, a, b)));
            }
            Op::Hash32(stream, _) => with_lanes!(operand(0), |x| map(out, x, |x| hash32(stream, x).into())),
            Op::Hash64(stream, _) => with_lanes!(operand(0), |x| map(out, x, |x| hash64(stream, x))),
            Op::Lookup(..) => {
                with_lanes!(operand(0), |x| look_up(out, x, &step.tables[0]));
            }
            Op::StepIndex(..) if same_for_all => out.fill(Lane::wrap(step.search(operand(0).get(0)))),
            Op::StepIndex(..) => with_lanes!(operand(0), |x| map(out, x, |x| step.search(x))),
        });
        uniform[register] = same_for_all;
    }
}
}

impl Step {
    #[inline(always)]
    fn search(&self, x: i64) -> i64 {
        let Op::StepIndex(search, _) = self.op else { unreachable!("only searches call this") };
        let (starts, guide) = (&*self.tables[0], &*self.tables[1]);
        let mut index = guide[(x >> search.shift) as usize] as usize;
        for probe in (0..search.probes).rev() {
            let next = (index + (1 << probe)).min(starts.len() - 1);
            index = std::hint::select_unpredictable(starts[next] <= x, next, index);
        }
        index as i64
    }
}

#[inline(always)]
pub fn extremes<T: Lane>(values: &[T]) -> (i64, i64) {
    let widen = |(low, high): (T, T), &value: &T| (low.min(value), high.max(value));
    let (low, high) = values.iter().fold((T::MAX, T::MIN), widen);
    (low.into(), high.into())
}

#[inline(always)]
fn load<T: Lane>(out: &mut [T], input: Input, rows: usize) {
    let (real, padding) = out.split_at_mut(rows.min(out.len()));
    match input {
        Input::Uniform(value) => real.fill(T::wrap(value)),
        Input::Counting(first) => {
            real.iter_mut().enumerate().for_each(|(at, out)| *out = T::wrap(first + at as i64));
        }
        Input::Narrow(values) => {
            real.iter_mut().zip(values).for_each(|(out, &value)| *out = T::wrap(value.into()));
        }
        Input::Strided(values, stride) => {
            real.iter_mut().enumerate().for_each(|(at, out)| *out = T::wrap(values[at * stride]));
        }
        Input::Wide(values) => {
            real.iter_mut().zip(values).for_each(|(out, &value)| *out = T::wrap(value));
        }
    }
    // A real row's value keeps the spare lanes inside every node's range.
    padding.fill(real[0]);
}

/// Chunk `index` of an operand, or its only chunk if it is uniform.
#[inline(always)]
fn chunk<T>(values: &[T], index: usize) -> &[T; CHUNK] {
    let chunks = values.as_chunks().0;
    &chunks[index.min(chunks.len() - 1)]
}

#[inline(always)]
fn map<T: Lane, X: Lane>(out: &mut [T], x: &[X], function: impl Fn(i64) -> i64) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = T::wrap(function(x.into()));
    }
}

/// Gathers are no faster than plain loads, so this stays out of the vectorised code.
#[inline(never)]
fn look_up<T: Lane, X: Lane>(out: &mut [T], indices: &[X], table: &[i64]) {
    for (out, indices) in out.as_chunks_mut::<8>().0.iter_mut().zip(indices.as_chunks::<8>().0) {
        for lane in 0..8 {
            out[lane] = T::wrap(table[indices[lane].into() as usize]);
        }
    }
}

#[inline(always)]
fn zip<T: Lane, A: Lane, B: Lane>(out: &mut [T], a: &[A], b: &[B], op: impl Fn(i64, i64) -> i64) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let (a, b) = (chunk(a, index), chunk(b, index));
        for lane in 0..CHUNK {
            out[lane] = T::wrap(op(a[lane].into(), b[lane].into()));
        }
    }
}

#[inline(always)]
fn binary<T: Lane, A: Lane, B: Lane>(out: &mut [T], op: Binary, a: &[A], b: &[B]) {
    macro_rules! one_loop_each {
        ($($name:ident)*) => {
            match op {
                // The mask tells the compiler that the shift can stay in 32-bit lanes.
                Binary::Shift if size_of::<A>() == 4 => zip(out, a, b, |a, b| op.apply(a, b & 31)),
                $(Binary::$name => zip(out, a, b, |a, b| Binary::$name.apply(a, b)),)*
            }
        };
    }
    one_loop_each!(Add Sub Mul MulHigh32 MulHigh64 Div Shift And Min Max Less Equal);
}

/// Exact within [`DOUBLE`], and unlike integer division it has vector instructions.
#[inline(always)]
fn divide_as_doubles(a: i64, b: i64) -> i64 {
    // From here up, a double's low bits are a whole number.
    const BASE: f64 = (1u64 << 52) as f64;
    let double = |whole: i64| f64::from_bits(whole as u64 | BASE.to_bits()) - BASE;
    ((double(a) / double(b)).floor() + BASE).to_bits() as i64 & DOUBLE.high
}

#[inline(always)]
fn select<T: Lane, A: Lane, B: Lane>(out: &mut [T], condition: &[u32], a: &[A], b: &[B]) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let (condition, a, b) = (chunk(condition, index), chunk(a, index), chunk(b, index));
        for lane in 0..CHUNK {
            let (a, b) = (T::wrap(a[lane].into()), T::wrap(b[lane].into()));
            out[lane] = std::hint::select_unpredictable(condition[lane] != 0, a, b);
        }
    }
}
