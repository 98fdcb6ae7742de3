//! Finds the PTX in what `cuModuleLoadData` is given.

use std::ffi::CStr;
use std::io::Read;

use crate::fault::Fault;

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FATBIN_HEADER: usize = 16;
const PTX_ENTRY: usize = 1;
const LZ4_FLAG: usize = 0x2000;
const ZSTD_FLAG: usize = 0x8000;

/// The newest PTX in `image` that an `arch` card can run. `None` for machine code alone, or PTX that is too new.
///
/// # Safety
///
/// `image` must point to a whole fatbin, a cubin or a C string.
pub unsafe fn ptx(image: *const u8, arch: u32) -> Result<Option<String>, Fault> {
    // SAFETY: comparing stops at the first difference, so at a string's terminator. A fatbin's header gives its size.
    unsafe {
        let starts_with = |magic: &[u8]| magic.iter().enumerate().all(|(index, byte)| *image.add(index) == *byte);
        if starts_with(b"\x7fELF") {
            Ok(None)
        } else if starts_with(&FATBIN_MAGIC) {
            let size = image.add(8).cast::<u64>().read_unaligned() as usize;
            unpack(std::slice::from_raw_parts(image.add(FATBIN_HEADER), size), arch)
        } else {
            Ok(Some(CStr::from_ptr(image.cast()).to_string_lossy().into_owned()))
        }
    }
}

struct Entry<'a> {
    kind: usize,
    arch: usize,
    flags: usize,
    payload: &'a [u8],
    /// These two are set only if the payload is compressed.
    packed_len: usize,
    unpacked_len: usize,
}

/// Takes the first entry off a fatbin's list.
fn next_entry<'a>(entries: &mut &'a [u8]) -> Option<Entry<'a>> {
    let bytes = *entries;
    let field =
        |at: usize, len| Some(bytes.get(at..at + len)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)));
    let (payload, rest) = bytes.get(field(4, 4)?.max(1)..)?.split_at_checked(field(8, 8)?)?;
    *entries = rest;
    Some(Entry {
        kind: field(0, 2)?,
        arch: field(28, 4)?,
        flags: field(40, 4)?,
        payload,
        packed_len: field(16, 4)?,
        unpacked_len: field(56, 4)?,
    })
}

fn unpack(mut entries: &[u8], arch: u32) -> Result<Option<String>, Fault> {
    let usable =
        std::iter::from_fn(|| next_entry(&mut entries)).filter(|it| it.kind == PTX_ENTRY && it.arch <= arch as usize);
    let Some(Entry { flags, payload, packed_len, unpacked_len, .. }) = usable.max_by_key(|entry| entry.arch) else {
        return Ok(None);
    };
    let mut text = Vec::new();
    if flags & LZ4_FLAG != 0 {
        // Older toolkits use LZ4, whose decoder must not be given the payload's padding.
        text = lz4_flex::decompress(payload.get(..packed_len).unwrap_or(payload), unpacked_len).map_err(corrupt)?;
    } else if flags & ZSTD_FLAG != 0 {
        let decoder = ruzstd::decoding::StreamingDecoder::new(payload).map_err(std::io::Error::other);
        let unpacked = decoder.and_then(|mut decoder| decoder.read_to_end(&mut text));
        unpacked.map_err(corrupt)?;
    } else {
        text.extend(payload);
    }
    Ok(Some(String::from_utf8_lossy(&text).trim_end_matches('\0').to_string()))
}

fn corrupt(cause: impl std::fmt::Display) -> Fault {
    Fault::unsupported(format!("the fatbin is corrupt: {cause}"))
}
