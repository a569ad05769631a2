//! Turns the signals that ask a process to end into a stop with a checkpoint.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clustersim::{Error, Progress, Result};

static WAS_WARNED_OF_TIME_LIMIT: AtomicBool = AtomicBool::new(false);

/// Whether the first signal was SIGUSR1, by which a scheduler says that time is nearly up.
pub fn was_warned_of_time_limit() -> bool {
    WAS_WARNED_OF_TIME_LIMIT.load(Relaxed)
}

/// By default, a write past `ulimit -f` kills the process before it can remove its draft. With the
/// signal caught, that write fails as it would on a full disk.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())
        .expect("SIGXFSZ may be caught");
}

/// Makes Ctrl-C, SIGTERM and SIGUSR1 stop the run that reports to `progress`. Only a second Ctrl-C
/// gives up on the checkpoint, since a scheduler may well send two signals.
pub fn stop_on_signals(progress: &Progress) -> Result<()> {
    #[cfg(unix)]
    stop_on_scheduler_signals(progress.clone())?;
    stop_on_ctrl_c(progress.clone())
}

#[cfg(unix)]
fn stop_on_scheduler_signals(progress: Progress) -> Result<()> {
    use signal_hook::consts::{SIGTERM, SIGUSR1};
    use signal_hook::iterator::Signals;

    let mut signals = Signals::new([SIGTERM, SIGUSR1]).map_err(cannot_handle_signals)?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            if signal == SIGUSR1 && !progress.is_stopping() {
                WAS_WARNED_OF_TIME_LIMIT.store(true, Relaxed);
            }
            progress.stop();
        }
    });
    Ok(())
}

fn stop_on_ctrl_c(progress: Progress) -> Result<()> {
    let stop_or_cancel = move || {
        if progress.is_stopping() {
            progress.cancel();
        } else {
            progress.stop();
        }
    };
    ctrlc::set_handler(stop_or_cancel).map_err(cannot_handle_signals)
}

fn cannot_handle_signals(cause: impl Display) -> Error {
    Error::Refused(format!("cannot handle signals: {cause}"))
}
