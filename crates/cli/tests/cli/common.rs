//! A folder to run the tool in.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use bytemuck::Pod;
use tempfile::TempDir;

/// Declares tests that launch kernels, and so are ignored in a build without nvcc.
macro_rules! kernel_tests {
    ($($test:item)*) => {$(
        #[test]
        #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
        $test
    )*};
}

/// An `.npy` file, written by hand so that it can be anything.
pub fn npy<T: Pod>(dtype: &str, fortran_order: &str, shape: &str, items: &[T]) -> Vec<u8> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), bytemuck::cast_slice(items)].concat()
}

pub fn assert_failed(output: Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(cause), "expected {cause:?}, got {message:?}");
    assert!(output.stdout.is_empty());
}

pub struct Folder(TempDir);

impl Folder {
    /// With `bytes` as `in.npy`.
    pub fn with(bytes: &[u8]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("in.npy"), bytes).unwrap();
        folder
    }

    pub fn with_floats(shape: &str, items: &[f32]) -> Self {
        Self::with(&npy("'<f4'", "False", shape, items))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpkit"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    /// Runs a command with `in.npy` piped to it. The file must fit a pipe's buffer.
    pub fn pipe_to(&self, arguments: &str) -> Output {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&fs::read(self.path("in.npy")).unwrap()).unwrap();
        drop(writer);
        self.command(arguments).stdin(reader).output().unwrap()
    }

    /// What a command that succeeds prints.
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn assert_fails(&self, arguments: &str, cause: &str) {
        assert_failed(self.command(arguments).output().unwrap(), cause);
    }

    /// The shape and the items of an output.
    pub fn load<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}
