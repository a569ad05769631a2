//! Updates and deletes: copy-on-write, with the touched partitions mixed a few at a time.

use serde::{Deserialize, Serialize};

use super::history::{Life, LoadedRows};
use super::upkeep::pro_rata;
use super::usage::Usage;

use crate::engine::{Job, Measure, Reducer, Rewrite, Rows, write};
use crate::expr::program::lanes::Routine;
use crate::expr::program::{Node, hash64};
use crate::plan::{Effect, Reach, Sample, uniforms};
use crate::table::{Partition, PartitionId};

use crate::{Error, Result};

/// Of the partitions in which a statement has matched sampled rows: all, and those with only one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sightings {
    partitions: u64,
    singles: u64,
}

impl Sightings {
    fn note(&mut self, matches: u64) {
        self.partitions += u64::from(matches > 0);
        self.singles += u64::from(matches == 1);
    }

    /// By Good and Turing's argument, many seen once means many not seen at all.
    fn misses_many(&self) -> bool {
        10 * self.singles > self.partitions
    }
}

/// A row is hit if its hash is below this.
fn threshold(fraction: f64) -> i64 {
    i64::MIN.wrapping_add_unsigned((fraction * u64::MAX as f64) as u64)
}

impl Life<'_, '_> {
    /// How many rows of each partition pass a test.
    pub fn count(&mut self, ids: &[PartitionId], test: Node, uniforms: &[i64]) -> Result<Vec<u64>> {
        let partitions = ids.iter().map(|&id| self.upkeep.table.get(id));
        if let Some(always) = self.scenario.program.as_constant(test) {
            return Ok(partitions
                .map(|partition| always as u64 * partition.count)
                .collect());
        }
        let (sets, mut measure): (Vec<Rows>, _) = (
            partitions.map(|partition| partition.rows.clone()).collect(),
            Measure::default(),
        );
        measure.add(Reducer::Sum(test));
        Ok(self
            .engine
            .measure(&sets, &measure, uniforms)?
            .iter()
            .map(|record| record[0] as u64)
            .collect())
    }

    pub fn select(&self, test: Node, uniforms: &[i64]) -> Vec<PartitionId> {
        self.upkeep
            .table
            .select(&Routine::new(&self.scenario.program, &[test]), uniforms)
    }

    /// The uniforms and the fraction of the next firing, which the first layout to reach it works out.
    fn next_firing(&mut self, time: i64, index: usize, k: u64) -> Result<(Vec<i64>, f64)> {
        if self.firings == self.ledger.firings.len() {
            let (statement, mut firing) = (
                &self.scenario.statements[index],
                self.ledger.prepare(index, time, k),
            );
            firing.fraction = match statement.reach {
                Reach::Fraction(fraction) => fraction,
                Reach::Rows(rows) => {
                    let counts = self.count(
                        &self.select(statement.may_match, &firing.uniforms),
                        statement.matches,
                        &firing.uniforms,
                    )?;
                    rows as f64 / self.scenario.sample.real(counts.iter().sum()).max(1) as f64
                }
            };
            firing.uniforms[uniforms::THRESHOLD] = threshold(firing.fraction);
            self.ledger.firings.push(firing);
        }
        self.firings += 1;
        let firing = &self.ledger.firings[self.firings - 1];
        Ok((firing.uniforms.clone(), firing.fraction))
    }

    /// The partitions that a firing touches, each with the number of its rows that are hit.
    fn touched(
        &mut self,
        index: usize,
        uniforms: &[i64],
        fraction: f64,
    ) -> Result<Vec<(PartitionId, u64)>> {
        let (statement, sample) = (&self.scenario.statements[index], self.scenario.sample);
        let mut ids = self.select(statement.may_match, uniforms);
        if sample != Sample::ALL {
            // A partition is touched if any real row is hit, though none in the sample may be.
            let matches = self.count(&ids, statement.matches, uniforms)?;
            matches
                .into_iter()
                .for_each(|matches| self.sightings[index].note(matches));
            self.check_sightings(100)?;
            let mut wider = uniforms.to_vec();
            wider[uniforms::THRESHOLD] = threshold(sample.any_hit(fraction));
            let mut near_hits = self.count(&ids, statement.hit, &wider)?.into_iter();
            ids.retain(|_| near_hits.next() != Some(0));
        }
        let hits = self.count(&ids, statement.hit, uniforms)?;
        Ok(ids
            .into_iter()
            .zip(hits)
            .filter(|&(_, hits)| hits > 0 || sample != Sample::ALL)
            .collect())
    }

    /// A sample cannot find the partitions of a filter that matches only a few rows in each.
    /// It is judged once it has been seen in `enough`.
    pub fn check_sightings(&self, enough: u64) -> Result<()> {
        let mut judged = self
            .scenario
            .statements
            .iter()
            .zip(&self.sightings)
            .filter(|_| !self.scenario.is_trial);
        judged.find(|(_, seen)| seen.partitions >= enough && seen.misses_many()).map_or(Ok(()), |(statement, _)| {
            Err(Error::Refused(format!(
                "in layout `{}`, statement `{}` matches too few rows of this sample to tell which partitions it touches. \
                 Use a smaller --sample, or a wider `where` with `rows` or `fraction`",
                self.layout.name, statement.name
            )))
        })
    }

    pub fn run_statement(&mut self, time: i64, index: usize, k: u64) -> Result<()> {
        let (scenario, (uniforms, fraction)) = (self.scenario, &self.next_firing(time, index, k)?);
        let (statement, storage) = (&scenario.statements[index], scenario.storage);
        let scan = self.upkeep.table.scan(
            &Routine::new(&scenario.program, &[statement.scans]),
            uniforms,
        );
        let hits = self.touched(index, uniforms, *fraction)?.into_iter();
        let mut touched: Vec<(Partition, u64)> = hits
            .map(|(id, hits)| (self.upkeep.remove(id), hits))
            .collect();
        let (rows_touched, rows_hit) = touched.iter().fold((0, 0), |sums, (partition, hits)| {
            (sums.0 + partition.count, sums.1 + hits)
        });

        let unsorted = touched
            .iter()
            .map(|(partition, _)| partition.unsorted_rows())
            .sum();

        let change = if let Effect::Update(lanes) = &statement.effect {
            Some(&lanes[..])
        } else {
            None
        };
        let emptied = touched.extract_if(.., |(partition, hits)| {
            change.is_none() && partition.count == *hits
        });
        let mut removed: Rows = emptied.map(|(partition, _)| partition.rows).collect();
        let (least_id, salt) = (
            scenario.schema.least_id.expect("statements track it"),
            hash64(statement.params.stream, k as i64) as u64,
        );
        touched.sort_by_cached_key(|(partition, _)| {
            (hash64(salt, partition.record[least_id]), partition.id)
        });
        let group = |group: &mut [(Partition, u64)]| {
            let mut job = Job {
                rows: group
                    .iter_mut()
                    .map(|(partition, _)| std::mem::take(&mut partition.rows))
                    .collect(),
                sizes: Vec::new(),
            };
            let deleted: u64 = group
                .iter()
                .map(|&(_, hits)| if change.is_none() { hits } else { 0 })
                .sum();
            job.sizes = write::sizes(job.rows.count() - deleted, 1, storage.capacity);
            job.sizes.extend((deleted > 0).then_some(deleted));
            // An updated row is unbilled again. Its neighbours stay as they were.
            let unbilled = |(partition, hits): &(Partition, u64)| {
                pro_rata(partition.unbilled, partition.count - hits, partition.count)
                    + if change.is_some() { *hits } else { 0 }
            };
            (job, (group.iter().map(unbilled).sum::<u64>(), deleted))
        };
        let (jobs, counts): (Vec<Job>, Vec<(u64, u64)>) = touched
            .chunks_mut(statement.mixing as usize)
            .map(group)
            .unzip();
        let how = Rewrite {
            order: &statement.order,
            change: change.unwrap_or_default(),
            measure: &self.upkeep.table.measure,
            uniforms,
        };
        let mut partitions_written = 0;
        for (mut pieces, (unbilled, deleted)) in write::rewrite(self.engine, jobs, how)?
            .into_iter()
            .zip(counts)
        {
            removed.append(
                pieces
                    .pop_if(|_| deleted > 0)
                    .map(|piece| piece.rows)
                    .unwrap_or_default(),
            );
            partitions_written += pieces.len();
            self.upkeep.write(time, pieces, None, unbilled);
        }

        let (cadence, rows_written) = (
            statement.schedule.cadence(k),
            rows_touched - removed.count(),
        );
        let (change_written, replaced) = (
            storage.written_bytes(rows_written, false),
            storage.mixed_bytes(rows_touched, unsorted),
        );
        self.meter.charge(
            time,
            cadence,
            Usage {
                change_scanned: scan.bytes,
                change_written,
                replaced,
                ..self.indexing(rows_written)
            },
        );
        self.meter.disturb(time, cadence, rows_written);
        self.note_unbilled(rows_hit - removed.count());
        if let (Effect::Reload(writers), 1..) = (&statement.effect, rows_hit) {
            let order = scenario.order(self.layout.sort_on_load.as_ref());
            let pieces = write::whole(
                self.engine,
                vec![(removed, *writers)],
                storage.capacity,
                order,
                &self.upkeep.table.measure,
            )?
            .remove(0);
            partitions_written += pieces.len();
            self.load(
                time,
                pieces,
                [LoadedRows {
                    feed: None,
                    cadence,
                    rows: rows_hit,
                }],
            );
        }
        let totals = &mut self.history.quantities.statements[index];
        totals.rows_hit += scenario.sample.real(rows_hit);
        totals.partitions_scanned += scan.partitions;
        totals.partitions_written += partitions_written as u64;
        Ok(())
    }
}
