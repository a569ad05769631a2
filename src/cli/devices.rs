use clap::Args;
use clustersim::{Adapter, Result};

use super::print;

#[derive(Args)]
pub struct Devices {
    /// Print the adapters as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn execute(self) -> Result<()> {
        let adapters = clustersim::adapters();
        let line = |(index, adapter): (usize, &Adapter)| {
            let note = match adapter {
                Adapter { usable: false, .. } => "; unusable, as it has no 64-bit integers",
                Adapter { software: true, .. } => "; software",
                _ => "",
            };
            format!(
                "gpu:{index}  {} ({}, {}{note})\n",
                adapter.name, adapter.backend, adapter.driver
            )
        };
        let gpus: String = adapters.iter().enumerate().map(line).collect();
        let auto = adapters
            .iter()
            .position(Adapter::suits_auto)
            .map_or("cpu".into(), |index| format!("gpu:{index}"));
        let threads = rayon::current_num_threads();
        print(
            self.json,
            &adapters,
            format!("{gpus}cpu    {threads} threads\nauto takes {auto}"),
        )
    }
}
