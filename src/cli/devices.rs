//! `clustersim devices` lists what `--device` can name, and what `auto` would take.

use clap::Args;
use clustersim::{Adapter, Result};

use super::terminal::print_json_or_text;

#[derive(Args)]
pub struct Devices {
    /// Print the adapters as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn execute(self) -> Result<()> {
        let adapters = clustersim::adapters();

        let mut lines = Vec::new();
        for (index, adapter) in adapters.iter().enumerate() {
            lines.push(format!("gpu:{index}  {}", describe(adapter)));
        }
        lines.push(format!("cpu    {} threads", rayon::current_num_threads()));
        lines.push(match adapters.iter().position(Adapter::suits_auto) {
            Some(index) => format!("auto takes cpu, and gpu:{index} where that is quicker"),
            None => "auto takes cpu".into(),
        });
        lines.extend(clustersim::missing_driver().map(String::from));

        print_json_or_text(self.json, &adapters, lines.join("\n"))
    }
}

/// Names an adapter, its backend and its driver, and says if it is no real choice.
fn describe(adapter: &Adapter) -> String {
    let caveat = if !adapter.usable {
        "; unusable, as it lacks 64-bit integers or another need of the shaders"
    } else if adapter.software {
        "; software"
    } else {
        ""
    };
    format!(
        "{} ({}, {}{caveat})",
        adapter.name, adapter.backend, adapter.driver
    )
}
