//! Fits a run to a machine before it starts: where its rows will lie, and whether there is room.
//!
//! Stored rows lie in three *tiers*. They are *resident* when ready for use, on the card or else in
//! RAM. Those that do not fit there are *packed* into RAM, and the rest are *spilled* to disk.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use serde::Serialize;

use crate::base::memory::{HOST_SHARE, free_memory};
use crate::base::text::{self, grouped, memory_size as size, plain};
use crate::engine::{Chosen, Tiers};
use crate::simulate::{Needs, estimate_needs};
use crate::{Error, Options, Plan, Result};

/// The share of the memory for rows that is left once packing has its buffers.
const USABLE_SHARE: f64 = 0.94;
/// Resident memory must hold one part in this many of the largest job.
const MOST_PARTS_OF_JOB: u64 = 16;
/// Resident memory is never less than this.
const LEAST_RESIDENT_BYTES: u64 = 4 << 20;
/// The share of resident memory that rows are expected to fill, at most.
const RESIDENT_FILL: f64 = 0.85;
/// A refusal asks for this many times the least resident memory, since not all of it is usable.
const ASKING_MARGIN: f64 = 1.1;
/// A refusal suggests a sample of one row in 1, 2 or 5 followed by at most this many zeros.
const MOST_SAMPLE_ZEROS: u32 = 12;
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
    /// What [`Plan::warnings`] gives.
    pub warnings: Vec<String>,
}

/// The memory and disk that a run may use.
pub struct Machine {
    /// The budget for RAM.
    memory_bytes: u64,
    /// The part of that which a graphics driver will take.
    driver_bytes: u64,
    /// The budget for the card, if it has memory apart from RAM.
    card_bytes: Option<u64>,
    /// The limit on a card that only assists the CPU. Its own free memory is another.
    assisting_bytes: u64,
    spill_folder: PathBuf,
    /// The space that is free in that folder.
    free_disk_bytes: std::io::Result<u64>,
}

/// How a run would use a machine.
struct Fit {
    tiers: Tiers,
    /// An estimate of its peak in RAM.
    memory_bytes: u64,
    /// The most that it spills.
    disk_bytes: u64,
    /// What it lacks, if anything, in words that follow "this run needs at least".
    shortage: Option<String>,
}

fn share_of(bytes: u64, share: f64) -> u64 {
    (bytes as f64 * share) as u64
}

/// Gives the folder to spill to when the user names none.
fn default_spill_folder() -> PathBuf {
    // /tmp is often RAM itself.
    if cfg!(unix) && std::env::var_os("TMPDIR").is_none() {
        "/var/tmp".into()
    } else {
        std::env::temp_dir()
    }
}

impl Machine {
    /// Looks at what is free now, on the host and on `device`, and caps that as the options say.
    pub fn new(options: &Options, device: &Chosen) -> Self {
        let budget = options.memory.unwrap_or(u64::MAX);
        let ram_budget = budget.min(options.ram.unwrap_or(u64::MAX));
        let is_gpu = matches!(device, Chosen::Gpu(_));
        let card_budget = device.card_budget().filter(|_| is_gpu);
        let spill_folder = options
            .spill_dir
            .clone()
            .unwrap_or_else(default_spill_folder);

        Self {
            memory_bytes: share_of(free_memory(), HOST_SHARE).min(ram_budget),
            driver_bytes: if is_gpu { DRIVER_BYTES } else { 0 },
            card_bytes: card_budget.map(|bytes| bytes.min(budget)),
            assisting_bytes: budget,
            free_disk_bytes: fs4::available_space(&spill_folder),
            spill_folder,
        }
    }

    /// Divides the machine's memory among the tiers for a run, or refuses one that would not fit.
    pub fn tiers(&self, plan: &Plan) -> Result<Tiers> {
        let needs = needs_of(plan);
        let fit = self.fit(needs);
        match fit.shortage {
            Some(shortage) => Err(Error::Refused(self.refusal(plan, needs, &shortage))),
            None => Ok(fit.tiers),
        }
    }

    /// Works out where the rows of a run with these needs would lie.
    fn fit(&self, needs: Needs) -> Fit {
        let fixed_bytes = needs.fixed_bytes + self.driver_bytes;
        let ram_for_rows = share_of(self.memory_bytes.saturating_sub(fixed_bytes), USABLE_SHARE);
        let least_resident = LEAST_RESIDENT_BYTES.max(needs.largest_job_bytes / MOST_PARTS_OF_JOB);

        // Packing costs time, so it gets RAM only if the rows would not fit there as they are.
        let resident_in_ram = match self.card_bytes {
            Some(_) => 0,
            None if needs.row_bytes <= ram_for_rows => ram_for_rows,
            None => least_resident.max(ram_for_rows / 2).min(ram_for_rows),
        };
        let resident_bytes = self.card_bytes.unwrap_or(resident_in_ram);
        let packed_bytes = ram_for_rows - resident_in_ram;

        // If any rows must be packed, all may be at once.
        let to_pack = if needs.row_bytes > resident_bytes {
            needs.packed_bytes
        } else {
            0
        };
        let peak_resident_in_ram = needs
            .row_bytes
            .min(share_of(resident_in_ram, RESIDENT_FILL));
        let peak_packed_in_ram = to_pack.min(packed_bytes);
        let disk_bytes = to_pack - peak_packed_in_ram;

        let resident_needed = least_resident.min(needs.row_bytes);
        let shortage = if ram_for_rows == 0 || resident_bytes < resident_needed {
            let needed = fixed_bytes + share_of(resident_needed, ASKING_MARGIN);
            let allowed = match self.card_bytes {
                Some(card_bytes) if ram_for_rows > 0 => card_bytes,
                _ => self.memory_bytes,
            };
            Some(format!(
                "{} of memory, and may take {}",
                size(needed),
                size(allowed)
            ))
        } else {
            self.disk_shortage(disk_bytes)
        };

        let memory_bytes = fixed_bytes + peak_resident_in_ram + peak_packed_in_ram;
        let has_ram_for_driver = memory_bytes + DRIVER_BYTES <= self.memory_bytes;
        Fit {
            tiers: Tiers {
                resident_bytes: resident_bytes.max(LEAST_RESIDENT_BYTES),
                packed_bytes,
                folder: self.spill_folder.clone(),
                assisting_bytes: if has_ram_for_driver {
                    self.assisting_bytes
                } else {
                    0
                },
            },
            memory_bytes,
            disk_bytes,
            shortage,
        }
    }

    /// Says what is lacking, if the spill folder cannot take this many bytes.
    fn disk_shortage(&self, needed: u64) -> Option<String> {
        if needed == 0 {
            return None;
        }

        let free = match &self.free_disk_bytes {
            Ok(free) if *free >= needed => return None,
            Ok(free) => size(*free),
            Err(cause) => format!("none: {cause}"),
        };
        Some(format!(
            "{} of disk besides its {} of memory, and the --spill-dir {} has {free}",
            size(needed),
            size(self.memory_bytes),
            self.spill_folder.display(),
        ))
    }

    /// Words the refusal of a run that has this shortage, with the densest sample that would fit.
    fn refusal(&self, plan: &Plan, needs: Needs, shortage: &str) -> String {
        let round_numbers = (0..=MOST_SAMPLE_ZEROS)
            .flat_map(|zeros| [1, 2, 5].map(|digit| digit * 10u64.pow(zeros)));
        let sparsest = plan.whole().sparsest_sample();
        let mut samples = round_numbers.take_while(|&one_in| one_in <= sparsest);

        // The plan may be a sample already, and `--sample` counts from the whole.
        let fits = |&one_in: &u64| {
            let thinned = needs.thinned(one_in as f64 / plan.sample.weight());
            self.fit(thinned).shortage.is_none()
        };
        let remedy = match samples.find(fits) {
            Some(one_in) => format!("It would fit with --sample {one_in}"),
            None => "No --sample would fit; use a larger --memory or partition_size".to_owned(),
        };
        format!("this run needs at least {shortage}. {remedy}")
    }
}

/// Gives the needs of a simulation, with those of the columns that it replays from files.
fn needs_of(plan: &Plan) -> Needs {
    let mut needs = estimate_needs(plan);
    needs.fixed_bytes += plan.replayed_bytes();
    needs
}

impl Plan {
    /// Sizes the run under these options' `memory` and `spill_dir`, at once and with no GPU.
    pub fn forecast(&self, options: &Options) -> Forecast {
        let machine = Machine::new(options, &Chosen::Cpu);
        let needs = needs_of(self);
        let fit = machine.fit(needs);
        let refusal = fit
            .shortage
            .map(|shortage| machine.refusal(self, needs, &shortage));

        let whole = self.whole();
        let layout_names = self.layouts.iter().map(|layout| layout.name.clone());
        Forecast {
            scenario: self.name().to_owned(),
            rows: whole.rows_loaded(),
            rows_simulated: self.rows_loaded(),
            bytes: whole.storage.bytes(whole.rows_loaded()).round() as u64,
            loads: whole.loads.count_after_existing(),
            partitions: whole.partitions_loaded,
            rows_per_partition: whole.storage.capacity,
            layouts: layout_names.collect(),
            memory_bytes: fit.memory_bytes,
            budget_bytes: machine.memory_bytes,
            disk_bytes: fit.disk_bytes,
            refusal,
            warnings: self.warnings(),
        }
    }
}

impl Display for Forecast {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{} is valid", plain(&self.scenario))?;

        let rows = grouped(self.rows);
        writeln!(out, "  rows        {rows} ({})", text::size(self.bytes))?;
        if self.rows_simulated < self.rows {
            writeln!(out, "  sampled     {}", grouped(self.rows_simulated))?;
        }
        writeln!(out, "  loads       {}", grouped(self.loads))?;

        let partitions = grouped(self.partitions);
        let capacity = grouped(self.rows_per_partition);
        writeln!(
            out,
            "  partitions  {partitions} as loaded, of up to {capacity} rows"
        )?;
        writeln!(out, "  layouts     {}", plain(&self.layouts.join("; ")))?;

        let memory = size(self.memory_bytes);
        let budget = size(self.budget_bytes);
        write!(out, "  memory      about {memory}, of a budget of {budget}")?;
        if self.disk_bytes > 0 {
            write!(out, "\n  disk        up to {}", size(self.disk_bytes))?;
        }

        for warning in &self.warnings {
            write!(out, "\nwarning: {}", plain(warning))?;
        }
        Ok(())
    }
}
