//! Carries out a rewrite: gathers rows that need it, sorts them into their slots, and measures them.

use super::Gpu;
use super::batch::{Batch, TRANSFERS_PER_LEVEL};
use super::commands::{Commands, Submitted};
use super::kernels::RewriteKernels;
use super::sort::{Depth, LIST_BYTES_PER_PIECE, SortOutcome};
use super::stretch::{GroupedStretches, Run};
use super::tuning::IN_PAGE;
use crate::Result;
use crate::engine::store::Slot;
use crate::engine::{Job, Piece, Rewrite, batches};

/// The pieces of a launch take at most one part in this many of the room for lists.
const PARTS_OF_LIST_ROOM: u64 = 2;

/// A batch of jobs that has been handed to the card.
struct Launch {
    /// The jobs keep their rows, in case the sort must be run again with more levels.
    jobs: Vec<Job>,
    /// Where each piece is being stored.
    slots: Vec<Slot>,
    /// The stretches of those slots, each owned by the index of its piece.
    measured: GroupedStretches,
    extra_depth: Depth,
    submitted: Submitted,
}

impl Gpu {
    /// Does the work of [`Backend::rewrite`](crate::engine::Backend::rewrite).
    pub(super) fn rewrite_with(
        &mut self,
        kernels: &RewriteKernels,
        jobs: Vec<Job>,
        how: Rewrite,
    ) -> Result<Vec<Piece>> {
        // A launch is limited both in rows and in pieces. A job of many small pieces is weighed as
        // if it had more rows, so that one limit keeps both.
        let most_pieces = self.context.max_list_bytes() / PARTS_OF_LIST_ROOM / LIST_BYTES_PER_PIECE;
        let rows_per_piece = self.launch_rows.div_ceil(most_pieces);
        let weight = |job: &Job| {
            let for_pieces = rows_per_piece * job.sizes.len() as u64;
            job.rows.count().max(for_pieces)
        };

        // The card works on each batch while the host lays out the next, and the host waits once.
        let launches: Result<Vec<Launch>> = batches(jobs, self.launch_rows, weight)
            .map(|batch| self.launch(kernels, batch, how))
            .collect();
        self.context.wait()?;

        let mut pieces = Vec::new();
        for launch in launches? {
            pieces.extend(self.finish(kernels, launch, how)?);
        }
        Ok(pieces)
    }

    /// Starts to rewrite jobs that together fit one page, and returns without waiting.
    fn launch(&mut self, kernels: &RewriteKernels, jobs: Vec<Job>, how: Rewrite) -> Result<Launch> {
        let sizes: Vec<u64> = jobs.iter().flat_map(|job| &job.sizes).copied().collect();
        let rows = sizes.iter().sum();
        let slots = self.pages.lend_together(&self.context, &sizes)?;
        let batch = Batch::new(&jobs, &slots);

        let mut measured = GroupedStretches::new(rows);
        for (piece, slot) in (0..).zip(&slots) {
            let run = Run {
                source: slot.range.clone(),
                origin: IN_PAGE,
                destination: 0,
                owner: piece,
            };
            measured.add(0, run);
        }

        let space = kernels.sorter.space_for(&batch, self.setup.format.bytes());
        let mut commands = Commands::new(&self.context, &self.pages, how.uniforms, space)?;
        commands.for_each_stretch(&kernels.gather, &batch.page_groups, &batch.gathered, 0)?;
        kernels.sorter.record(&mut commands, &batch)?;
        let measurer = &kernels.measurer;
        measurer.record(&mut commands, &batch.page_groups, &measured)?;
        let submitted = commands.submit()?;

        // Measuring reads each row, and a change writes it back.
        let measuring_transfers = if how.change.is_empty() { 1 } else { 2 };
        self.count_transfers(batch.transfers + measuring_transfers * rows);
        Ok(Launch {
            jobs,
            slots,
            measured,
            extra_depth: kernels.sorter.extra_depth(),
            submitted,
        })
    }

    /// The pieces of a launch that has been waited for. If its sort ran out of levels, it is
    /// launched again with more until it finishes.
    fn finish(
        &mut self,
        kernels: &RewriteKernels,
        mut launch: Launch,
        how: Rewrite,
    ) -> Result<Vec<Piece>> {
        let results = loop {
            let results = launch.submitted.results(&self.context)?;
            let outcome = SortOutcome::decode(&results.returned);
            self.count_transfers(TRANSFERS_PER_LEVEL * outcome.rows_set_aside);
            if outcome.is_finished() {
                break results;
            }

            kernels.sorter.deepen(launch.extra_depth, &outcome)?;
            // The slots are given back first, so that the next try can take the same room.
            drop(launch.slots);
            launch = self.launch(kernels, launch.jobs, how)?;
            self.context.wait()?;
        };

        let mut records = vec![how.measure.empty(); launch.slots.len()];
        let measurer = &kernels.measurer;
        measurer.merge_results(&launch.measured, &results.records, &mut records)?;

        let measured_slots = launch.slots.into_iter().zip(records);
        let pieces = measured_slots.map(|(slot, record)| Piece {
            rows: slot.into(),
            record,
        });
        Ok(pieces.collect())
    }
}
