//! The `clustersim` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    quieten_mesa();
    match cli::Command::parse().execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(error.exit_code())
        }
    }
}

/// With no desktop, Mesa's adapter-sorting layer prints an "error" about Wayland on every start.
fn quieten_mesa() {
    if ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"]
        .iter()
        .all(|name| std::env::var_os(name).is_none())
    {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
