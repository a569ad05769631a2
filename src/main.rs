//! The `clustersim` command.

mod cli;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    quieten_mesa();
    cli::survive_file_size_limit();

    match cli::Command::parse().execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // The exit code must tell of the error even if standard error cannot.
            _ = writeln!(std::io::stderr(), "error: {error}");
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
