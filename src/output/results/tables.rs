//! Writes a result's Parquet files: the timeline, the queries, the partitions and the rows.
//! docs/results.md describes their columns.

use std::fs::File;

use super::folder::{self, Folder, ROW_LABELS};
use super::parquet::{
    BATCH_ROWS, Column, Columns, ParquetFile, counts, instants, reals, texts, typed,
};
use crate::checkpoint::Archive;
use crate::engine::Engine;
use crate::expr::program::Node;
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::sql::{BOUND_BYTES, Datum, Value};
use crate::plan::{Layout, Plan, Tracked};
use crate::pricing::{Credits, Pricing};
use crate::simulate::{Draw, Phase, Simulation, Snapshot};
use crate::table::{Partition, Scan, Table};
use crate::{Error, Progress, Result};

/// Makes the first column of every file, which names the layout in each of so many rows.
fn layout_column(layout: &Layout, rows: usize) -> Column {
    texts("layout", std::iter::repeat_n(layout.name.as_str(), rows))
}

/// Writes the timeline, which has a row for each snapshot of each layout.
pub fn write_timeline(folder: &Folder, plan: &Plan, simulation: &Simulation) -> Result<()> {
    let mut file = ParquetFile::create(folder, folder::TIMELINE)?;
    for (layout, history) in plan.layouts.iter().zip(&simulation.histories) {
        let timeline = &history.quantities.timeline;
        let pricing = Pricing::new(plan, layout, &history.quantities);

        let mut columns = snapshot_columns(layout, timeline);
        columns.extend(credit_columns(pricing, timeline));
        file.write(columns)?;
    }
    file.finish()
}

/// Makes the columns that describe the table at each snapshot.
fn snapshot_columns(layout: &Layout, timeline: &[Snapshot]) -> Columns {
    let each = || timeline.iter();
    let depth = |snapshot: &Snapshot| snapshot.clustering.map(|averages| averages.depth);
    let overlaps = |snapshot: &Snapshot| snapshot.clustering.map(|averages| averages.overlaps);
    vec![
        layout_column(layout, timeline.len()),
        instants("time", each().map(|snapshot| snapshot.time)),
        texts("phase", each().map(|snapshot| phase_name(snapshot.phase))),
        counts("rows", each().map(|snapshot| snapshot.rows)),
        counts("partitions", each().map(|snapshot| snapshot.partitions)),
        reals("depth", each().map(depth)),
        reals("overlaps", each().map(overlaps)),
        counts(
            "rows_rewritten",
            each().map(|snapshot| snapshot.rows_rewritten),
        ),
    ]
}

fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Start => "start",
        Phase::Before => "before",
        Phase::After => "after",
        Phase::End => "end",
    }
}

/// Makes a column for each line of the bill, with the credits used up to each snapshot.
fn credit_columns(pricing: Pricing, timeline: &[Snapshot]) -> Columns {
    let mut columns = Vec::new();
    for (index, (line, _)) in Credits::default().lines().into_iter().enumerate() {
        // Queries are priced from their draws, so a snapshot's usage has none.
        if line == "queries" {
            continue;
        }
        let credits_so_far = |snapshot: &Snapshot| {
            let (_, credits) = pricing.credits(snapshot.usage).lines()[index];
            Some(credits)
        };
        let name = format!("{line}_credits");
        columns.push(reals(&name, timeline.iter().map(credits_so_far)));
    }
    columns
}

/// One draw of a query, and what it scanned under one layout.
struct ScannedDraw<'a> {
    draw: &'a Draw,
    scan: &'a Scan,
}

/// Writes a row for each draw of a query under each layout.
pub fn write_queries(folder: &Folder, plan: &Plan, simulation: &Simulation) -> Result<()> {
    let mut file = ParquetFile::create(folder, folder::QUERIES)?;
    for (layout, history) in plan.layouts.iter().zip(&simulation.histories) {
        let pairs = simulation.draws.iter().zip(&history.scans);
        let draws: Vec<_> = pairs
            .map(|(draw, scan)| ScannedDraw { draw, scan })
            .collect();
        file.write_all(&draws, |batch| query_columns(plan, layout, batch))?;
    }
    file.finish()
}

/// Makes the columns of the file of queries, for a batch of draws.
fn query_columns(plan: &Plan, layout: &Layout, batch: &[ScannedDraw]) -> Columns {
    let draws = || batch.iter().map(|scanned| scanned.draw);
    let scans = || batch.iter().map(|scanned| scanned.scan);
    let names = draws().map(|draw| plan.queries[draw.query].name.as_str());
    vec![
        layout_column(layout, batch.len()),
        texts("query", names),
        instants("time", draws().map(|draw| draw.time)),
        texts("sql", draws().map(|draw| draw.sql.as_str())),
        counts("partitions_scanned", scans().map(|scan| scan.partitions)),
        counts(
            "partitions_total",
            scans().map(|scan| scan.partitions_total),
        ),
        reals("bytes_scanned", scans().map(|scan| Some(scan.bytes))),
    ]
}

/// A partition of the table at the end of a run.
struct NumberedPartition<'a> {
    /// Its place in the order in which the table's partitions were written, counted from 0.
    number: u64,
    partition: &'a Partition,
}

/// A row of the table at the end of a run.
struct DumpedRow {
    /// The number of the partition that holds it.
    partition: u64,
    /// The integers that the row is stored as: its id, and any values that updates have set.
    lanes: smallvec::SmallVec<i64, 2>,
}

/// Writes each layout's partitions, and perhaps its rows, as the layout's run ends.
///
/// Each layout gets a *part* of each file, which is a complete Parquet file of its own, so that a
/// checkpoint can hold it. The parts are joined when the whole run is over.
pub struct EndTables<'a> {
    folder: &'a Folder,
    plan: &'a Plan,
    progress: &'a Progress,
    /// The parts of the file of partitions, one for each layout that has ended.
    partitions: Vec<File>,
    /// The parts of the file of rows, if rows are dumped.
    rows: Option<Vec<File>>,
}

impl<'a> EndTables<'a> {
    /// Starts with no parts. It refuses to dump rows if one of the scenario's columns has a name
    /// that the file of rows needs for itself.
    pub fn create(
        folder: &'a Folder,
        plan: &'a Plan,
        dump_rows: bool,
        progress: &'a Progress,
    ) -> Result<Self> {
        let is_taken = |label: &&str| plan.columns.contains_key(*label);
        if dump_rows && let Some(name) = ROW_LABELS.into_iter().find(is_taken) {
            return Err(Error::Refused(format!(
                "rows.parquet has its own `{name}`; rename that column to dump rows"
            )));
        }

        Ok(Self {
            folder,
            plan,
            progress,
            partitions: Vec::new(),
            rows: dump_rows.then(Vec::new),
        })
    }

    /// Lists the name of each file that is being written, with its parts.
    fn files(&mut self) -> impl Iterator<Item = (&'static str, &mut Vec<File>)> {
        let rows = self.rows.as_mut().map(|parts| (folder::ROWS, parts));
        std::iter::once((folder::PARTITIONS, &mut self.partitions)).chain(rows)
    }

    /// Writes the parts to a checkpoint, or restores them from one.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let folder = self.folder;
        for (name, parts) in self.files() {
            let part_count = archive.pass(parts.len())?;
            for index in 0..part_count {
                // A part that is being restored needs an empty file to go into.
                if index == parts.len() {
                    let (empty, _) = folder.scratch(name)?;
                    parts.push(empty);
                }
                archive.file(&parts[index], &folder.path_of(name))?;
            }
        }
        Ok(())
    }

    /// Forgets the parts of all but the first so many layouts.
    pub fn truncate(&mut self, layouts: usize) {
        for (_, parts) in self.files() {
            parts.truncate(layouts);
        }
    }

    /// Joins the parts into the result's files.
    pub fn finish(mut self) -> Result<()> {
        let folder = self.folder;
        for (name, parts) in self.files() {
            ParquetFile::create(folder, name)?.join(std::mem::take(parts))?;
        }
        Ok(())
    }

    /// Writes the parts of a layout whose run has ended. `levels` has the level of each of the
    /// table's partitions, in the order in which they were written.
    pub fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let partitions: Vec<NumberedPartition> = (0..)
            .zip(table.in_written_order())
            .map(|(number, partition)| NumberedPartition { number, partition })
            .collect();

        let mut part = start_part(self.folder, folder::PARTITIONS)?;
        part.write_all(&partitions, |batch| {
            partition_columns(self.plan, layout, batch, levels)
        })?;
        self.partitions.push(part.close()?);

        if let Some(parts) = &mut self.rows {
            let mut part = start_part(self.folder, folder::ROWS)?;
            write_rows(
                &mut part,
                self.plan,
                layout,
                &partitions,
                engine,
                self.progress,
            )?;
            parts.push(part.close()?);
        }
        Ok(())
    }
}

/// Starts one layout's part of the file with this name.
fn start_part(folder: &Folder, name: &str) -> Result<ParquetFile> {
    let (file, path) = folder.scratch(name)?;
    Ok(ParquetFile::new(file, path))
}

/// Makes the columns of the file of partitions, for a batch of them. `levels` has the level of every
/// partition of the table, by number.
fn partition_columns(
    plan: &Plan,
    layout: &Layout,
    batch: &[NumberedPartition],
    levels: &[u32],
) -> Columns {
    let numbers = || batch.iter().map(|numbered| numbered.number);
    let partitions = || batch.iter().map(|numbered| numbered.partition);
    let rows = partitions().map(|partition| plan.sample.real(partition.count));
    let mut columns = vec![
        layout_column(layout, batch.len()),
        counts("partition", numbers()),
        counts(
            "level",
            numbers().map(|number| levels[number as usize].into()),
        ),
        counts("rows", rows),
    ];

    // A partition has bounds only for the columns that some key or filter mentions.
    for tracked in plan.schema.columns.values() {
        let name = &tracked.column.name;
        let ty = &tracked.column.value.ty;
        let least = partitions().map(|partition| bound(tracked, partition, Bound::Least));
        let greatest = partitions().map(|partition| bound(tracked, partition, Bound::Greatest));
        let nulls =
            partitions().map(|partition| plan.sample.real(tracked.null_count(&partition.record)));

        columns.push(typed(&format!("{name}_min"), ty, least));
        columns.push(typed(&format!("{name}_max"), ty, greatest));
        columns.push(counts(&format!("{name}_nulls"), nulls));
    }
    columns
}

/// One end of the range of a column's values in a partition.
#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Least,
    Greatest,
}

/// Gives one bound of a column in a partition. It is NULL if all the column's values there are.
fn bound(tracked: &Tracked, partition: &Partition, which: Bound) -> Datum {
    if tracked.null_count(&partition.record) == partition.count {
        return Datum::Null;
    }

    let place = match which {
        Bound::Least => tracked.least.clone(),
        Bound::Greatest => tracked.greatest.clone(),
    };
    match tracked.column.value.ty.decode(&partition.record[place]) {
        Datum::Text(text) => Datum::Text(shorten(text, which)),
        other => other,
    }
}

/// Gives what a partition keeps of a long string, which is its start. For the greatest value, the
/// last character that can be raised is, so that the result is still an upper bound.
fn shorten(mut text: String, which: Bound) -> String {
    if text.len() <= BOUND_BYTES {
        return text;
    }

    text.truncate(text.floor_char_boundary(BOUND_BYTES));
    if which == Bound::Greatest {
        while let Some(last) = text.pop() {
            // A range of characters skips the code points that are not characters.
            if let Some(next) = (last..=char::MAX).nth(1) {
                text.push(next);
                break;
            }
        }
    }
    text
}

/// Writes the rows of each partition in turn, in order of id within it.
fn write_rows(
    file: &mut ParquetFile,
    plan: &Plan,
    layout: &Layout,
    partitions: &[NumberedPartition],
    engine: &mut dyn Engine,
    progress: &Progress,
) -> Result<()> {
    let columns = |batch: &[DumpedRow]| row_columns(plan, layout, batch);
    let mut pending = Vec::new();
    for &NumberedPartition { number, partition } in partitions {
        progress.check()?;

        let first = pending.len();
        let dumped = |lanes: &[i64]| DumpedRow {
            partition: number,
            lanes: smallvec::SmallVec::from(lanes),
        };
        let stored = engine.fetch(&partition.rows)?;
        pending.extend(stored.chunks(plan.format.lanes()).map(dumped));
        pending[first..].sort_unstable_by_key(|row| plan.id_in(&row.lanes));

        if pending.len() >= BATCH_ROWS {
            file.write_all(&std::mem::take(&mut pending), columns)?;
        }
    }
    file.write_all(&pending, columns)
}

/// Makes the columns of [`ROW_LABELS`], and then each of the scenario's.
fn row_columns(plan: &Plan, layout: &Layout, rows: &[DumpedRow]) -> Columns {
    let [_, partition_label, id_label] = ROW_LABELS;
    let mut columns = vec![
        layout_column(layout, rows.len()),
        counts(partition_label, rows.iter().map(|row| row.partition)),
        counts(id_label, rows.iter().map(|row| plan.id_in(&row.lanes))),
    ];

    let lanes: Vec<i64> = rows.iter().flat_map(|row| &row.lanes).copied().collect();
    for column in plan.columns.values() {
        columns.push(computed_column(plan, &column.name, &column.value, &lanes));
    }
    columns
}

/// Makes a column by computing `value` for some stored rows, whose lanes lie one row after another.
fn computed_column(plan: &Plan, name: &str, value: &Value, lanes: &[i64]) -> Column {
    let nodes: Vec<Node> = value.nodes().collect();
    let routine = Routine::new(&plan.program, &nodes);
    let mut evaluator = routine.evaluator(&[]);

    let width = plan.format.lanes();
    let values = lanes.chunks(BATCH * width).flat_map(|batch| {
        let rows = batch.len() / width;
        let inputs: Vec<_> = Input::interleaved(batch, width).collect();
        evaluator.run(&inputs, rows);

        let decode = |row: usize| value.ty.decode_nullable(&evaluator.row(row));
        (0..rows).map(decode).collect::<Vec<_>>()
    });
    typed(name, &value.ty, values)
}
