//! Compiles some nodes of a program to a routine: a list of steps that read and write registers.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::Zeroable;
use smallvec::SmallVec;

use super::loops::EXACT_IN_DOUBLE;
use super::register::{Register, with_lanes_mut};
use super::{CHUNK, Lane};
use crate::expr::program::{Binary, Node, Op, Program};

/// The steps that compute some nodes, its outputs, with registers assigned.
pub struct Routine {
    steps: Vec<Step>,
    pub(super) outputs: Vec<Output>,
    /// How many registers the steps use.
    pub(super) registers: usize,
    /// One chunk of each constant that a step reads.
    pub(super) constants: Vec<Register<CHUNK>>,
}

/// One of the nodes that a routine was asked for.
pub(super) struct Output {
    /// This is always a register, and no later step writes to it.
    pub location: Location,
    /// How many steps it takes to compute this output and those before it.
    steps_needed: usize,
}

/// Where the values of a node are kept.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// An index among the routine's constants if `is_constant` is set, and else among the registers.
    pub index: usize,
    pub is_constant: bool,
    /// Whether the lanes are `u32`, not `i64`.
    pub narrow: bool,
}

/// One pass over a batch of rows, which applies an operation and fills a register.
pub(super) struct Step {
    pub op: Op,
    pub operands: SmallVec<Location, 3>,
    /// The table of a look-up, or the starts and then the guide of a search.
    pub tables: SmallVec<Arc<[i64]>, 2>,
    /// This is always a register, and never that of an operand.
    pub result: Location,
    /// A constant that is added to a binary operation's result, which saves a pass.
    pub bias: i64,
    /// Whether every operand is a whole number that a double holds exactly.
    pub fits_double: bool,
    /// Whether it is worth checking if all rows got the same result.
    pub often_uniform: bool,
}

impl Routine {
    /// Compiles the steps that compute `outputs`, in that order.
    pub fn new(program: &Program, outputs: &[Node]) -> Self {
        let (order, nodes_needed) = program.schedule(outputs);
        let mut compiler = Compiler::new(program, &order, outputs);

        // Not every node takes a step, so this counts the steps that the first so many nodes take.
        let mut steps_for_nodes = vec![0];
        for (position, &node) in order.iter().enumerate() {
            compiler.compile(node, position);
            steps_for_nodes.push(compiler.steps.len());
        }

        let outputs = outputs
            .iter()
            .zip(nodes_needed)
            .map(|(node, nodes_needed)| Output {
                location: compiler.locations[node],
                steps_needed: steps_for_nodes[nodes_needed],
            });
        Self {
            outputs: outputs.collect(),
            steps: compiler.steps,
            registers: compiler.registers,
            constants: compiler.constants,
        }
    }

    /// How many outputs there are.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// Roughly the time that the first `outputs` outputs take, in narrow additions.
    pub fn cost(&self, outputs: usize) -> usize {
        self.steps_for(outputs).iter().map(Step::cost).sum()
    }

    /// The steps that compute the first `outputs` outputs.
    #[inline]
    pub(super) fn steps_for(&self, outputs: usize) -> &[Step] {
        let needed = self.outputs[..outputs]
            .last()
            .map_or(0, |output| output.steps_needed);
        &self.steps[..needed]
    }
}

/// How the other nodes of a routine, and its caller, use one node.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// How often it is an operand.
    reads: usize,
    /// The position in the schedule of the last node that reads it.
    last_reader: usize,
    is_output: bool,
}

/// A routine while it is being compiled, a node at a time.
struct Compiler<'a> {
    program: &'a Program,
    usage: HashMap<Node, Usage>,
    /// Where each compiled node is, for as long as it is needed.
    locations: HashMap<Node, Location>,
    /// Registers whose values no later step reads.
    free_registers: Vec<usize>,
    /// The node that the last step computes.
    latest: Option<Node>,
    steps: Vec<Step>,
    /// How many registers have been used so far.
    registers: usize,
    constants: Vec<Register<CHUNK>>,
}

impl<'a> Compiler<'a> {
    /// Prepares to compile the nodes of `order`, which is the schedule for `outputs`.
    fn new(program: &'a Program, order: &[Node], outputs: &[Node]) -> Self {
        let mut usage = HashMap::<Node, Usage>::new();
        for (position, &node) in order.iter().enumerate() {
            for operand in program.op(node).operands() {
                let usage = usage.entry(operand).or_default();
                usage.reads += 1;
                usage.last_reader = position;
            }
        }
        for &output in outputs {
            usage.entry(output).or_default().is_output = true;
        }

        Self {
            program,
            usage,
            locations: HashMap::new(),
            free_registers: Vec::new(),
            latest: None,
            steps: Vec::new(),
            registers: 0,
            constants: Vec::new(),
        }
    }

    /// Compiles `node`, which is at `position` in the schedule, in the cheapest way that serves.
    fn compile(&mut self, node: Node, position: usize) {
        let narrow = self.program.range(node).is_narrow();

        // An output needs a lane for every row, so it takes a step even if it is constant.
        let location = if let Op::Constant(value) = self.program.op(node)
            && !self.usage[&node].is_output
        {
            self.add_constant(value, narrow)
        } else if let Some(bias) = self.as_bias_of_last_step(node) {
            self.add_bias(node, bias, narrow)
        } else {
            self.add_step(node, position, narrow)
        };
        self.locations.insert(node, location);
    }

    /// Fills a chunk with `value`, once for all batches.
    fn add_constant(&mut self, value: i64, narrow: bool) -> Location {
        let index = self.constants.len();
        let constant = self.constants.push_mut(Register::zeroed());
        with_lanes_mut!(constant, narrow, CHUNK, |out| out.fill(Lane::wrap(value)));
        Location {
            index,
            is_constant: true,
            narrow,
        }
    }

    /// The constant that `node` adds to the result of the last step, if that step can add it too:
    /// it must be a binary operation, whose result nothing else needs.
    fn as_bias_of_last_step(&self, node: Node) -> Option<i64> {
        let Op::Binary(Binary::Add, base, amount) = self.program.op(node) else {
            return None;
        };
        let last_step = self.steps.last()?;
        if self.latest != Some(base) || !matches!(last_step.op, Op::Binary(..)) {
            return None;
        }

        let usage = self.usage[&base];
        let is_only_use = usage.reads == 1 && !usage.is_output;
        (is_only_use && self.locations[&amount].is_constant).then(|| self.program.range(amount).low)
    }

    /// Makes the last step compute `node`, by adding `bias` to its result.
    fn add_bias(&mut self, node: Node, bias: i64, narrow: bool) -> Location {
        let step = self.steps.last_mut().expect("a bias follows a step");
        step.bias = step.bias.wrapping_add(bias);
        step.result.narrow = narrow;
        self.latest = Some(node);
        step.result
    }

    /// Appends a step that computes `node`.
    fn add_step(&mut self, node: Node, position: usize, narrow: bool) -> Location {
        let result = Location {
            index: self.take_register(),
            is_constant: false,
            narrow,
        };
        self.steps
            .push(Step::new(self.program, node, &self.locations, result));
        self.latest = Some(node);

        // Operands are freed only now, so that a step never writes a register that it reads.
        for operand in self.program.op(node).operands() {
            let usage = self.usage[&operand];
            if usage.last_reader == position && !usage.is_output {
                self.free(operand);
            }
        }
        result
    }

    /// Gives the register that was freed last, which is the likeliest to be in cache, or a new one.
    fn take_register(&mut self) -> usize {
        if let Some(register) = self.free_registers.pop() {
            return register;
        }
        self.registers += 1;
        self.registers - 1
    }

    /// Lets later steps use the register of `node`. A step that reads a node twice frees it twice,
    /// and the second call does nothing.
    fn free(&mut self, node: Node) {
        if let Some(location) = self.locations.remove(&node)
            && !location.is_constant
        {
            self.free_registers.push(location.index);
        }
    }
}

impl Step {
    /// Makes the step that computes `node` into `result`, from operands that are at `locations`.
    fn new(
        program: &Program,
        node: Node,
        locations: &HashMap<Node, Location>,
        result: Location,
    ) -> Self {
        let op = program.op(node);
        let operands = op.operands();
        let tables = match op {
            Op::Lookup(table, _) => vec![table],
            Op::StepIndex(search, _) => vec![search.starts, search.guide],
            _ => vec![],
        };
        let fits_double = |&operand: &Node| program.range(operand).within(EXACT_IN_DOUBLE);

        Self {
            op,
            operands: operands.iter().map(|operand| locations[operand]).collect(),
            tables: tables
                .into_iter()
                .map(|table| program.table(table).clone())
                .collect(),
            result,
            bias: 0,
            fits_double: operands.iter().all(fits_double),
            often_uniform: program.often_uniform.contains(&node),
        }
    }

    /// Roughly the time that this step takes, in narrow additions.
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

        // A vector holds half as many wide lanes.
        if self.result.narrow {
            narrow_cost
        } else {
            2 * narrow_cost
        }
    }

    /// Computes this step's [`Op::StepIndex`] for one value: the index of the last start that is at
    /// most `value`.
    #[inline(always)]
    pub fn search(&self, value: i64) -> i64 {
        let Op::StepIndex(search, _) = self.op else {
            unreachable!("only searches call this")
        };
        let starts = &*self.tables[0];
        let guide = &*self.tables[1];

        let mut index = guide[(value >> search.shift) as usize] as usize;
        for probe in (0..search.probes).rev() {
            let next = (index + (1 << probe)).min(starts.len() - 1);
            index = std::hint::select_unpredictable(starts[next] <= value, next, index);
        }
        index as i64
    }
}
