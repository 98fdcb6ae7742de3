//! Tests that need a process to themselves.

use std::process::Command;
use std::{env, thread};

const IS_CHILD: &str = "WARPKIT_TEST_IS_ALONE";

/// Runs the calling test again in a new process, where no other test has loaded kernels or can hold up the driver, and
/// there calls `test`.
pub fn alone(test: impl FnOnce()) {
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]).env(IS_CHILD, "1");
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}
