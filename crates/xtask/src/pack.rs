//! Gathers what a GPU machine without Rust needs to run the tests, the tool and the benches, or else the examples.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::process::{Result, Run, root};
use crate::toolchain::cargo;

/// A pack for one SM target stays well under this.
const MAX_BYTES: u64 = 100_000_000;

/// Each program holds its own copy of the kernels, so the examples get a pack to themselves.
pub fn pack(examples: bool) -> Result {
    let mut build = cargo()?;
    build.args(["build", "--release", "--all-targets", "--message-format=json-render-diagnostics"]);
    let messages = build.args(["--workspace", "--exclude", "xtask", "--exclude", "warpkit-sim"]).read()?;

    let folder = root().join("target/pack");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut bytes = 0;
    for message in messages.lines() {
        let message: Value = serde_json::from_str(message)?;
        let place = place(&message).filter(|place| place.starts_with("examples") == examples);
        if let (Some(executable), Some(place)) = (message["executable"].as_str(), place) {
            let packed = folder.join(place);
            fs::create_dir_all(packed.parent().expect("each program is in a subfolder"))?;
            Command::new("strip").arg("-o").arg(&packed).arg(executable).run()?;
            bytes += packed.metadata()?.len();
        }
    }
    fs::copy(root().join("crates/xtask/run-pack.sh"), folder.join("run"))?;

    let summary = format!("{} holds {:.1} MB", folder.display(), bytes as f64 / 1e6);
    if bytes > MAX_BYTES {
        return Err(format!("{summary}, which is over the limit; name fewer targets in WARPKIT_ARCHS").into());
    }
    println!("{summary}; copy it to the GPU machine and start ./run there");
    Ok(())
}

/// Where a program that Cargo built belongs in the pack, if anywhere.
fn place(artifact: &Value) -> Option<PathBuf> {
    let is_test = artifact["profile"]["test"] == true;
    // The other crates' tests start programs by their paths on this machine.
    let is_library = Path::new(artifact["manifest_path"].as_str()?).parent() == Some(root());
    let subfolder = match artifact["target"]["kind"][0].as_str()? {
        "bench" => "benches",
        "bin" if !is_test => "bin",
        "example" if !is_test => "examples",
        // It runs rustc.
        "test" if artifact["target"]["name"] == "compile_errors" => return None,
        "lib" | "test" if is_library => "tests",
        _ => return None,
    };
    Some(Path::new(subfolder).join(artifact["target"]["name"].as_str()?))
}
