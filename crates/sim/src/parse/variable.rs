//! Declarations of memory, and literals.

use super::Type;

/// A state space. The numbers pick a generic address's window.
#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    /// Also constant memory.
    Global = 0,
    Shared = 1,
    Local = 2,
    Parameter = 3,
    Generic = 4,
}

impl Space {
    pub const NAMES: [(&str, Self); 9] = [
        ("global", Self::Global),
        ("const", Self::Global),
        ("shared", Self::Shared),
        ("shared::cta", Self::Shared),
        ("shared::cluster", Self::Shared),
        ("local", Self::Local),
        ("param", Self::Parameter),
        ("param::entry", Self::Parameter),
        ("param::func", Self::Parameter),
    ];
}

pub struct Variable {
    pub name: String,
    pub space: Space,
    pub align: usize,
    /// Zero for dynamic shared memory.
    pub size: usize,
    /// Its first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

impl Variable {
    /// Parses a declaration such as `.global .align 4 .b8 table[8] = {1, 2}`.
    pub fn parse(text: &str) -> Option<Self> {
        let (declaration, values) = text.split_once('=').unwrap_or((text, ""));
        let (declaration, declarator) = declaration.trim().rsplit_once(char::is_whitespace)?;
        let words: Vec<_> = declaration.split([' ', '\t', '.']).filter(|word| !word.is_empty()).collect();
        let space = words.iter().find_map(|word| Space::NAMES.iter().find(|(name, _)| name == word))?.1;
        let ty = words.iter().find_map(|word| Type::parse(word))?;
        let element = ty.total_bits() as usize / 8;
        // After `.ptr`, the alignment is that of what the parameter points to.
        let align = match words.iter().take_while(|word| **word != "ptr").position(|word| *word == "align") {
            Some(index) => words.get(index + 1)?.parse().ok()?,
            None => element,
        };

        let mut parts = declarator.split('[');
        let name = parts.next()?.to_string();
        let size =
            parts.try_fold(element, |size, side| size.checked_mul(side.trim_end_matches(']').parse().unwrap_or(0)))?;
        let mut initial = Vec::new();
        for value in values.split([',', '{', '}']).map(str::trim).filter(|value| !value.is_empty()) {
            initial.extend(literal(value, Some(ty))?.to_le_bytes().get(..element)?);
        }
        Some(Self { name, space, align: align.max(1), size: size.max(initial.len()), initial })
    }
}

/// The bits of a literal that is used as a `ty`.
pub fn literal(text: &str, ty: Option<Type>) -> Option<u64> {
    let float = |value: f64| if ty == Some(Type::F32) { (value as f32).to_bits().into() } else { value.to_bits() };
    if text.contains('.') {
        return text.parse().ok().map(float);
    }
    if let Some(magnitude) = text.strip_prefix('-') {
        return literal(magnitude, ty).map(u64::wrapping_neg);
    }
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits).map(float),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ if text == "WARP_SZ" => Some(32),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
