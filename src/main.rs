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

/// Turns off Mesa's adapter-sorting layer if there is no desktop, where it prints an "error" about
/// Wayland on every start. It stays on for a user who chooses an adapter through it.
fn quieten_mesa() {
    let has_desktop = std::env::var_os("XDG_RUNTIME_DIR").is_some();
    let is_layer_wanted = std::env::var_os("MESA_VK_DEVICE_SELECT").is_some();
    if !has_desktop && !is_layer_wanted {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
