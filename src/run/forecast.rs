//! Fits a run to a machine before it starts: where its rows will lie, and whether there is room.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use serde::Serialize;

use crate::base::memory::{HOST_SHARE, free_memory};
use crate::base::text::{self, grouped, memory_size as size, plain};
use crate::engine::{Chosen, Tiers};
use crate::simulate::Needs;
use crate::{Error, Options, Plan, Result};

/// The share of a card's free memory that a run takes by default.
pub const CARD_SHARE: f64 = 0.8;
/// Of the memory for rows, the share that is left once packing has its buffers.
const USABLE: f64 = 0.94;
/// Rows are sorted in memory that holds at least this share of the largest job, and this much.
const LEAST_OF_JOB: u64 = 16;
const LEAST_BYTES: u64 = 4 << 20;
/// What a graphics driver and its compiler take, as measured of lavapipe.
const DRIVER_BYTES: u64 = 130 << 20;

/// The size of a run, on the CPU engine.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    /// The scenario's name.
    pub scenario: String,
    /// Rows loaded, with the existing ones.
    pub rows: u64,
    /// Those of them that are simulated.
    pub rows_simulated: u64,
    /// Their stored bytes.
    pub bytes: u64,
    /// Loads, not counting the existing table.
    pub loads: u64,
    /// Partitions written by loading, before any are packed or reclustered.
    pub partitions: u64,
    /// The rows of a full partition.
    pub rows_per_partition: u64,
    /// The layouts' names.
    pub layouts: Vec<String>,
    /// An estimate of the peak memory.
    pub memory_bytes: u64,
    /// The most memory that it may take.
    pub budget_bytes: u64,
    /// The most that it spills to disk.
    pub disk_bytes: u64,
    /// Why it would be refused.
    pub refusal: Option<String>,
    /// As [`Plan::warnings`].
    pub warnings: Vec<String>,
}

/// What a run may use.
pub struct Machine {
    memory: u64,
    driver: u64,
    card: Option<u64>,
    folder: PathBuf,
    disk: std::io::Result<u64>,
}

pub struct Fit {
    pub tiers: Tiers,
    memory_bytes: u64,
    disk_bytes: u64,
    /// What it lacks.
    shortage: Option<String>,
}

fn share(bytes: u64, share: f64) -> u64 {
    (bytes as f64 * share) as u64
}

impl Machine {
    pub fn new(options: &Options, device: &Chosen) -> Self {
        let within_budget = |bytes: u64| bytes.min(options.memory.unwrap_or(u64::MAX));
        // /tmp is often RAM itself.
        let folder =
            options
                .spill_dir
                .clone()
                .unwrap_or_else(|| match std::env::var_os("TMPDIR") {
                    None if cfg!(unix) => "/var/tmp".into(),
                    _ => std::env::temp_dir(),
                });
        Self {
            memory: within_budget(share(free_memory(), HOST_SHARE))
                .min(options.ram.unwrap_or(u64::MAX)),
            driver: if device.is_gpu() { DRIVER_BYTES } else { 0 },
            card: device
                .card_bytes()
                .map(|bytes| within_budget(share(bytes, CARD_SHARE))),
            disk: fs4::available_space(&folder),
            folder,
        }
    }

    fn fit(&self, needs: Needs) -> Fit {
        let needs = Needs {
            fixed_bytes: needs.fixed_bytes + self.driver,
            ..needs
        };
        let room = share(self.memory.saturating_sub(needs.fixed_bytes), USABLE);
        let least = LEAST_BYTES.max(needs.largest_job_bytes / LEAST_OF_JOB);
        // Packing costs time, so it gets memory only if the rows would not fit as they are.
        let (resident_bytes, packed_bytes) = match self.card {
            Some(card) => (card, room),
            None if needs.row_bytes <= room => (room, 0),
            None => (
                least.max(room / 2).min(room),
                room.saturating_sub(least.max(room / 2)),
            ),
        };
        let spilled = if needs.row_bytes > resident_bytes {
            needs.packed_bytes
        } else {
            0
        };
        let in_pages = if self.card.is_some() {
            0
        } else {
            needs.row_bytes.min(share(resident_bytes, 0.85))
        };
        let disk_bytes = spilled.saturating_sub(packed_bytes);
        let shortage = match &self.disk {
            _ if room == 0 || resident_bytes < least.min(needs.row_bytes) => Some(format!(
                "{} of memory, and may take {}",
                size(needs.fixed_bytes + share(least.min(needs.row_bytes), 1.1)),
                size(self.card.filter(|_| room > 0).unwrap_or(self.memory)),
            )),
            _ if disk_bytes == 0 => None,
            Ok(free) if *free >= disk_bytes => None,
            free => Some(format!(
                "{} of disk besides its {} of memory, and the --spill-dir {} has {}",
                size(disk_bytes),
                size(self.memory),
                self.folder.display(),
                free.as_ref().map_or_else(
                    |cause| format!("none: {cause}"),
                    |&free| size(free).to_string()
                ),
            )),
        };
        Fit {
            tiers: Tiers {
                resident_bytes: resident_bytes.max(LEAST_BYTES),
                packed_bytes,
                folder: self.folder.clone(),
            },
            memory_bytes: needs.fixed_bytes + in_pages + spilled.min(packed_bytes),
            disk_bytes,
            shortage,
        }
    }

    /// The fit of a run; and if it has a shortage, a message that says which sample would not.
    fn judge(&self, scenario: &Plan) -> (Fit, Option<String>) {
        let (mut needs, whole) = (scenario.needs(), scenario.whole());
        needs.fixed_bytes += scenario.replayed_bytes();
        let fit = self.fit(needs);
        let refusal = fit.shortage.as_ref().map(|shortage| {
            let round = (0..13).flat_map(|zeros| [1, 2, 5].map(|digit| digit * 10u64.pow(zeros)));
            let most = whole.sparsest_sample();
            let fits = |&one_in: &u64| {
                self.fit(needs.thinned(one_in as f64 / scenario.sample.weight()))
                    .shortage
                    .is_none()
            };
            let remedy = round
                .take_while(|&one_in| one_in <= most)
                .find(fits)
                .map_or(
                    "No --sample would fit; use a larger --memory or partition_size".to_owned(),
                    |one_in| format!("It would fit with --sample {one_in}"),
                );
            format!("this run needs at least {shortage}. {remedy}")
        });
        (fit, refusal)
    }

    pub fn tiers(&self, scenario: &Plan) -> Result<Tiers> {
        let (fit, refusal) = self.judge(scenario);
        refusal.map_or(Ok(fit.tiers), |cause| Err(Error::Refused(cause)))
    }
}

impl Plan {
    /// Sizes the run under these options' `memory` and `spill_dir`, at once and with no GPU.
    pub fn forecast(&self, options: &Options) -> Forecast {
        let (machine, whole) = (Machine::new(options, &Chosen::CPU), self.whole());
        let (fit, refusal) = machine.judge(self);
        Forecast {
            scenario: self.name().to_owned(),
            rows: whole.rows_loaded(),
            rows_simulated: self.rows_loaded(),
            bytes: whole.storage.bytes(whole.rows_loaded()).round() as u64,
            loads: whole
                .loads
                .iter()
                .filter(|load| load.feed.is_some())
                .count() as u64,
            partitions: whole.partitions_loaded(),
            rows_per_partition: whole.storage.capacity,
            layouts: self
                .layouts
                .iter()
                .map(|layout| layout.name.clone())
                .collect(),
            memory_bytes: fit.memory_bytes,
            budget_bytes: machine.memory,
            disk_bytes: fit.disk_bytes,
            refusal,
            warnings: self.warnings(),
        }
    }
}

impl Display for Forecast {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{} is valid", plain(&self.scenario))?;
        writeln!(
            f,
            "  rows        {} ({})",
            grouped(self.rows),
            text::size(self.bytes)
        )?;
        if self.rows_simulated < self.rows {
            writeln!(f, "  sampled     {}", grouped(self.rows_simulated))?;
        }
        writeln!(f, "  loads       {}", grouped(self.loads))?;
        writeln!(
            f,
            "  partitions  {} as loaded, of up to {} rows",
            grouped(self.partitions),
            grouped(self.rows_per_partition)
        )?;
        writeln!(f, "  layouts     {}", plain(&self.layouts.join("; ")))?;
        let [memory, budget, disk] =
            [self.memory_bytes, self.budget_bytes, self.disk_bytes].map(size);
        write!(f, "  memory      about {memory}, of a budget of {budget}")?;
        if self.disk_bytes > 0 {
            write!(f, "\n  disk        up to {disk}")?;
        }
        self.warnings
            .iter()
            .try_for_each(|warning| write!(f, "\nwarning: {}", plain(warning)))
    }
}
