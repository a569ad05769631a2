//! The columns of each Parquet file. docs/results.md describes them.

use std::fs::File;

use super::folder::{self, Folder};
use super::parquet::{BATCH_ROWS, Columns, ParquetFile, counts, instants, reals, texts, typed};
use crate::checkpoint::Archive;
use crate::engine::Engine;
use crate::expr::program::Node;
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::sql::{BOUND_BYTES, Datum};
use crate::plan::{Layout, Plan};
use crate::pricing::{Credits, Pricing};
use crate::simulate::{Phase, Simulation, Snapshot};
use crate::table::{Partition, Table};
use crate::{Error, Progress, Result};

/// The lanes of a stored row.
type Row = smallvec::SmallVec<[i64; 2]>;

fn layout_column(layout: &Layout, rows: usize) -> (String, arrow_array::ArrayRef) {
    texts("layout", std::iter::repeat_n(layout.name.as_str(), rows))
}

pub fn write_timeline(folder: &Folder, scenario: &Plan, simulation: &Simulation) -> Result<()> {
    let mut file = ParquetFile::create(folder, folder::TIMELINE)?;
    for (layout, history) in scenario.layouts.iter().zip(&simulation.histories) {
        let each = || history.quantities.timeline.iter();
        let phase = |snapshot: &Snapshot| match snapshot.phase {
            Phase::Start => "start",
            Phase::Before => "before",
            Phase::After => "after",
            Phase::End => "end",
        };
        let mut columns = vec![
            layout_column(layout, each().len()),
            instants("time", each().map(|snapshot| snapshot.time)),
            texts("phase", each().map(phase)),
            counts("rows", each().map(|snapshot| snapshot.rows)),
            counts("partitions", each().map(|snapshot| snapshot.partitions)),
            reals(
                "depth",
                each().map(|snapshot| snapshot.clustering.unzip().0),
            ),
            reals(
                "overlaps",
                each().map(|snapshot| snapshot.clustering.unzip().1),
            ),
            counts(
                "rows_rewritten",
                each().map(|snapshot| snapshot.rows_rewritten),
            ),
        ];
        let pricing = Pricing::new(scenario, layout, &history.quantities);
        let lines = Credits::default()
            .lines()
            .into_iter()
            .enumerate()
            .filter(|(_, (line, _))| *line != "queries");
        columns.extend(lines.map(|(at, (line, _))| {
            reals(
                &format!("{line}_credits"),
                each().map(|snapshot| Some(pricing.credits(snapshot.usage).lines()[at].1)),
            )
        }));
        file.write(columns)?;
    }
    file.finish()
}

pub fn write_queries(folder: &Folder, scenario: &Plan, simulation: &Simulation) -> Result<()> {
    let mut file = ParquetFile::create(folder, folder::QUERIES)?;
    for (layout, history) in scenario.layouts.iter().zip(&simulation.histories) {
        let draws: Vec<_> = simulation.draws.iter().zip(&history.scans).collect();
        file.write_all(&draws, |draws| {
            vec![
                layout_column(layout, draws.len()),
                texts(
                    "query",
                    draws
                        .iter()
                        .map(|(draw, _)| scenario.queries[draw.query].name.as_str()),
                ),
                instants("time", draws.iter().map(|(draw, _)| draw.time)),
                texts("sql", draws.iter().map(|(draw, _)| draw.sql.as_str())),
                counts(
                    "partitions_scanned",
                    draws.iter().map(|(_, scan)| scan.partitions),
                ),
                counts(
                    "partitions_total",
                    draws.iter().map(|(_, scan)| scan.partitions_total),
                ),
                reals(
                    "bytes_scanned",
                    draws.iter().map(|(_, scan)| Some(scan.bytes)),
                ),
            ]
        })?;
    }
    file.finish()
}

/// Writes each layout's partitions, and perhaps its rows, as it ends. Each layout has files of its own
/// until the run is over, so that a checkpoint can hold those that are complete.
pub struct EndTables<'a> {
    folder: &'a Folder,
    scenario: &'a Plan,
    progress: &'a Progress,
    partitions: Vec<File>,
    rows: Option<Vec<File>>,
}

impl<'a> EndTables<'a> {
    pub fn create(
        folder: &'a Folder,
        scenario: &'a Plan,
        dump_rows: bool,
        progress: &'a Progress,
    ) -> Result<Self> {
        let taken = ["layout", "partition", "row_id"]
            .into_iter()
            .find(|&name| scenario.columns.contains_key(name));
        if let Some(name) = taken.filter(|_| dump_rows) {
            return Err(Error::Refused(format!(
                "rows.parquet has its own `{name}`; rename that column to dump rows"
            )));
        }
        Ok(Self {
            folder,
            scenario,
            progress,
            partitions: Vec::new(),
            rows: dump_rows.then(Vec::new),
        })
    }

    fn tables(&mut self) -> impl Iterator<Item = (&'static str, &mut Vec<File>)> {
        let rows = self.rows.as_mut().map(|parts| (folder::ROWS, parts));
        std::iter::once((folder::PARTITIONS, &mut self.partitions)).chain(rows)
    }

    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let folder = self.folder;
        for (name, parts) in self.tables() {
            for at in 0..archive.pass(parts.len())? {
                if at == parts.len() {
                    parts.push(folder.scratch(name)?.0);
                }
                archive.file(&parts[at], &folder.path_of(name))?;
            }
        }
        Ok(())
    }

    /// Forgets all but the first `layouts`.
    pub fn truncate(&mut self, layouts: usize) {
        self.tables().for_each(|(_, parts)| parts.truncate(layouts));
    }

    pub fn finish(mut self) -> Result<()> {
        let folder = self.folder;
        self.tables().try_for_each(|(name, parts)| {
            ParquetFile::create(folder, name)?.join(std::mem::take(parts))
        })
    }

    pub fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let partitions: Vec<(u64, &Partition)> = (0..).zip(table.in_written_order()).collect();
        let part = |name| {
            self.folder
                .scratch(name)
                .map(|(file, path)| ParquetFile::new(file, path))
        };
        let mut file = part(folder::PARTITIONS)?;
        file.write_all(&partitions, |partitions| {
            partition_columns(self.scenario, layout, partitions, levels)
        })?;
        self.partitions.push(file.close()?);
        let Some(parts) = &mut self.rows else {
            return Ok(());
        };
        let mut file = part(folder::ROWS)?;
        let (mut rows, scenario) = (Vec::new(), self.scenario);
        for (number, partition) in partitions {
            self.progress.check()?;
            let first = rows.len();
            rows.extend(
                engine
                    .fetch(&partition.rows)?
                    .chunks(scenario.format.lanes())
                    .map(|lanes| (number, Row::from_slice(lanes))),
            );
            rows[first..].sort_unstable_by_key(|(_, lanes)| scenario.id_in(lanes));
            if rows.len() >= BATCH_ROWS {
                file.write_all(&std::mem::take(&mut rows), |rows| {
                    row_columns(self.scenario, layout, rows)
                })?;
            }
        }
        file.write_all(&rows, |rows| row_columns(self.scenario, layout, rows))?;
        file.close().map(|file| parts.push(file))
    }
}

fn partition_columns(
    scenario: &Plan,
    layout: &Layout,
    partitions: &[(u64, &Partition)],
    levels: &[u32],
) -> Columns {
    let each = || partitions.iter().map(|&(_, partition)| partition);
    let mut columns = vec![
        layout_column(layout, partitions.len()),
        counts("partition", partitions.iter().map(|&(number, _)| number)),
        counts(
            "level",
            partitions
                .iter()
                .map(|&(number, _)| levels[number as usize].into()),
        ),
        counts(
            "rows",
            each().map(|partition| scenario.sample.real(partition.count)),
        ),
    ];
    for (_, tracked) in &scenario.schema.columns {
        let (name, ty) = (&tracked.column.name, &tracked.column.value.ty);
        for (suffix, place, up) in [
            ("min", &tracked.least, false),
            ("max", &tracked.greatest, true),
        ] {
            let bound = |partition: &Partition| match ty.decode(&partition.record[place.clone()]) {
                _ if tracked.null_count(&partition.record) == partition.count => Datum::Null,
                Datum::Text(text) => Datum::Text(shorten(text, up)),
                other => other,
            };
            columns.push(typed(&format!("{name}_{suffix}"), ty, each().map(bound)));
        }
        columns.push(counts(
            &format!("{name}_nulls"),
            each().map(|partition| scenario.sample.real(tracked.null_count(&partition.record))),
        ));
    }
    columns
}

/// What a partition keeps of a long string: its start, with the last character raised for a maximum.
fn shorten(mut text: String, up: bool) -> String {
    if text.len() > BOUND_BYTES {
        text.truncate(text.floor_char_boundary(BOUND_BYTES));
        while up && let Some(last) = text.pop() {
            if let Some(next) = (last..=char::MAX).nth(1) {
                text.push(next);
                break;
            }
        }
    }
    text
}

fn row_columns(scenario: &Plan, layout: &Layout, rows: &[(u64, Row)]) -> Columns {
    let (width, lanes) = (
        scenario.format.lanes(),
        rows.iter()
            .flat_map(|(_, lanes)| lanes)
            .copied()
            .collect::<Vec<i64>>(),
    );
    let mut columns = vec![
        layout_column(layout, rows.len()),
        counts("partition", rows.iter().map(|&(number, _)| number)),
        counts(
            "row_id",
            rows.iter().map(|(_, lanes)| scenario.id_in(lanes)),
        ),
    ];
    for column in scenario.columns.values() {
        let plan = Routine::new(
            &scenario.program,
            &column.value.nodes().collect::<Vec<Node>>(),
        );
        let mut evaluator = plan.evaluator(&[]);
        let values = lanes.chunks(BATCH * width).flat_map(|batch| {
            evaluator.run(
                &Input::interleaved(batch, width).collect::<Vec<_>>(),
                batch.len() / width,
            );
            (0..batch.len() / width)
                .map(|lane| column.value.ty.decode_nullable(&evaluator.row(lane)))
                .collect::<Vec<_>>()
        });
        columns.push(typed(&column.name, &column.value.ty, values));
    }
    columns
}
