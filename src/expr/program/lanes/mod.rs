//! Runs a program on the CPU, one operation at a time over a batch of rows that stays in cache.

mod loops;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

pub use self::loops::extremes;
use self::loops::{binary, divide_as_doubles, hash_wide, load, look_up, map, select, zip};
use super::{Binary, Interval, Node, Op, Program, hash32, permute32};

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
            $crate::expr::program::lanes::Lanes::Narrow($values) => $body,
            $crate::expr::program::lanes::Lanes::Wide($values) => $body,
        }
    };
}
pub(crate) use with_lanes;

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
            if lanes == 1 {
                Self::Wide(rows)
            } else {
                Self::Strided(&rows[lane..], lanes)
            }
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
    /// Of a register, or of a constant.
    index: usize,
    constant: bool,
    narrow: bool,
}

struct Step {
    op: Op,
    operands: SmallVec<[Slot; 3]>,
    tables: SmallVec<[Arc<[i64]>; 2]>,
    result: Slot,
    /// A constant that is added to a binary operation's result, which saves a pass.
    bias: i64,
    /// Whether every operand is a whole number that a double holds exactly.
    fits_double: bool,
    often_uniform: bool,
}

/// The steps that compute some nodes, with registers assigned.
pub struct Routine {
    steps: Vec<Step>,
    /// Each output, and how many steps lead up to it.
    outputs: Vec<(Slot, usize)>,
    registers: usize,
    constants: Vec<Register<CHUNK>>,
}

impl Routine {
    pub fn new(program: &Program, outputs: &[Node]) -> Self {
        let (order, ends) = program.schedule(outputs);
        let (mut last_use, mut uses) =
            (HashMap::<Node, usize>::new(), HashMap::<Node, usize>::new());
        let operands = order.iter().enumerate().flat_map(|(at, &node)| {
            program
                .op(node)
                .operands()
                .into_iter()
                .map(move |operand| (operand, at))
        });
        for (node, at) in operands.chain(outputs.iter().map(|&output| (output, usize::MAX))) {
            last_use.insert(node, at);
            *uses.entry(node).or_default() += 1;
        }

        let mut plan = Self {
            steps: Vec::new(),
            outputs: Vec::new(),
            registers: 0,
            constants: Vec::new(),
        };
        let (mut slots, mut free, mut steps_by) =
            (HashMap::<Node, Slot>::new(), Vec::new(), vec![0]);
        let mut latest = None;
        for (at, &node) in order.iter().enumerate() {
            let (op, narrow) = (program.op(node), program.range(node).is_narrow());
            let slot = match (op, plan.steps.last_mut()) {
                (Op::Constant(value), _) if last_use[&node] != usize::MAX => {
                    let constant = plan.constants.push_mut(Register::zeroed());
                    with_result!(constant, narrow, CHUNK, |out| out.fill(Lane::wrap(value)));
                    Slot {
                        index: plan.constants.len() - 1,
                        constant: true,
                        narrow,
                    }
                }
                (
                    Op::Binary(Binary::Add, x, by),
                    Some(
                        step @ Step {
                            op: Op::Binary(..), ..
                        },
                    ),
                ) if latest == Some(x) && uses[&x] == 1 && slots[&by].constant => {
                    (step.bias, step.result.narrow) =
                        (step.bias.wrapping_add(program.range(by).low), narrow);
                    latest = Some(node);
                    step.result
                }
                _ => {
                    let result = Slot {
                        index: free.pop().unwrap_or(plan.registers),
                        constant: false,
                        narrow,
                    };
                    plan.registers = plan.registers.max(result.index + 1);
                    plan.steps.push(Step::new(program, node, &slots, result));
                    let spent = op
                        .operands()
                        .into_iter()
                        .filter(|operand| last_use[operand] == at);
                    let spent = spent.flat_map(|operand| slots.remove(&operand));
                    free.extend(spent.filter(|slot| !slot.constant).map(|slot| slot.index));
                    latest = Some(node);
                    result
                }
            };
            slots.insert(node, slot);
            steps_by.push(plan.steps.len());
        }
        plan.outputs = outputs
            .iter()
            .zip(ends)
            .map(|(output, end)| (slots[output], steps_by[end]))
            .collect();
        plan
    }

    /// Roughly the time that the first `outputs` outputs take, in narrow additions.
    pub fn cost(&self, outputs: usize) -> usize {
        self.steps(outputs).iter().map(Step::cost).sum()
    }

    fn steps(&self, outputs: usize) -> &[Step] {
        &self.steps[..self.outputs[..outputs].last().map_or(0, |&(_, end)| end)]
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    pub fn evaluator<'a>(&'a self, uniforms: &'a [i64]) -> Evaluator<'a> {
        let mut registers = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        registers.resize(registers.len().max(self.registers), Register::zeroed());
        Evaluator {
            plan: self,
            uniforms,
            registers,
            held: vec![Held::Each; self.registers],
            rows: 0,
        }
    }
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Register<const LANES: usize = BATCH>([i64; LANES]);

impl<const LANES: usize> Register<LANES> {
    #[inline(always)]
    fn lanes(&self, narrow: bool, count: usize) -> Lanes<'_> {
        match narrow {
            true => Lanes::Narrow(&bytemuck::cast_slice(&self.0)[..count]),
            false => Lanes::Wide(&self.0[..count]),
        }
    }
}

thread_local! {
    /// Small jobs would spend more on allocating registers than on using them.
    static SPARE: RefCell<Vec<Vec<Register>>> = const { RefCell::new(Vec::new()) };
}

/// What a register stands for in this run.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Each,
    /// One chunk of a value that all rows share.
    Uniform,
    /// Nothing: this input is read where it lies.
    Input(usize),
}

/// The registers of one thread.
pub struct Evaluator<'a> {
    plan: &'a Routine,
    pub uniforms: &'a [i64],
    registers: Vec<Register>,
    held: Vec<Held>,
    rows: usize,
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.registers)));
    }
}

impl Evaluator<'_> {
    /// Computes every output for 1 to [`BATCH`] rows. Inputs that are left out are zero.
    pub fn run(&mut self, inputs: &[Input], rows: usize) {
        self.run_first(self.plan.outputs.len(), inputs, rows);
    }

    /// Computes only the first `outputs` outputs.
    pub fn run_first(&mut self, outputs: usize, inputs: &[Input], rows: usize) {
        let (steps, outputs) = (self.plan.steps(outputs), &self.plan.outputs[..outputs]);
        let given = (inputs, self.uniforms, &self.plan.constants[..]);
        execute(steps, &mut self.registers, &mut self.held, given, rows);
        for &(Slot { index, narrow, .. }, _) in outputs {
            with_result!(
                self.registers[index],
                narrow,
                rows,
                |out| match self.held[index] {
                    Held::Each => {}
                    Held::Uniform => out.fill(out[0]),
                    Held::Input(input) => load(out, inputs[input], rows),
                }
            );
        }
        self.rows = rows;
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> Lanes<'_> {
        let (slot, _) = self.plan.outputs[index];
        self.registers[slot.index].lanes(slot.narrow, self.rows)
    }

    /// Every output for one row of the last run.
    pub fn row(&self, lane: usize) -> Vec<i64> {
        (0..self.plan.outputs.len())
            .map(|index| self.output(index).get(lane))
            .collect()
    }

    /// Every output for a single row.
    pub fn single(&mut self, inputs: &[Input]) -> Vec<i64> {
        self.run(inputs, 1);
        self.row(0)
    }
}

/// The inputs, the uniforms and the constants.
type Given<'a> = (&'a [Input<'a>], &'a [i64], &'a [Register<CHUNK>]);

vectorised! {
fn execute(steps: &[Step], registers: &mut [Register], held: &mut [Held], given: Given, rows: usize) {
    let (inputs, uniforms, constants) = given;
    let input = |index: usize| inputs.get(index).copied().unwrap_or(Input::Uniform(0));
    let padded = rows.next_multiple_of(CHUNK);
    for step in steps {
        let Slot { index: register, narrow, .. } = step.result;
        if let Op::Input(index, _) = step.op
            && rows == padded
            && matches!((input(index), narrow), (Input::Narrow(_), true) | (Input::Wide(_), false))
        {
            held[register] = Held::Input(index);
            continue;
        }
        let (before, rest) = registers.split_at_mut(register);
        let (result, after) = rest.split_first_mut().expect("the register exists");
        let mut operands = [Lanes::Narrow(&[]); 3];
        let mut all_uniform = true;
        for (lanes, slot) in operands.iter_mut().zip(&step.operands) {
            let own = if slot.constant { Held::Uniform } else { held[slot.index] };
            all_uniform &= own == Held::Uniform;
            *lanes = match own {
                _ if slot.constant => constants[slot.index].lanes(slot.narrow, CHUNK),
                Held::Input(index) => match inputs[index] {
                    Input::Narrow(values) => Lanes::Narrow(&values[..rows]),
                    Input::Wide(values) => Lanes::Wide(&values[..rows]),
                    _ => unreachable!("only slices are read in place"),
                },
                _ => (before.get(slot.index).unwrap_or_else(|| &after[slot.index - register - 1]))
                    .lanes(slot.narrow, if own == Held::Uniform { CHUNK } else { padded }),
            };
        }
        let [first, second, third] = operands;
        let same_for_all = match step.op {
            Op::Input(index, _) => matches!(input(index), Input::Uniform(_)),
            // Rows usually come from one load at a time, which makes all its settings uniform.
            Op::StepIndex(..) => with_lanes!(first, |x| {
                let (least, greatest) = extremes(x);
                step.search(least) == step.search(greatest)
            }),
            _ => all_uniform,
        };
        let count = if same_for_all { CHUNK } else { padded };
        with_result!(result, narrow, count, |out| match step.op {
            Op::Input(index, _) => load(out, input(index), rows),
            Op::Uniform(index, _) => out.fill(Lane::wrap(uniforms[index])),
            Op::Constant(value) => out.fill(Lane::wrap(value)),
            Op::Binary(Binary::Div, ..) if step.fits_double => {
                with_lanes!(first, |a| with_lanes!(second, |b| zip(out, a, b, step.bias, divide_as_doubles)));
            }
            Op::Binary(op, ..) => with_lanes!(first, |a| with_lanes!(second, |b| binary(out, op, a, b, step.bias))),
            Op::Select(..) => {
                let Lanes::Narrow(condition) = first else { unreachable!("conditions are 0 or 1") };
                with_lanes!(second, |a| with_lanes!(third, |b| select(out, condition, a, b)));
            }
            Op::Hash32(stream, _) => with_lanes!(first, |x| map(out, x, |x| hash32(stream, x).into())),
            Op::Hash64(stream, _) => with_lanes!(first, |x| hash_wide(out, x, stream)),
            Op::Permute32(stream, _) => with_lanes!(first, |x| map(out, x, |x| permute32(stream, x).into())),
            Op::Lookup(..) => {
                with_lanes!(first, |x| look_up(out, x, &step.tables[0]));
            }
            Op::StepIndex(..) if same_for_all => out.fill(Lane::wrap(step.search(first.get(0)))),
            Op::StepIndex(..) => with_lanes!(first, |x| map(out, x, |x| step.search(x))),
        });
        let found_alike = step.often_uniform
            && with_lanes!(result.lanes(narrow, count), |values| {
                let (least, greatest) = extremes(values);
                least == greatest
            });
        held[register] = if same_for_all || found_alike { Held::Uniform } else { Held::Each };
    }
}
}

impl Step {
    fn new(program: &Program, node: Node, slots: &HashMap<Node, Slot>, result: Slot) -> Self {
        let op = program.op(node);
        let tables = match op {
            Op::Lookup(table, _) => vec![table],
            Op::StepIndex(search, _) => vec![search.starts, search.guide],
            _ => vec![],
        };
        Self {
            op,
            operands: op.operands().iter().map(|operand| slots[operand]).collect(),
            tables: tables
                .into_iter()
                .map(|table| program.table(table).clone())
                .collect(),
            result,
            bias: 0,
            often_uniform: program.often_uniform.contains(&node),
            fits_double: op
                .operands()
                .iter()
                .all(|&operand| program.range(operand).within(DOUBLE)),
        }
    }

    fn cost(&self) -> usize {
        let narrow_cost = match self.op {
            Op::Binary(Binary::Div, ..) | Op::StepIndex(..) => 6,
            Op::Binary(Binary::MulHigh64, ..)
            | Op::Hash32(..)
            | Op::Hash64(..)
            | Op::Permute32(..)
            | Op::Lookup(..) => 3,
            _ => 1,
        };
        narrow_cost * if self.result.narrow { 1 } else { 2 }
    }

    #[inline(always)]
    fn search(&self, x: i64) -> i64 {
        let Op::StepIndex(search, _) = self.op else {
            unreachable!("only searches call this")
        };
        let (starts, guide) = (&*self.tables[0], &*self.tables[1]);
        let mut index = guide[(x >> search.shift) as usize] as usize;
        for probe in (0..search.probes).rev() {
            let next = (index + (1 << probe)).min(starts.len() - 1);
            index = std::hint::select_unpredictable(starts[next] <= x, next, index);
        }
        index as i64
    }
}
