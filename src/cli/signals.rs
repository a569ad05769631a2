//! Turns the signals that ask a process to end into a stop with a checkpoint.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clustersim::{Error, Progress, Result};

/// Whether the first signal was SIGUSR1, by which a scheduler says that time is nearly up.
static WAS_WARNED: AtomicBool = AtomicBool::new(false);

pub fn was_warned() -> bool {
    WAS_WARNED.load(Relaxed)
}

/// By default, a write past `ulimit -f` kills the process before it can remove its draft. With the
/// signal caught, that write fails as it would on a full disk.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())
        .expect("SIGXFSZ may be caught");
}

/// Only a second Ctrl-C gives up on the checkpoint. A scheduler may well send two signals.
pub fn stop_on_signals(progress: &Progress) -> Result<()> {
    let refuse =
        |cause: &dyn std::fmt::Display| Error::Refused(format!("cannot handle signals: {cause}"));
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGTERM, SIGUSR1};
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGUSR1])
            .map_err(|cause| refuse(&cause))?;
        let progress = progress.clone();
        std::thread::spawn(move || {
            for signal in &mut signals {
                WAS_WARNED.fetch_or(signal == SIGUSR1 && !progress.is_stopping(), Relaxed);
                progress.stop();
            }
        });
    }
    let progress = progress.clone();
    ctrlc::set_handler(move || {
        if progress.is_stopping() {
            progress.cancel()
        } else {
            progress.stop()
        }
    })
    .map_err(|cause| refuse(&cause))
}
