//! Cards with different limits get different policies. A process has one simulated card, so each target gets a process.

use std::env;
use std::process::Command;

use warpkit::{Diagnostics, Op};

use crate::support::watched::Watched;

const CHILD_TARGET: &str = "WARPKIT_TEST_PRINT_POLICIES_OF";

fn print_policies(target: u32) {
    // The embedded images may be for an older target, whose features would then decide.
    let diagnostics = Diagnostics::default().force_target(target).ignore_images().skip_launches();
    let watched = Watched::new("policy", diagnostics);
    let mut items = watched.gpu.uninit::<f32>(1 << 24).unwrap();
    watched.gpu.scan_in_place(&mut items, Op::Sum).unwrap();
    println!("{}", watched.take());
}

/// How far ahead a large scan prefetches.
fn prefetch_mib(target: u32) -> u32 {
    let output = Command::new(env::current_exe().unwrap())
        .args(["policies_follow_the_limits_of_the_target", "--nocapture"])
        .envs([CHILD_TARGET, "WARPKIT_SIM_ARCH"].map(|name| (name, target.to_string())))
        .env_remove("WARPKIT_TUNING")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let value =
        report.lines().filter(|line| line.contains("winner:")).find_map(|line| line.split("prefetch_mib: ").nth(1));
    value.and_then(|text| text.split([' ', ',']).next()?.parse().ok()).unwrap_or_else(|| panic!("{output:?}"))
}

kernel_tests! {
    fn policies_follow_the_limits_of_the_target() {
        if let Ok(target) = env::var(CHILD_TARGET) {
            return print_policies(target.parse().unwrap());
        }
        // Their L2 caches are 40, 96 and 126 MiB.
        let policies @ [sm_80, sm_120, sm_100] = [80, 120, 100].map(prefetch_mib);
        assert!(sm_80 < sm_120 && sm_120 < sm_100, "{policies:?}");
    }
}
