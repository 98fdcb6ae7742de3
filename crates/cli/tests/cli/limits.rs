//! Files that ask for more memory than the host has are refused, and do not abort the tool.

use std::fs::File;
use std::process::Command;

use crate::common::{Folder, assert_failed, npy};

/// Runs the tool with 1 GiB of address space. That is too little for a GPU's driver, so the refusal must come first.
#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, cause: &str) {
    let script = format!(r#"ulimit -v 1048576 && exec "$0" {arguments}"#);
    let mut shell = Command::new("sh");
    shell.current_dir(folder.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_warpkit")]);
    assert_failed(shell.output().unwrap(), cause);
}

/// Makes `in.npy` this long with a hole, which takes no room on the disk.
fn lengthen(folder: &Folder, bytes: u64) {
    File::options().write(true).open(folder.path("in.npy")).unwrap().set_len(bytes).unwrap();
}

#[test]
fn a_header_cannot_claim_four_gigabytes() {
    let folder = Folder::with(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{'descr': '<f4', ");
    assert_refused(&folder, "sort in.npy", "truncated");
    lengthen(&folder, 1 << 33);
    assert_refused(&folder, "sort in.npy", "the header has 4294967295 bytes");
}

#[test]
fn empty_rows_are_limited() {
    for shape in ["(100000000, 0)", "(10000, 10000, 0)"] {
        for command in ["sample in.npy", "reduce in.npy --op sum", "top-k in.npy -k 0", "sort in.npy", "scan in.npy"] {
            assert_refused(
                &Folder::with_floats(shape, &[]),
                command,
                "100000000 empty rows, and the limit is 16777216",
            );
        }
    }
}

#[test]
fn an_array_larger_than_the_host_is_refused() {
    let folder = Folder::with_floats("(1073741824,)", &[]);
    assert_refused(&folder, "sort in.npy", "truncated: it holds 0 of 4294967296 bytes");
    assert_refused(&folder, "sort - < in.npy", "no host memory for 4294967296 bytes");
    lengthen(&folder, 1 << 33);
    assert_refused(&folder, "sort in.npy", "no host memory for 4294967296 bytes");
}

#[test]
fn a_vast_file_of_the_wrong_kind_is_refused_unread() {
    for (dtype, command, cause) in [("'|b1'", "sort in.npy", "bool"), ("'|u1'", "sample in.npy", "must be floats")] {
        let folder = Folder::with(&npy::<u8>(dtype, "False", "(4294967296,)", &[]));
        lengthen(&folder, 1 << 33);
        assert_refused(&folder, command, cause);
    }
    assert_refused(&Folder::with(b""), "sort /dev/zero", "not an .npy file");
}
