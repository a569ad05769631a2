//! The choice of a device is obeyed, and changes no result.

use tempfile::tempdir;

use crate::support::{layouts, small_run};

#[test]
fn devices_threads_and_other_layouts_change_no_result() {
    let folder = tempdir().unwrap();
    let run = |options: &str| small_run(&folder, options);

    let expected = layouts(&mut run("--device cpu"));
    assert_eq!(layouts(&mut run("--device gpu")), expected);
    assert_eq!(layouts(&mut run("--device cpu --threads 5")), expected);

    let date_first = &expected[2];
    let alone = &layouts(run("--only").arg("date first"))[0];
    for field in ["digest", "credits", "queries"] {
        assert_eq!(alone[field], date_first[field], "{field}");
    }

    // The digest does change when the rows do.
    let reseeded = layouts(&mut run("--set seed=1"));
    assert_ne!(reseeded[2]["digest"], date_first["digest"]);
}

#[cfg(target_os = "linux")]
#[test]
fn gpu_never_falls_back_but_auto_does() {
    use crate::support::{REFUSED, fails, succeeds};

    let folder = tempdir().unwrap();
    let missing_driver = folder.path().join("none.json");
    let without_driver = |device: &str| {
        let mut run = small_run(&folder, &format!("--device {device}"));
        run.env("VK_DRIVER_FILES", &missing_driver);
        run.env("VK_ICD_FILENAMES", &missing_driver);
        run
    };

    fails(&mut without_driver("gpu"), REFUSED, "no GPU adapter");
    assert!(succeeds(&mut without_driver("auto")).contains("the CPU engine"));
}
