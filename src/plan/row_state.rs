//! Where a row keeps the values that updates gave it: in bit fields beside its id.
//!
//! A stored row is one or more integers, called lanes. Its columns are normally computed from its
//! id, so the id is all that it holds. A column that updates set also gets fields in those lanes.
//! The values then travel with the row, so no engine needs a look-up by id, and a table that no
//! update touches costs nothing more.

use indexmap::IndexMap;

use crate::engine::RowFormat;
use crate::expr::program::{Binary, Interval, Node, Program};
use crate::expr::sql::{self, Compiler, Scope, Type, Value};

const LANE_BITS: u32 = 64;
/// A row with no more bits than this is stored in half a lane.
const NARROW_BITS: u32 = 32;

/// Describes every value that an updated column can come to hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub ty: Type,
    /// The range of each word of a value, and then that of its NULL flag.
    ranges: Vec<Interval>,
}

impl Domain {
    /// Returns the domain that `value` ranges over.
    pub fn of(program: &Program, value: &Value) -> Self {
        Self {
            ty: value.ty.clone(),
            ranges: value.nodes().map(|node| program.range(node)).collect(),
        }
    }

    /// Builds a value of this domain. `make_node` is given the index and the range of each word in
    /// turn, and then those of the NULL flag.
    pub fn value(&self, mut make_node: impl FnMut(usize, Interval) -> Node) -> Value {
        let mut words = Vec::new();
        for (index, &range) in self.ranges.iter().enumerate() {
            words.push(make_node(index, range));
        }
        let null = words.pop().expect("there is a NULL flag");
        Value {
            ty: self.ty.clone(),
            words,
            null,
        }
    }
}

/// A run of bits in one lane of a row, which holds an integer.
#[derive(Clone, Copy, Debug)]
struct Field {
    lane: usize,
    /// The position of its lowest bit.
    shift: u32,
    /// The integers that it can hold. The bits are the distance from the low end of this range.
    range: Interval,
}

impl Field {
    /// Returns the integer that this field holds in a row with these `lanes`.
    fn read(self, program: &mut Program, lanes: &[Node]) -> Node {
        let bits = bits_for(self.range);
        let distance = if bits == LANE_BITS {
            lanes[self.lane]
        } else {
            let shifted = program.with(Binary::Shift, lanes[self.lane], self.shift.into());
            program.with(Binary::And, shifted, mask(bits))
        };
        let value = program.offset(distance, self.range.low);
        program.assume(value, self.range)
    }
}

/// Counts the bits that it takes to tell apart the integers in `range`.
fn bits_for(range: Interval) -> u32 {
    range.count().next_power_of_two().ilog2()
}

/// Returns the integer whose lowest `bits` bits are set. They must be fewer than a whole lane.
fn mask(bits: u32) -> i64 {
    ((1u64 << bits) - 1) as i64
}

/// Hands out the bits of a row's lanes to fields.
struct Packer {
    /// How many of the low bits of each lane are taken.
    used_bits: Vec<u32>,
}

impl Packer {
    /// Places a field for `range` in the first lane with room, or else in a new lane.
    fn place(&mut self, range: Interval) -> Field {
        let bits = bits_for(range);

        // The sign bit is left alone, except by a field that needs a lane to itself.
        let has_room = |&used: &u32| used + bits < LANE_BITS;
        let lane = match self.used_bits.iter().position(has_room) {
            Some(lane) => lane,
            None => {
                self.used_bits.push(0);
                self.used_bits.len() - 1
            }
        };

        let shift = self.used_bits[lane];
        self.used_bits[lane] += bits;
        debug_assert!(self.used_bits[lane] <= LANE_BITS);
        Field { lane, shift, range }
    }

    /// Returns the smallest format that holds the fields, if any does.
    fn format(&self) -> Option<RowFormat> {
        let lanes = self.used_bits.len();
        if lanes == 1 && self.used_bits[0] <= NARROW_BITS {
            Some(RowFormat::Narrow)
        } else if lanes <= RowFormat::MAX_LANES {
            Some(RowFormat::Wide(lanes.next_power_of_two()))
        } else {
            None
        }
    }

    /// Returns the range of a lane as a whole. A lane that only pads the format is always 0.
    fn lane_range(&self, lane: usize) -> Interval {
        match self.used_bits.get(lane) {
            Some(&LANE_BITS) => Interval::FULL,
            Some(&bits) => Interval::new(0, mask(bits)),
            None => Interval::new(0, 0),
        }
    }
}

/// The fields in which a row keeps one updated column.
#[derive(Clone, Debug)]
struct UpdatedColumn {
    domain: Domain,
    /// A field for each word of the value, and then one for its NULL flag.
    fields: Vec<Field>,
    /// This is 1 once an update has set the column. Until then, the other fields mean nothing.
    is_set: Field,
}

/// How a stored row is laid out, with the nodes that read it.
#[derive(Clone, Debug)]
pub struct RowState {
    pub format: RowFormat,
    /// How many bits of a stored row are in use.
    pub bits: u64,
    /// The row's id, which takes the low bits of the first lane.
    pub id: Node,
    /// The inputs of the program that hold the row.
    lanes: Vec<Node>,
    /// The columns that updates set, by folded name.
    columns: IndexMap<String, UpdatedColumn>,
}

impl RowState {
    /// Lays out the rows of a table with `rows` ids, whose updated columns have these `domains`.
    /// Returns `None` if the fields do not fit the widest row that engines store.
    pub fn new(
        program: &mut Program,
        rows: u64,
        domains: IndexMap<String, Domain>,
    ) -> Option<Self> {
        let mut packer = Packer {
            used_bits: Vec::new(),
        };
        let id_field = packer.place(Interval::new(0, rows.max(1) as i64 - 1));

        let mut columns = IndexMap::new();
        for (name, domain) in domains {
            let ranges = domain.ranges.iter();
            let fields = ranges.map(|&range| packer.place(range)).collect();
            let is_set = packer.place(Interval::new(0, 1));
            let column = UpdatedColumn {
                domain,
                fields,
                is_set,
            };
            columns.insert(name, column);
        }
        let format = packer.format()?;

        let mut lanes = Vec::new();
        let id = if columns.is_empty() {
            // The only lane is the id itself, so nothing has to be masked.
            lanes.push(program.input(0, id_field.range));
            lanes[0]
        } else {
            for lane in 0..format.lanes() {
                lanes.push(program.input(lane, packer.lane_range(lane)));
            }
            id_field.read(program, &lanes)
        };
        debug_assert_eq!(lanes.len(), format.lanes());

        Some(Self {
            format,
            bits: packer.used_bits.iter().sum::<u32>().into(),
            id,
            lanes,
            columns,
        })
    }

    /// Whether some update sets the column with this folded name.
    pub fn is_updated(&self, name: &str) -> bool {
        self.columns.contains_key(name)
    }

    /// Returns the value that a column has now: the one that an update stored in the row, if there
    /// is one, and otherwise the one that the row was `loaded` with.
    pub fn current(&self, program: &mut Program, name: &str, loaded: Value) -> sql::Result<Value> {
        let Some(column) = self.columns.get(name) else {
            return Ok(loaded);
        };

        let read_field = |index: usize, _| column.fields[index].read(program, &self.lanes);
        let stored = column.domain.value(read_field);
        let is_set = column.is_set.read(program, &self.lanes);
        Compiler::new(program, &Scope::default(), None).first_of(&[is_set], &[stored, loaded])
    }

    /// Returns the lanes of a row after an update. Where `hit` is 1, the named columns take these
    /// `values`; elsewhere the row stays as it is.
    pub fn changed(
        &self,
        program: &mut Program,
        hit: Node,
        values: &[(String, Value)],
    ) -> Vec<Node> {
        let mut lanes = self.lanes.clone();
        let one = program.constant(1);
        for (name, value) in values {
            let column = &self.columns[name];
            let fields = column.fields.iter().chain([&column.is_set]);
            let contents = value.nodes().chain([one]);

            // Adding the difference, shifted into place, overwrites a field and leaves the others
            // alone.
            for (field, new) in fields.zip(contents) {
                let old = field.read(program, &self.lanes);
                let difference = program.binary(Binary::Sub, new, old);
                let shifted = program.with(Binary::Mul, difference, 1 << field.shift);
                lanes[field.lane] = program.binary(Binary::Add, lanes[field.lane], shifted);
            }
        }

        for (lane, &old) in lanes.iter_mut().zip(&self.lanes) {
            let chosen = program.select(hit, *lane, old);
            *lane = program.assume(chosen, program.range(old));
        }
        lanes
    }
}
