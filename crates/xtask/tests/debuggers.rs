//! The pretty printers of `tools/`, in the real debuggers. The arrays are globals, so no process has to be traced.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const NAMES: [&str; 3] = ["flat", "nested", "aliased"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Debian's LLDB looks for its own Python module in the wrong folder.
fn python_packages_beside(program: &str) -> Vec<PathBuf> {
    let path =
        env::split_paths(&env::var_os("PATH").unwrap()).find_map(|folder| folder.join(program).canonicalize().ok());
    let libraries = path.and_then(|path| fs::read_dir(path.parent()?.with_file_name("lib")).ok());
    let packages = libraries.into_iter().flatten().flatten().map(|entry| entry.path().join("dist-packages"));
    packages.filter(|folder| folder.join(program).is_dir()).collect()
}

/// What a debugger prints about `arrays.cpp`, without white space.
fn session(debugger: &str, arguments: &[&str], flag: &str, load: &str, show: &str) -> String {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("arrays-{debugger}"));
    let mut compile = Command::new("c++");
    compile.current_dir(root()).args(["-std=c++17", "-gdwarf-4", "-Icuda", "crates/xtask/tests/arrays.cpp", "-o"]);
    assert!(compile.arg(&program).status().unwrap().success());

    let mut command = Command::new(debugger);
    command.current_dir(root()).args(arguments).arg(program).args([flag, load]);
    for name in NAMES {
        command.arg(flag).arg(format!("{show} {name}"));
    }
    command.env("PYTHONPATH", env::join_paths(python_packages_beside(debugger)).unwrap());
    let output = command.output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).split_whitespace().collect()
}

#[test]
#[ignore = "needs gdb, with Python"]
fn gdb_shows_an_array_as_its_items() {
    let shown = session("gdb", &["-batch", "-nx"], "-ex", "source tools/warpkit_gdb.py", "print");
    assert_eq!(shown, "$1={1,2,3}$2={{4,5},{6,7}}$3={0.5,1.5}");
}

#[test]
#[ignore = "needs lldb, with Python"]
fn lldb_shows_an_array_as_its_items() {
    let load = "command script import tools/warpkit_lldb.py";
    let shown = session("lldb", &["--batch", "--no-lldbinit"], "-o", load, "target variable");
    let shown = shown.replace(['(', '{'], "<").replace([')', '}'], ">").replace(',', "");
    for array in ["flat=<[0]=1[1]=2[2]=3>", "nested=<[0]=<[0]=4[1]=5>[1]=<[0]=6[1]=7>>", "aliased=<[0]=0.5[1]=1.5>"] {
        assert!(shown.contains(array), "{array} is not in {shown}");
    }
}
