//! The header of an `.npy` file, and the limits on what it may ask for.
//!
//! ```text
//! | "\x93NUMPY" | version: 2 bytes | the text's length: 2 bytes in version 1, else 4 | text: a Python dict |
//! ```
//!
//! npyz parses it. But npyz allocates whatever length the file states, and its time grows exponentially with the nesting
//! of brackets, so both are bounded first.

use std::io::Read;

use anyhow::{Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The most that version 1 can have. Only structured arrays need more.
const MAX_TEXT_BYTES: u64 = u16::MAX as u64;

/// Those of the dict, the shape and a date's unit.
const MAX_BRACKETS: usize = 3;

/// As in NumPy.
const MAX_RANK: usize = 64;

/// Empty rows take no room in a file, but each has a result.
const MAX_EMPTY_ROWS: usize = 1 << 24;

const STRUCTURED: &str = "structured arrays are not supported; save one field";
const CONVERT: &str = "convert to integers, bfloat16, float16, float32 or float64";

#[derive(Clone, Copy)]
pub enum ElementType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    Bf16,
    F16,
    F32,
    F64,
}

pub struct Header {
    pub dtype: TypeStr,
    pub element: ElementType,
    /// It has at least one axis.
    pub shape: Vec<usize>,
    pub data_bytes: u64,
    pub is_fortran_order: bool,
    /// Whether the byte order is the reverse of this machine's.
    pub is_swapped: bool,
}

impl Header {
    /// Reads up to the first item, and no further.
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let header = NpyHeader::from_reader(&read_bounded(file)?[..]).map_err(|error| {
            anyhow!("the header is not valid: {}", error.to_string().lines().next().unwrap_or_default())
        })?;
        let DType::Plain(dtype) = header.dtype() else { bail!(STRUCTURED) };
        let element = element_type(&dtype)?;
        let shape: Vec<usize> = header.shape().iter().map(|&axis| axis.try_into()).collect::<Result<_, _>>()?;
        Ok(Self {
            data_bytes: checked_bytes(&shape, dtype.size_field())?,
            is_fortran_order: header.order() == Order::Fortran,
            is_swapped: ![Endianness::of_machine(), Endianness::Irrelevant].contains(&dtype.endianness()),
            dtype,
            element,
            shape,
        })
    }
}

/// The whole header, if it is short and flat enough to parse.
fn read_bounded(file: &mut impl Read) -> Result<Vec<u8>> {
    let mut read_up_to = |len: u64| {
        let mut bytes = Vec::new();
        file.take(len).read_to_end(&mut bytes).map(|_| bytes)
    };
    let magic = read_up_to(MAGIC.len() as u64)?;
    ensure!(!magic.is_empty(), "the file is empty");
    ensure!(!magic.starts_with(b"PK"), "this is a zip archive, such as .npz or .pt; save one array with numpy.save");
    ensure!(magic == MAGIC, "this is not an .npy file");

    let mut read = |len: u64| {
        let bytes = read_up_to(len)?;
        ensure!(bytes.len() as u64 == len, "the file is truncated within its header");
        Ok(bytes)
    };
    let version = read(2)?;
    ensure!(matches!(version[..], [1..=3, 0]), "version {}.{} of .npy is not supported", version[0], version[1]);
    let length = read(if version[0] == 1 { 2 } else { 4 })?;
    let text_bytes = length.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let mut text = read(text_bytes.min(MAX_TEXT_BYTES))?;

    let has = |part: &[u8]| text.windows(part.len()).any(|window| window == part);
    ensure!(!has(b"[("), STRUCTURED);
    // npyz would call this dtype of ml_dtypes a malformed header.
    ensure!(!has(b"'<f1'"), "float8 arrays (dtype <f1) are not supported; {CONVERT}");
    ensure!(text_bytes <= MAX_TEXT_BYTES, "the header has {text_bytes} bytes, and the limit is {MAX_TEXT_BYTES}");
    let brackets = text.iter().filter(|byte| b"{([".contains(byte)).count();
    ensure!(brackets <= MAX_BRACKETS, "the header is not valid: it has more brackets than a plain array's");

    // Python 2 wrote a shape as `(2L, 3L)`.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    Ok([magic, version, length, text].concat())
}

fn element_type(dtype: &TypeStr) -> Result<ElementType> {
    let name = match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Uint, 1) => return Ok(ElementType::U8),
        (TypeChar::Uint, 2) => return Ok(ElementType::U16),
        (TypeChar::Uint, 4) => return Ok(ElementType::U32),
        (TypeChar::Uint, 8) => return Ok(ElementType::U64),
        (TypeChar::Int, 1) => return Ok(ElementType::I8),
        (TypeChar::Int, 2) => return Ok(ElementType::I16),
        (TypeChar::Int, 4) => return Ok(ElementType::I32),
        (TypeChar::Int, 8) => return Ok(ElementType::I64),
        // NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two raw bytes.
        (TypeChar::RawData, 2) => return Ok(ElementType::Bf16),
        (TypeChar::Float, 2) => return Ok(ElementType::F16),
        (TypeChar::Float, 4) => return Ok(ElementType::F32),
        (TypeChar::Float, 8) => return Ok(ElementType::F64),
        (TypeChar::RawData, 1) => "float8 and other void",
        (TypeChar::Float, _) => "long double",
        (TypeChar::Bool, _) => "bool",
        (TypeChar::Complex, _) => "complex",
        (TypeChar::Object, _) => "object",
        (TypeChar::ByteStr | TypeChar::UnicodeStr, _) => "string",
        (TypeChar::DateTime, _) => "datetime",
        (TypeChar::TimeDelta, _) => "timedelta",
        _ => "void",
    };
    bail!("{name} arrays (dtype {dtype}) are not supported; {CONVERT}")
}

/// The size of an array's items, if its shape is within the limits.
fn checked_bytes(shape: &[usize], item_bytes: u64) -> Result<u64> {
    let Some((&columns, outer_shape)) = shape.split_last() else {
        bail!("an array of rank 0 has no axis to work along")
    };
    ensure!(shape.len() <= MAX_RANK, "the array has {} axes, and the limit is {MAX_RANK}", shape.len());
    // An empty axis must not hide an overflow among the others.
    let fits = shape.iter().try_fold(item_bytes as usize, |bytes, &axis| bytes.checked_mul(axis.max(1))).is_some();
    ensure!(fits, "the shape {shape:?} is too large");
    let rows: usize = outer_shape.iter().product();
    ensure!(
        columns > 0 || rows <= MAX_EMPTY_ROWS,
        "the array has {rows} empty rows, and the limit is {MAX_EMPTY_ROWS}"
    );
    Ok((rows * columns) as u64 * item_bytes)
}
