//! The device that a run used, and its profile, as the terminal shows them.

use std::fmt::{self, Display, Formatter};

use super::grid::Grid;
use crate::base::text::{figure, percent, speed};
use crate::{EngineReport, Profile};

impl Display for EngineReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let engine = self.engine.to_uppercase();
        let emulated = if self.software_adapter {
            ", a software adapter"
        } else {
            ""
        };
        write!(f, "the {engine} engine ({}{emulated})", self.name)?;

        if self.share_left_to_cpu > 0.0 {
            let share = percent(self.share_left_to_cpu);
            write!(f, ", with {share} of the sorting left to the CPU")?;
        }
        Ok(())
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut kernels = Grid::new(&["Kernel"], &["Milliseconds"]);
        for (kernel, seconds) in &self.kernel_seconds {
            kernels.add_row([kernel.to_string(), figure(1e3 * seconds)]);
        }
        writeln!(f, "{kernels}")?;

        write!(
            f,
            "Sorting moved rows at {} of a plain copy's {}.",
            percent(self.share_of_copy_rate),
            speed(self.copy_rate)
        )
    }
}
