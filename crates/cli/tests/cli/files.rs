//! What the tool reads, and how it writes.

use std::fs;
use std::process::Stdio;

use warpkit::{bf16, f16};

use crate::common::{Folder, assert_failed, npy};

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let nested = |open: &str, inner: &str, close: &str, depth| open.repeat(depth) + inner + &close.repeat(depth);
    let of_type = |dtype: &str| npy(dtype, "False", "(1,)", &[0u8; 16]);
    let of_shape = |shape: &str| npy("'<f4'", "False", shape, &[0f32]);
    for (bytes, cause) in [
        (of_type("'|b1'"), "bool"),
        (of_type("'<c8'"), "complex"),
        (of_type("'|O'"), "object"),
        (of_type("'<U2'"), "string"),
        (of_type("'<f16'"), "long double"),
        (of_type("[('a', '<f4')]"), "structured"),
        (of_type("'<V1'"), "float8"),
        (of_type("'<f1'"), "float8"),
        (of_type("'|V4'"), "void"),
        (of_type("'<M8[ns]'"), "datetime"),
        (of_type(&nested("[('a', ", "'<f4'", ")]", 12)), "structured"),
        (of_type(&nested("(", "'<f4'", ",)", 10_000)), "more brackets"),
        (of_type("]"), "header is not valid"),
        (of_shape("()"), "rank 0"),
        (of_shape("(2,)"), "truncated: it holds 4 of 8 bytes"),
        (of_shape("(0, 4294967296, 4294967296)"), "too large"),
        (of_shape(&nested("(", &"1, ".repeat(65), ")", 1)), "65 axes"),
        (b"\x93NUMPY\x04\x00".to_vec(), "version 4.0"),
        (of_shape("(1,)")[..20].to_vec(), "truncated within its header"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"1,2,3".to_vec(), "not an .npy file"),
        (Vec::new(), "empty"),
    ] {
        let folder = Folder::with(&bytes);
        folder.assert_fails("top-k in.npy -k 1", cause);
        assert_failed(folder.pipe_to("top-k - -k 1"), cause);
    }
    Folder::with(b"").assert_fails("top-k missing.npy -k 1", "cannot read missing.npy");
}

kernel_tests! {
    fn every_element_type_is_read_in_either_byte_order() {
        let mut cases = vec![
            ("f2".to_owned(), f16::from_f32(-1.5).to_le_bytes().to_vec(), "-1.5".to_owned()),
            ("V2".to_owned(), bf16::from_f32(-1.5).to_le_bytes().to_vec(), "-1.5".to_owned()),
            ("f4".to_owned(), (-1.5f32).to_le_bytes().to_vec(), "-1.5".to_owned()),
            ("f8".to_owned(), (-1.5f64).to_le_bytes().to_vec(), "-1.5".to_owned()),
        ];
        for width in [1, 2, 4, 8] {
            let bytes = (-2i64).to_le_bytes()[..width].to_vec();
            cases.push((format!("i{width}"), bytes.clone(), "-2".to_owned()));
            cases.push((format!("u{width}"), bytes, ((1u128 << (8 * width)) - 2).to_string()));
        }
        for (dtype, mut bytes, text) in cases {
            for order in ['<', '>'] {
                let folder = Folder::with(&npy(&format!("'{order}{dtype}'"), "False", "(1,)", &bytes));
                assert_eq!(folder.run("top-k in.npy -k 1"), format!("0:{text}\n"), "{order}{dtype}");
                bytes.reverse();
            }
        }
    }

    fn bfloat16_is_sampled_and_saved_as_ml_dtypes_saves_it() {
        // The second is what NumPy writes after it has loaded the first.
        for dtype in ["'<V2'", "'|V2'"] {
            let folder = Folder::with(&npy(dtype, "False", "(3,)", &[1.0, 1e30, -2.0].map(bf16::from_f32)));
            assert_eq!(folder.run("sample in.npy"), "1\n");
            folder.run("top-k in.npy -k 2 --smallest --values v.npy");
            let saved = fs::read(folder.path("v.npy")).unwrap();
            assert!(saved.ends_with(&[0x00, 0xc0, 0x80, 0x3f]) && String::from_utf8_lossy(&saved).contains("'<V2'"));
            assert_eq!(folder.run("reduce v.npy --op sum"), "-1.0\n");
        }
    }

    fn headers_of_python_2_and_of_every_version_are_read() {
        let first = npy("'<i4'", "False", "(2L, 3L)", &[1, 2, 3, 4, 5, 6]);
        let later = |version| [&first[..6], &[version, 0], &first[8..10], &[0, 0], &first[10..]].concat();
        for bytes in [later(2), later(3), first.clone()] {
            assert_eq!(Folder::with(&bytes).run("reduce in.npy --op sum"), "6\n15\n");
        }
    }

    fn a_dash_is_standard_input() {
        let folder = Folder::with_floats("(2,)", &[2.0, 1.0]);
        for (command, printed) in [
            ("top-k - -k 1", "0:2.0\n"),
            ("sample - --temperature 0", "0\n"),
            ("sort -", "1.0 2.0\n"),
            ("reduce - --op sum", "3.0\n"),
            ("scan -", "2.0 3.0\n"),
        ] {
            assert_eq!(String::from_utf8(folder.pipe_to(command).stdout).unwrap(), printed);
        }
        assert_failed(Folder::with(b"").pipe_to("sort -"), "cannot read standard input");
    }

    fn fortran_order_is_read_as_numpy_means_it() {
        // Item [i, j, k] of this array is i + 2 j + 6 k.
        let folder = Folder::with(&npy("'<i4'", "True", "(2, 3, 2)", &Vec::from_iter(0..12)));
        folder.run("top-k in.npy -k 2 --smallest --values v.npy");
        assert_eq!(folder.load::<i32>("v.npy"), (vec![2, 3, 2], vec![0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]));
    }

    fn a_failure_leaves_every_file_as_it_was() {
        let folder = Folder::with_floats("(2,)", &[1.0, 2.0]);
        fs::write(folder.path("old.npy"), "old").unwrap();
        folder.assert_fails("top-k in.npy -k 3 --values old.npy", "k is 3");
        folder.assert_fails("top-k in.npy -k 1 --values old.npy --indices missing/i.npy", "cannot write missing/i.npy");
        folder.assert_fails("top-k in.npy -k 1 --values old.npy --indices .", "cannot write .");
        folder.assert_fails("top-k in.npy -k 1 --values old.npy --indices ./old.npy", "the same file");
        assert_eq!(fs::read_to_string(folder.path("old.npy")).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);

        folder.run("top-k in.npy -k 1 --values in.npy");
        assert_eq!(folder.load::<f32>("in.npy"), (vec![1], vec![2.0]));
    }

    fn a_closed_pipe_is_no_error_and_the_simulator_says_so_once() {
        let folder = Folder::with_floats("(1,)", &[1.0]);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command("top-k in.npy -k 1");
        let output = command.env("WARPKIT_SIM_ARCH", "120").stdout(writer).stderr(Stdio::piped()).output().unwrap();
        let notice = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && notice.lines().count() == 1 && notice.contains("simulator"), "{notice}");
    }
}
