//! Reads what `numpy.save` writes.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use warpkit::f16;

use crate::array::{Array, Item};

/// Work that can be done on an array of any element type.
pub trait AnyArray {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()>;
}

/// A checked `.npy` file, whose element type is not yet a Rust type.
pub struct Input {
    pub element: TypeStr,
    shape: Vec<usize>,
    order: Order,
    /// The whole file, and where in it the items start.
    bytes: Vec<u8>,
    start: usize,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let parsed = fs::read(path).map_err(Into::into).and_then(Self::parse);
        parsed.with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(bytes: Vec<u8>) -> Result<Self> {
        ensure!(!bytes.is_empty(), "the file is empty");
        ensure!(!bytes.starts_with(b"PK"), "this is an .npz archive; save one of its arrays with numpy.save");
        ensure!(bytes.starts_with(b"\x93NUMPY"), "this is not an .npy file");
        let mut data = &bytes[..];
        let header = NpyHeader::from_reader(&mut data).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!("the file is truncated within its header"),
            _ => anyhow!("the header is not valid: {}", error.to_string().lines().next().unwrap_or_default()),
        })?;
        let element = element(header.dtype())?;

        // An empty axis must not hide an overflow among the others.
        let shape: Vec<usize> = header.shape().iter().map(|&axis| axis.try_into()).collect::<Result<_, _>>()?;
        let width = element.size_field() as usize;
        let fits = shape.iter().try_fold(width, |bytes, &axis| bytes.checked_mul(axis.max(1))).is_some();
        ensure!(fits, "the shape {shape:?} is too large");
        let needed = width * shape.iter().product::<usize>();
        ensure!(data.len() >= needed, "the file is truncated: it holds {} of {needed} bytes of data", data.len());
        Ok(Self { element, shape, order: header.order(), start: bytes.len() - data.len(), bytes })
    }

    /// Runs `work` on the array, as its own element type.
    pub fn visit(self, work: &impl AnyArray) -> Result<()> {
        match (self.element.type_char(), self.element.size_field()) {
            (TypeChar::Uint, 1) => work.run::<u8>(self.into_array()),
            (TypeChar::Uint, 2) => work.run::<u16>(self.into_array()),
            (TypeChar::Uint, 4) => work.run::<u32>(self.into_array()),
            (TypeChar::Uint, _) => work.run::<u64>(self.into_array()),
            (TypeChar::Int, 1) => work.run::<i8>(self.into_array()),
            (TypeChar::Int, 2) => work.run::<i16>(self.into_array()),
            (TypeChar::Int, 4) => work.run::<i32>(self.into_array()),
            (TypeChar::Int, _) => work.run::<i64>(self.into_array()),
            (_, 2) => work.run::<f16>(self.into_array()),
            (_, 4) => work.run::<f32>(self.into_array()),
            (_, _) => work.run::<f64>(self.into_array()),
        }
    }

    /// The items in C order and this machine's byte order. `T` must be the file's element type.
    pub fn into_array<T: Item>(self) -> Array<T> {
        let mut items = vec![T::zeroed(); self.shape.iter().product()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
        bytes.copy_from_slice(&self.bytes[self.start..][..bytes.len()]);
        if self.element.endianness() != Endianness::of_machine() {
            bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
        }
        if self.order == Order::Fortran {
            items = (0..items.len()).map(|at| items[fortran_place(&self.shape, at)]).collect();
        }
        Array { shape: self.shape, items }
    }
}

/// Where Fortran order keeps the item that C order keeps `at`.
fn fortran_place(shape: &[usize], at: usize) -> usize {
    shape.iter().rev().fold((0, at), |(place, rest), &axis| (place * axis + rest % axis, rest / axis)).0
}

fn element(dtype: DType) -> Result<TypeStr> {
    let DType::Plain(element) = dtype else { bail!("structured arrays are not supported; save one field") };
    let name = match element.type_char() {
        TypeChar::Int | TypeChar::Uint | TypeChar::Float if element.size_field() <= 8 => return Ok(element),
        TypeChar::Float => "long double",
        TypeChar::Bool => "bool",
        TypeChar::Complex => "complex",
        TypeChar::Object => "object",
        TypeChar::ByteStr | TypeChar::UnicodeStr => "string",
        TypeChar::DateTime => "datetime",
        TypeChar::TimeDelta => "timedelta",
        _ => "void",
    };
    bail!("{name} arrays (dtype {element}) are not supported; convert to integers, float16, float32 or float64")
}
