//! Collects the dispatches of the kernels that touch rows, and hands them to the card in one pass.
//!
//! All those kernels have the same bindings, and all buffers are kept from one round to the next.
//! So a round makes no buffer and no bind group, unless it is larger than any before or reads a new
//! mix of pages. What the host has to tell the kernels goes up in one buffer of *lists*. That is
//! bound once for each type of item, and a kernel's arguments say where each list starts.

use std::ops::Range;

use bytemuck::Pod;
use wgpu::Buffer;

use super::compiler::{Arguments, Kernel, RowBindings};
use super::context::{Context, Dispatch, DispatchSize, WORD_BYTES};
use super::pages::Pages;
use super::read_back::{ReadBack, Region};
use super::stretch::{BoundPages, GroupedStretches, PageGroups, Stretch};
use crate::{Error, Result};

/// The bytes of the buffers that a sort works in.
#[derive(Default)]
pub struct SortSpace {
    /// The size of each of the two buffers of rows.
    pub row_bytes: u64,
    pub plan_bytes: u64,
    /// How many sizes of dispatches each of their two buffers holds.
    pub dispatch_sizes: u64,
}

/// One of a pair of buffers that the levels of a sort use in turn.
#[derive(Clone, Copy)]
pub enum Side {
    Even,
    Odd,
}

impl Side {
    pub fn of_level(level: usize) -> Self {
        [Self::Even, Self::Odd][level % 2]
    }

    pub fn other(self) -> Self {
        Self::of_level(self as usize + 1)
    }
}

/// The bytes that give the size of one dispatch.
const SIZE_BYTES: u64 = 3 * WORD_BYTES;

/// One run of a kernel, before its buffers are known.
pub struct Call<'a> {
    pub kernel: &'a Kernel,
    pub pages: BoundPages,
    /// The buffer of rows that it reads. It sets rows aside in the other.
    pub rows_side: Side,
    /// The buffer of dispatches' sizes that its own would lie in. It is given the other to fill, as
    /// wgpu lets no dispatch write the buffer that sizes it.
    pub size_side: Side,
    pub size: CallSize,
    pub arguments: Arguments,
}

/// How many workgroups a call runs.
#[derive(Clone, Copy)]
pub enum CallSize {
    Known(u64),
    /// An earlier call works out the size, and leaves it at this index.
    Counted(u64),
}

/// Work for the card. It is submitted in parts only if its lists or records outgrow a binding.
pub struct Commands<'a> {
    context: &'a Context,
    pages: &'a Pages,
    uniforms: &'a [i64],
    row_buffers: [Buffer; 2],
    plans: Buffer,
    size_buffers: [Buffer; 2],
    /// The bytes of each of those that must start as zeros.
    size_bytes: u64,
    part: Part<'a>,
    submitted: Vec<ReadBack>,
}

/// The work that has not been submitted yet.
#[derive(Default)]
struct Part<'a> {
    calls: Vec<Call<'a>>,
    lists: Vec<u8>,
    /// The bytes of the lists that are to come back as the kernels leave them.
    returned: Range<u64>,
    record_words: u64,
}

/// Work that the card has been given.
pub struct Submitted(Vec<ReadBack>);

/// What came back from the card.
#[derive(Default)]
pub struct Results {
    /// The words of the list that [`Commands::returned_list`] took.
    pub returned: Vec<u32>,
    /// The coded record of each stretch that was measured, end to end.
    pub records: Vec<u32>,
}

impl<'a> Commands<'a> {
    pub fn new(
        context: &'a Context,
        pages: &'a Pages,
        uniforms: &'a [i64],
        space: SortSpace,
    ) -> Result<Self> {
        let size_bytes = space.dispatch_sizes * SIZE_BYTES;
        Ok(Self {
            context,
            pages,
            uniforms,
            row_buffers: [
                context.scratch("even rows", space.row_bytes)?,
                context.scratch("odd rows", space.row_bytes)?,
            ],
            plans: context.scratch("plans", space.plan_bytes)?,
            size_buffers: [
                context.scratch("even sizes", size_bytes)?,
                context.scratch("odd sizes", size_bytes)?,
            ],
            size_bytes,
            part: Part::default(),
            submitted: Vec::new(),
        })
    }

    /// Sees to it that the next lists and records, of these sizes, can go in one submission.
    pub fn make_room(&mut self, list_bytes: u64, record_bytes: u64) -> Result<()> {
        let most_bytes = self.context.max_list_bytes();
        if list_bytes.max(record_bytes) > most_bytes {
            return Err(Error::Refused(
                "one write has more partitions than this GPU can address; use --device cpu".into(),
            ));
        }

        let lists_fit = self.part.lists.len() as u64 + list_bytes <= most_bytes;
        let records_fit = self.part.record_words * WORD_BYTES + record_bytes <= most_bytes;
        if !lists_fit || !records_fit {
            self.submit_part()?;
        }
        Ok(())
    }

    /// Adds a list with room for at least `capacity` items, and gives the index of its first.
    pub fn list<Item: Pod>(&mut self, items: &[Item], capacity: usize) -> u32 {
        let lists = &mut self.part.lists;
        let first = lists.len().div_ceil(size_of::<Item>());
        lists.resize(first * size_of::<Item>(), 0);
        lists.extend_from_slice(bytemuck::cast_slice(items));
        lists.resize((first + capacity.max(items.len())) * size_of::<Item>(), 0);
        first as u32
    }

    /// Adds the one list that is to be read back, and gives the index of its first item.
    pub fn returned_list<Item: Pod>(&mut self, items: &[Item]) -> u32 {
        let first = self.list(items, 0);
        let end = self.part.lists.len() as u64;
        self.part.returned = end - size_of_val(items) as u64..end;
        first
    }

    pub fn call(&mut self, call: Call<'a>) {
        self.part.calls.push(call);
    }

    /// Runs `kernel` with a workgroup for each stretch, which leaves a record of so many words. Rows
    /// that it sets aside are those that the first level of a sort reads.
    pub fn for_each_stretch(
        &mut self,
        kernel: &'a Kernel,
        page_groups: &PageGroups,
        stretches: &GroupedStretches,
        record_words: u64,
    ) -> Result<()> {
        let record_bytes = record_words * WORD_BYTES;
        let larger_bytes = record_bytes.max(size_of::<Stretch>() as u64);
        let most_stretches = self.context.max_list_bytes() / larger_bytes;

        for (group, stretches) in stretches.by_group.iter().enumerate() {
            for chunk in stretches.chunks(most_stretches as usize) {
                let count = chunk.len() as u64;
                self.make_room(size_of_val(chunk) as u64, count * record_bytes)?;
                let first_stretch = self.list(chunk, 0);
                let first_word = self.part.record_words as u32;
                self.part.record_words += count * record_words;
                self.call(Call {
                    kernel,
                    pages: page_groups.pages_of(group),
                    rows_side: Side::Odd,
                    size_side: Side::Odd,
                    size: CallSize::Known(count),
                    arguments: Arguments::new(&[first_stretch, count as u32, first_word]),
                });
            }
        }
        Ok(())
    }

    /// Starts the work, and returns at once.
    pub fn submit(mut self) -> Result<Submitted> {
        self.submit_part()?;
        Ok(Submitted(self.submitted))
    }

    fn submit_part(&mut self) -> Result<()> {
        let context = self.context;
        let part = std::mem::take(&mut self.part);
        let record_bytes = part.record_words * WORD_BYTES;
        let lists = context.scratch("lists", part.lists.len() as u64)?;
        let records = context.scratch("records", record_bytes)?;

        let mut encoder = context.encoder();
        context.set_uniforms(&mut encoder, self.uniforms)?;
        context.copy_in(&mut encoder, &lists, 0, &part.lists)?;
        if self.size_bytes > 0 {
            for sizes in &self.size_buffers {
                encoder.clear_buffer(sizes, 0, Some(self.size_bytes));
            }
        }

        let dispatches = part.calls.into_iter().map(|call| Dispatch {
            kernel: call.kernel,
            bind_group: context.bind_rows(self.bindings(&call, &lists, &records)),
            arguments: Some(call.arguments),
            size: match call.size {
                CallSize::Known(workgroups) => DispatchSize::Workgroups(workgroups),
                CallSize::Counted(index) => {
                    let sizes = self.size_buffers[call.size_side as usize].clone();
                    DispatchSize::Indirect(sizes, index * SIZE_BYTES)
                }
            },
        });
        context.dispatch_all(&mut encoder, dispatches);

        let regions = [
            Region {
                buffer: lists,
                bytes: part.returned,
            },
            Region {
                buffer: records,
                bytes: 0..record_bytes,
            },
        ];
        self.submitted.push(context.submit(encoder, &regions));
        Ok(())
    }

    /// The buffers of a call, in the order of the binding numbers in `shaders/`.
    fn bindings(&self, call: &Call, lists: &Buffer, records: &Buffer) -> RowBindings {
        let unsorted = &self.row_buffers[call.rows_side as usize];
        let set_aside = &self.row_buffers[call.rows_side.other() as usize];
        let dispatches = &self.size_buffers[call.size_side.other() as usize];
        // No binding can be left empty, and any buffer will do for a page that is not read.
        let [page, source_0, source_1, source_2] = call
            .pages
            .map(|page| page.map_or(unsorted, |page| self.pages.buffer(page)));

        let tables = &self.context.table_buffer;
        let [stretches, cuts, segments, levels] = [lists; 4];
        let plans = &self.plans;
        [
            tables, stretches, unsorted, set_aside, page, source_0, source_1, source_2, records,
            cuts, segments, levels, plans, dispatches,
        ]
        .map(Buffer::clone)
    }
}

impl Submitted {
    /// Takes the results. Call it only after [`Context::wait`].
    pub fn results(self, context: &Context) -> Result<Results> {
        let mut results = Results::default();
        for read_back in self.0 {
            context.read(read_back, |regions: Vec<&[u32]>| {
                results.returned.extend_from_slice(regions[0]);
                results.records.extend_from_slice(regions[1]);
            })?;
        }
        Ok(results)
    }
}
