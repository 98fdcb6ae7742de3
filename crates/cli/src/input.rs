//! Reads what `numpy.save` writes, from a file or from standard input.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpkit::{bf16, f16};

use crate::array::{Array, Item, zeroed};
use crate::header::{ElementType, Header};

/// Work that can be done on an array of any element type.
pub trait AnyArray {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()>;
}

/// An `.npy` file whose header is checked, and whose items are still to be read.
pub struct Input {
    /// For messages.
    pub name: String,
    pub header: Header,
    data: Box<dyn Read>,
}

impl Input {
    /// The path `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path.as_os_str() == "-";
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let opened = if is_stdin { open_stdin() } else { open_file(path) };
        let (header, data) = opened.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, header, data })
    }

    /// Runs `work` on the array, as its own element type.
    pub fn visit(self, work: &impl AnyArray) -> Result<()> {
        match self.header.element {
            ElementType::U8 => work.run::<u8>(self.into_array()?),
            ElementType::U16 => work.run::<u16>(self.into_array()?),
            ElementType::U32 => work.run::<u32>(self.into_array()?),
            ElementType::U64 => work.run::<u64>(self.into_array()?),
            ElementType::I8 => work.run::<i8>(self.into_array()?),
            ElementType::I16 => work.run::<i16>(self.into_array()?),
            ElementType::I32 => work.run::<i32>(self.into_array()?),
            ElementType::I64 => work.run::<i64>(self.into_array()?),
            ElementType::Bf16 => work.run::<bf16>(self.into_array()?),
            ElementType::F16 => work.run::<f16>(self.into_array()?),
            ElementType::F32 => work.run::<f32>(self.into_array()?),
            ElementType::F64 => work.run::<f64>(self.into_array()?),
        }
    }

    /// The items in C order and this machine's byte order. `T` must be the file's element type.
    pub fn into_array<T: Item>(mut self) -> Result<Array<T>> {
        let items = self.read_items().with_context(|| format!("cannot read {}", self.name))?;
        Ok(Array { shape: self.header.shape, items })
    }

    fn read_items<T: Item>(&mut self) -> Result<Vec<T>> {
        let Header { ref shape, data_bytes, is_swapped, is_fortran_order, .. } = self.header;
        let mut items = zeroed::<T>(shape.iter().product())?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
        let held = io::copy(&mut (&mut self.data).take(data_bytes), &mut &mut *bytes)?;
        check_complete(held, data_bytes)?;
        if is_swapped {
            bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
        }
        if !is_fortran_order {
            return Ok(items);
        }
        let mut in_c_order = zeroed(items.len())?;
        in_c_order.iter_mut().enumerate().for_each(|(at, item)| *item = items[fortran_place(shape, at)]);
        Ok(in_c_order)
    }
}

fn open_stdin() -> Result<(Header, Box<dyn Read>)> {
    let mut stdin = io::stdin().lock();
    Ok((Header::read(&mut stdin)?, Box::new(stdin)))
}

fn open_file(path: &Path) -> Result<(Header, Box<dyn Read>)> {
    let mut file = File::open(path)?;
    let (header, metadata) = (Header::read(&mut file)?, file.metadata()?);
    // Unlike a pipe, a file shows that it is cut short before any memory is taken for it.
    if metadata.is_file() {
        check_complete(metadata.len().saturating_sub(file.stream_position()?), header.data_bytes)?;
    }
    Ok((header, Box::new(file)))
}

fn check_complete(held: u64, needed: u64) -> Result<()> {
    ensure!(held >= needed, "the file is truncated: it holds {held} of {needed} bytes of data");
    Ok(())
}

/// Where Fortran order keeps the item that C order keeps `at`.
fn fortran_place(shape: &[usize], at: usize) -> usize {
    shape.iter().rev().fold((0, at), |(place, rest), &axis| (place * axis + rest % axis, rest / axis)).0
}
