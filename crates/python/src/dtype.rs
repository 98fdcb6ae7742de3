//! Element types: by their Python names, in DLPack and in Rust.

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use warpkit::{Element, bf16, f16};

/// An element that Python has a name for.
pub trait Item: Element {
    const NAME: &'static str;
}

macro_rules! items {
    ($($item:ty: $name:literal $code:ident,)*) => {
        $(impl Item for $item {
            const NAME: &'static str = $name;
        })*

        const TYPES: &[(&str, DLDataType)] = &[
            $(($name, DLDataType::scalar(Code::$code, 8 * size_of::<$item>() as u8)),)*
            ("bool", DLDataType::scalar(Code::BOOL, 8)),
        ];
    };
}

items! {
    f32: "float32" FLOAT,
    bf16: "bfloat16" BFLOAT,
    f16: "float16" FLOAT,
    f64: "float64" FLOAT,
    i64: "int64" INT,
    i32: "int32" INT,
    i16: "int16" INT,
    i8: "int8" INT,
    u64: "uint64" UINT,
    u32: "uint32" UINT,
    u16: "uint16" UINT,
    u8: "uint8" UINT,
}

pub fn name_of(dtype: DLDataType) -> Option<&'static str> {
    TYPES.iter().find(|(_, known)| known.matches(dtype)).map(|(name, _)| *name)
}

pub fn named(name: &str) -> Option<DLDataType> {
    TYPES.iter().find(|(known, _)| *known == name).map(|(_, dtype)| *dtype)
}

/// Evaluates a library call with `$T` as the type of the array's items, or gives a `TypeError` that lists the choices.
macro_rules! dispatch {
    ($array:ident as $T:ident: Element => $call:expr) => {
        dispatch!($array as $T: [f32, warpkit::bf16, warpkit::f16, f64, i64, i32, i16, i8, u64, u32, u16, u8] => $call)
    };
    ($array:ident as $T:ident: Float => $call:expr) => {
        dispatch!($array as $T: [f32, warpkit::bf16, warpkit::f16] => $call)
    };
    ($array:ident as $T:ident: Index => $call:expr) => {
        dispatch!($array as $T: [i32, i64] => $call)
    };
    ($array:ident as $T:ident: [$($item:ty),*] => $call:expr) => {
        match $array.dtype {
            $(<$item as $crate::dtype::Item>::NAME => {
                type $T = $item;
                $call.map_err($crate::error::Error::from)
            })*
            _ => Err($array.wrong_type(&[$(<$item as $crate::dtype::Item>::NAME),*])),
        }
    };
}
pub(crate) use dispatch;
