//! Runs the steps of a routine over one batch of rows after another.
//!
//! Two short cuts save most passes over a batch. A value that all rows share is computed for only
//! one chunk of lanes, and an input that already has the right form is read where it lies.

use std::cell::RefCell;

use bytemuck::Zeroable;

use super::loops::{self, extremes};
use super::register::{Register, with_lanes_mut};
use super::routine::{Location, Routine, Step};
use super::{CHUNK, Input, Lane, Lanes, vectorised, with_lanes};
use crate::expr::program::{Binary, Op};

thread_local! {
    /// The registers of evaluators that were dropped, for the next ones to take over. Small jobs
    /// would spend more on allocating registers than on using them.
    static SPARE_REGISTERS: RefCell<Vec<Vec<Register>>> = const { RefCell::new(Vec::new()) };
}

/// Runs a routine on one thread, and holds the outputs for the last batch of rows.
pub struct Evaluator<'a> {
    routine: &'a Routine,
    /// The values of the program's uniforms, which may be replaced between batches.
    pub uniforms: &'a [i64],
    registers: Vec<Register>,
    /// What each register holds.
    contents: Vec<Contents>,
    /// How many rows the last batch had.
    rows: usize,
}

/// What a register holds for the current batch.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    /// It has a value for each row.
    PerRow,
    /// Its first chunk is filled with a value that all rows share.
    Uniform,
    /// It holds nothing, and stands for the input of this number, which is read where it lies.
    Input(usize),
}

impl Routine {
    /// Makes an evaluator of this routine, in which the program's uniforms have the given values.
    pub fn evaluator<'a>(&'a self, uniforms: &'a [i64]) -> Evaluator<'a> {
        let mut registers = SPARE_REGISTERS
            .with_borrow_mut(Vec::pop)
            .unwrap_or_default();
        if registers.len() < self.registers {
            registers.resize(self.registers, Register::zeroed());
        }

        let contents = vec![Contents::PerRow; self.registers];
        Evaluator {
            routine: self,
            uniforms,
            registers,
            contents,
            rows: 0,
        }
    }
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        let registers = std::mem::take(&mut self.registers);
        SPARE_REGISTERS.with_borrow_mut(|spare| spare.push(registers));
    }
}

impl Evaluator<'_> {
    /// Computes every output for 1 to [`BATCH`](super::BATCH) rows. Inputs that are left out are zero.
    pub fn run(&mut self, inputs: &[Input], rows: usize) {
        self.run_first(self.routine.outputs.len(), inputs, rows);
    }

    /// Does as [`Self::run`] does, but computes only the first `outputs` outputs.
    pub fn run_first(&mut self, outputs: usize, inputs: &[Input], rows: usize) {
        let routine = self.routine;
        let batch = Batch {
            inputs,
            uniforms: self.uniforms,
            constants: &routine.constants,
            rows,
            padded_rows: rows.next_multiple_of(CHUNK),
        };
        execute(
            routine.steps_for(outputs),
            &mut self.registers,
            &mut self.contents,
            &batch,
        );

        // Callers see none of the short cuts: each output gets a value for every row.
        for output in &routine.outputs[..outputs] {
            let Location { index, narrow, .. } = output.location;
            with_lanes_mut!(
                self.registers[index],
                narrow,
                rows,
                |out| match self.contents[index] {
                    Contents::PerRow => {}
                    Contents::Uniform => out.fill(out[0]),
                    Contents::Input(input) => loops::load(out, inputs[input], rows),
                }
            );
        }
        self.rows = rows;
    }

    /// The values of output number `index` for the rows of the last batch.
    #[inline(always)]
    pub fn output(&self, index: usize) -> Lanes<'_> {
        let location = self.routine.outputs[index].location;
        self.registers[location.index].lanes(location.narrow, self.rows)
    }

    /// Every output for one row of the last batch.
    pub fn row(&self, row: usize) -> Vec<i64> {
        (0..self.routine.outputs.len())
            .map(|index| self.output(index).get(row))
            .collect()
    }

    /// Computes every output for a single row.
    pub fn single(&mut self, inputs: &[Input]) -> Vec<i64> {
        self.run(inputs, 1);
        self.row(0)
    }
}

/// All that steps read, apart from registers, while they compute one batch of rows.
struct Batch<'a> {
    inputs: &'a [Input<'a>],
    uniforms: &'a [i64],
    constants: &'a [Register<CHUNK>],
    rows: usize,
    /// The number of rows, rounded up to whole chunks.
    padded_rows: usize,
}

impl<'a> Batch<'a> {
    /// Input number `index`, which is zero if the caller left it out.
    #[inline(always)]
    fn input(&self, index: usize) -> Input<'a> {
        self.inputs.get(index).copied().unwrap_or(Input::Uniform(0))
    }

    /// Whether input number `index` is already whole chunks of narrow, or of wide, lanes.
    #[inline(always)]
    fn can_read_in_place(&self, index: usize, narrow: bool) -> bool {
        self.rows == self.padded_rows
            && match self.input(index) {
                Input::Narrow(_) => narrow,
                Input::Wide(_) => !narrow,
                _ => false,
            }
    }

    /// The lanes of an input that [`Self::can_read_in_place`] accepted.
    #[inline(always)]
    fn read_in_place(&self, index: usize) -> Lanes<'a> {
        match self.inputs[index] {
            Input::Narrow(values) => Lanes::Narrow(&values[..self.rows]),
            Input::Wide(values) => Lanes::Wide(&values[..self.rows]),
            _ => unreachable!("only slices are read in place"),
        }
    }
}

/// The registers on either side of the one that a step writes.
struct OtherRegisters<'a> {
    before: &'a [Register],
    after: &'a [Register],
}

impl<'a> OtherRegisters<'a> {
    /// The register that has `index` among all registers.
    #[inline(always)]
    fn get(&self, index: usize) -> &'a Register {
        match self.before.get(index) {
            Some(register) => register,
            None => &self.after[index - self.before.len() - 1],
        }
    }
}

/// The values that one step reads.
struct Operands<'a> {
    /// The lanes of each operand, in order. Those that the operation lacks are empty.
    lanes: [Lanes<'a>; 3],
    /// Whether each operand has one value for all rows.
    all_uniform: bool,
}

vectorised! {
    /// Runs `steps` in order, and records in `contents` what each leaves in its register.
    fn execute(steps: &[Step], registers: &mut [Register], contents: &mut [Contents], batch: &Batch) {
        for step in steps {
            contents[step.result.index] = execute_step(step, registers, contents, batch);
        }
    }
}

/// Runs one step, and says what its register now holds.
#[inline(always)]
fn execute_step(
    step: &Step,
    registers: &mut [Register],
    contents: &[Contents],
    batch: &Batch,
) -> Contents {
    let narrow = step.result.narrow;
    if let Op::Input(index, _) = step.op
        && batch.can_read_in_place(index, narrow)
    {
        return Contents::Input(index);
    }

    let (before, rest) = registers.split_at_mut(step.result.index);
    let (result, after) = rest.split_first_mut().expect("the register exists");
    let operands = find_operands(step, &OtherRegisters { before, after }, contents, batch);

    let uniform = will_be_uniform(step, &operands, batch);
    let count = if uniform { CHUNK } else { batch.padded_rows };
    with_lanes_mut!(result, narrow, count, |out| compute(
        out, step, &operands, uniform, batch
    ));

    let found_uniform = step.often_uniform && all_equal(result.lanes(narrow, count));
    if uniform || found_uniform {
        Contents::Uniform
    } else {
        Contents::PerRow
    }
}

/// Finds the lanes of each of a step's operands. One that is uniform has only one chunk of them.
#[inline(always)]
fn find_operands<'a>(
    step: &Step,
    registers: &OtherRegisters<'a>,
    contents: &[Contents],
    batch: &Batch<'a>,
) -> Operands<'a> {
    let mut operands = Operands {
        lanes: [Lanes::Narrow(&[]); 3],
        all_uniform: true,
    };
    for (lanes, location) in operands.lanes.iter_mut().zip(&step.operands) {
        let Location {
            index,
            is_constant,
            narrow,
        } = *location;
        if is_constant {
            *lanes = batch.constants[index].lanes(narrow, CHUNK);
            continue;
        }

        operands.all_uniform &= contents[index] == Contents::Uniform;
        *lanes = match contents[index] {
            Contents::PerRow => registers.get(index).lanes(narrow, batch.padded_rows),
            Contents::Uniform => registers.get(index).lanes(narrow, CHUNK),
            Contents::Input(input) => batch.read_in_place(input),
        };
    }
    operands
}

/// Whether it is plain, before a step runs, that all rows will get the same result.
#[inline(always)]
fn will_be_uniform(step: &Step, operands: &Operands, batch: &Batch) -> bool {
    match step.op {
        Op::Input(index, _) => matches!(batch.input(index), Input::Uniform(_)),
        // Rows usually come from one load at a time, which makes all its settings uniform.
        Op::StepIndex(..) => with_lanes!(operands.lanes[0], |values| {
            let (least, greatest) = extremes(values);
            step.search(least) == step.search(greatest)
        }),
        _ => operands.all_uniform,
    }
}

/// Whether every lane has the same value.
#[inline(always)]
fn all_equal(lanes: Lanes) -> bool {
    let (least, greatest) = with_lanes!(lanes, |values| extremes(values));
    least == greatest
}

/// Fills `out` by the loop for the step's operation and its operands' lane types. `uniform` says
/// that all rows will get the same result.
#[inline(always)]
fn compute<T: Lane>(out: &mut [T], step: &Step, operands: &Operands, uniform: bool, batch: &Batch) {
    let [first, second, third] = operands.lanes;
    match step.op {
        Op::Input(index, _) => loops::load(out, batch.input(index), batch.rows),
        Op::Uniform(index, _) => out.fill(T::wrap(batch.uniforms[index])),
        Op::Constant(value) => out.fill(T::wrap(value)),

        Op::Binary(Binary::Div, ..) if step.fits_double => with_lanes!(first, |left| {
            with_lanes!(second, |right| loops::divide_as_doubles(
                out, left, right, step.bias
            ))
        }),
        Op::Binary(op, ..) => with_lanes!(first, |left| {
            with_lanes!(second, |right| loops::binary(
                out, op, left, right, step.bias
            ))
        }),
        Op::Select(..) => {
            let Lanes::Narrow(condition) = first else {
                unreachable!("conditions are 0 or 1")
            };
            with_lanes!(second, |then| {
                with_lanes!(third, |otherwise| loops::select(
                    out, condition, then, otherwise
                ))
            });
        }

        Op::Hash32(stream, _) => {
            with_lanes!(first, |counters| loops::hash_narrow(out, counters, stream));
        }
        Op::Hash64(stream, _) => {
            with_lanes!(first, |counters| loops::hash_wide(out, counters, stream));
        }
        Op::Permute32(stream, _) => {
            with_lanes!(first, |counters| loops::permute(out, counters, stream));
        }

        Op::Lookup(..) => {
            with_lanes!(first, |indices| loops::look_up(
                out,
                indices,
                &step.tables[0]
            ));
        }
        Op::StepIndex(..) if uniform => out.fill(T::wrap(step.search(first.get(0)))),
        Op::StepIndex(..) => with_lanes!(first, |values| loops::search(out, values, step)),
    }
}
