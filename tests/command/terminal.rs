//! What the command prints for a person, and how a shell completes it.

use std::process::Command;

use tempfile::tempdir;

use crate::support::{BINARY, command, small_run, succeeds};

#[test]
fn the_comparison_names_the_engine_and_the_cheaper_key() {
    let folder = tempdir().unwrap();
    let printed = succeeds(&mut small_run(&folder, "--device cpu"));

    for part in [
        "the CPU engine",
        "Cheapest key to keep: date first",
        "one mode, one week",
        "█",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn check_and_devices_say_what_a_run_will_take() {
    let folder = tempdir().unwrap();
    let forecast = succeeds(&mut command(&folder, "check", "key-order", ""));
    for part in ["600,037,902", "1,344", "GiB"] {
        assert!(forecast.contains(part), "{forecast}");
    }

    let devices = succeeds(Command::new(BINARY).arg("devices"));
    assert!(devices.contains("gpu:0"));
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_their_options() {
    let script = succeeds(Command::new(BINARY).args(["completions", "bash"]));

    // Calls the script as bash does when Tab is pressed after `words`, and prints its offers.
    let complete = |words: &str| {
        let session = format!(
            "{script}\n\
             COMP_WORDS=(clustersim {words})\n\
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _clustersim clustersim ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}\n\
             echo ${{COMPREPLY[*]}}"
        );
        succeeds(Command::new("bash").args(["-c", &session]))
    };

    assert_eq!(complete("sw"), "sweep\n");
    assert_eq!(complete("run --res"), "--resume\n");
}
