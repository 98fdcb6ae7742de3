//! warpkit's development tasks. Each runs Cargo with a CUDA toolchain, which is installed first if there is none.

mod compatibility;
mod lint;
mod pack;
mod peers;
mod process;
mod python;
mod release;
mod toolchain;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use process::{Result, Run, Unsuccessful};
use toolchain::cargo;

const USAGE: &str = "\
usage: cargo xtask TASK

  demo [ARGS]         run the demo
  run ARGS            run the warpkit command-line tool
  test [ARGS]         run every test, on a GPU if there is one and on the simulator otherwise
  test-targets        run the kernel tests on the simulator as the six SM targets other than sm_90
  test-release        use the packages and a git URL from a fresh project, with CUDA 13, with CUDA 12 and without nvcc
  test-compatibility  run each released commit's examples, smoke tests and tuning file against today's library
  test-python         build the Python package as a wheel and from a git URL, and test it on the simulator
  lint                check the formatting and the lints of Rust, CUDA and Python
  lint-candle         check the lints of crates/candle, which is outside the workspace
  format              format Rust, CUDA and Python
  pack                put the tests, the tool and the benches in target/pack, for a GPU machine without Rust
  pack examples       put the examples there instead
  peers               build CUB, FlashInfer, SGLang and the race's inputs into target/peers
  race [ARGS]         time warpkit beside those peers on this machine's GPU
  cargo ARGS          run any Cargo command

NVCC, WARPKIT_ARCHS and WARPKIT_BUILD_CACHE are chosen for you unless they are set.";

/// The targets that `test` leaves out, and whether each gets all the kernel tests. sm_80 stands for the cards without
/// clusters, as sm_90 does for those with them.
const OTHER_TARGETS: [(u32, bool); 6] = [(80, true), (75, false), (86, false), (89, false), (100, false), (120, false)];

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let task = arguments.next().unwrap_or_else(|| "help".into());
    let Err(error) = run(&task.to_string_lossy(), &arguments.collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    // A program that failed has said why, and its exit code may mean something to a script.
    match error.downcast_ref() {
        Some(&Unsuccessful(code)) => ExitCode::from(code),
        None => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: &str, arguments: &[OsString]) -> Result {
    match (task, arguments) {
        ("demo", _) => {
            cargo()?.args(["run", "-q", "-p", "warpkit-cli", "--example", "demo", "--"]).args(arguments).run()
        }
        ("run", _) => cargo()?.args(["run", "-q", "-p", "warpkit-cli", "--bin", "warpkit", "--"]).args(arguments).run(),
        ("test", _) => cargo()?.args(["test", "--workspace"]).args(arguments).run(),
        ("test-targets", []) => test_targets(),
        ("test-release", []) => release::check(),
        ("test-compatibility", []) => compatibility::check(),
        ("test-python", []) => python::check(),
        ("lint", []) => lint::check(),
        ("lint-candle", []) => lint::check_candle(),
        ("format", []) => lint::format(),
        ("pack", []) => pack::pack(false),
        ("pack", [what]) if what == "examples" => pack::pack(true),
        ("peers", []) => peers::build().map(drop),
        ("race", _) => {
            let peers = peers::build()?;
            cargo()?
                .current_dir(process::root())
                .args(["run", "-q", "--release", "-p", "warpkit-race", "--", "--peers"])
                .arg(peers)
                .args(arguments)
                .run()
        }
        ("cargo", _) => cargo()?.args(arguments).run(),
        ("help" | "--help" | "-h", _) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("`{task}` is no task, or takes no arguments\n\n{USAGE}").into()),
    }
}

fn test_targets() -> Result {
    // Naming the whole workspace gives the features, and so the binary, that `test` builds.
    let kernel_tests = || -> Result<_> {
        let mut command = cargo()?;
        command.env("WARPKIT_ARCHS", "all").args(["test", "-q", "--workspace", "--test", "kernels", "--"]);
        Ok(command)
    };
    // A filter that matches nothing would pass without testing anything.
    let has_brief_set = kernel_tests()?.args(["--list", "smoke"]).read()?.contains(": test");
    for (target, in_full) in OTHER_TARGETS {
        let filter = (has_brief_set && !in_full).then_some("smoke");
        kernel_tests()?.env("WARPKIT_SIM_ARCH", target.to_string()).args(filter).run()?;
    }
    Ok(())
}
