//! What the user sees: results on standard output, and notes and progress on standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, StdoutLock, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use clustersim::{Error, Progress, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

const BAR_TEMPLATE: &str = "{bar:30} {percent:>3}%  about {eta} left  {wide_msg}";
const BAR_REFRESH_PERIOD: Duration = Duration::from_millis(100);

/// Prints `data` as JSON if the user asked for `json`, and else `text`.
pub fn print_json_or_text(json: bool, data: &impl Serialize, text: impl Display) -> Result<()> {
    if json {
        print_with(|stdout| Ok(serde_json::to_writer_pretty(stdout, data)?))
    } else {
        print_text(text)
    }
}

/// Prints `text`, and ends its last line.
pub fn print_text(text: impl Display) -> Result<()> {
    print_with(|stdout| write!(stdout, "{text}"))
}

/// Lets `write` print, and ends the line. A reader that stops early, as `head` does, is no failure.
fn print_with(write: impl FnOnce(&mut StdoutLock) -> io::Result<()>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let printed = write(&mut stdout).and_then(|()| writeln!(stdout));
    match printed {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => Err(Error::Write {
            path: "standard output".into(),
            source,
        }),
        _ => Ok(()),
    }
}

/// Users' text, with a space for each line break and for anything else that a terminal would obey.
pub fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Shows a note on standard error. It can hold users' text, which a terminal must not obey.
pub fn show_note(note: &str) {
    let shown = note.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    // A note that cannot be shown is no reason to stop a run.
    _ = writeln!(io::stderr(), "{shown}");
}

/// Runs `job`, while another thread shows its notes and, on a terminal, a bar of its `progress`.
pub fn with_progress_bar<T>(progress: &Progress, job: impl FnOnce() -> T) -> T {
    let (job_alive, job_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || show_progress_until(&job_ended, progress));

        // Dropping this ends the other thread, whether the job returns or panics.
        let _job_alive = job_alive;
        job()
    })
}

/// Keeps a bar up to date until the sender of `job_ended` is dropped, and then clears it.
fn show_progress_until(job_ended: &Receiver<()>, progress: &Progress) {
    let style = ProgressStyle::with_template(BAR_TEMPLATE).expect("the template is valid");
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);

    while job_ended.recv_timeout(BAR_REFRESH_PERIOD) == Err(RecvTimeoutError::Timeout) {
        refresh(&bar, progress);
    }
    // The job's last notes are still to be shown.
    refresh(&bar, progress);
}

/// Shows any new notes above the bar, and redraws it.
fn refresh(bar: &ProgressBar, progress: &Progress) {
    for note in progress.take_notes() {
        bar.suspend(|| show_note(&note));
    }

    bar.set_length(progress.rows_expected());
    bar.set_position(progress.rows_done());

    let stage = on_one_line(&progress.stage());
    if progress.is_stopping() {
        bar.set_message(format!("stopping (Ctrl-C again not to wait): {stage}"));
    } else {
        bar.set_message(stage);
    }
}
