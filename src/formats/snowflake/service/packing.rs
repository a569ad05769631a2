//! Packing: Snowflake joins small partitions for free, whether or not the table has a key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::formats::policy::{Cut, File, FileId, Job};

/// The partitions that wait to be packed.
#[derive(Default, Serialize, Deserialize)]
pub struct Packing {
    /// The level-0 partitions under half full that no job has claimed, each with its rows.
    small: BTreeMap<FileId, u64>,
}

impl Packing {
    /// Takes in a level-0 partition, if it is under half of `capacity` rows.
    pub fn offer(&mut self, file: File, capacity: u64) {
        if file.rows() * 2 < capacity {
            self.small.insert(file.id(), file.rows());
        }
    }

    /// Forgets a partition, if it was waiting.
    pub fn withdraw(&mut self, id: FileId) {
        self.small.remove(&id);
    }

    /// Fills bins of `capacity` rows in the order written, and gives a job for each bin of several.
    pub fn plan(&self, capacity: u64) -> Vec<Job> {
        let mut jobs = Vec::new();
        if self.small.len() < 2 {
            return jobs;
        }

        let mut bin = Vec::new();
        let mut filled = 0;
        for (&id, &rows) in &self.small {
            if filled + rows > capacity {
                close(&mut bin, &mut jobs);
                filled = 0;
            }
            bin.push(id);
            filled += rows;
        }
        close(&mut bin, &mut jobs);
        jobs
    }
}

/// Empties a bin, and adds the job that joins its partitions if it had several.
fn close(bin: &mut Vec<FileId>, jobs: &mut Vec<Job>) {
    if bin.len() > 1 {
        jobs.push(Job {
            cut: Cut::Files(1),
            is_free: true,
            // The tag is the level of the output.
            tag: 0,
            ..Job::new(bin.clone())
        });
    }
    bin.clear();
}
