//! Opcodes and their type suffixes.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Also untyped bits and predicates.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// The width of one element.
    pub bits: u32,
    /// Two elements in one register, as in `f16x2`.
    pub is_pair: bool,
}

impl Type {
    pub const F32: Self = Self { kind: Kind::Float, bits: 32, is_pair: false };
    pub const F64: Self = Self { kind: Kind::Float, bits: 64, is_pair: false };

    pub fn parse(name: &str) -> Option<Self> {
        let (name, is_pair) = name.strip_suffix("x2").map_or((name, false), |element| (element, true));
        let (kind, bits) = match name {
            "pred" => (Kind::Unsigned, 1),
            "bf16" => (Kind::BrainFloat, 16),
            _ => match (name.split_at_checked(1)?, name[1..].parse().ok()?) {
                (("b" | "u", _), bits @ (8 | 16 | 32 | 64)) => (Kind::Unsigned, bits),
                (("s", _), bits @ (8 | 16 | 32 | 64)) => (Kind::Signed, bits),
                (("f", _), bits @ (16 | 32 | 64)) => (Kind::Float, bits),
                _ => return None,
            },
        };
        Some(Self { kind, bits, is_pair })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn total_bits(self) -> u32 {
        self.bits << u32::from(self.is_pair)
    }

    /// Ones in the bits of one element.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The integer that the low bits of a register stand for.
    pub fn integer(self, register: u64) -> i128 {
        let unused = 64 - self.bits;
        if self.is_signed() { ((register << unused) as i64 >> unused).into() } else { (register & self.mask()).into() }
    }

    /// The nearest integer that this type can hold.
    pub fn saturate(self, value: i128) -> i128 {
        let max = i128::from(self.mask() >> u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -max - 1 } else { 0 }, max)
    }
}

/// An opcode whose modifiers are taken as they are understood, so that any left over show it to be unknown.
#[derive(Clone)]
pub struct Opcode<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parts = text.split('.');
        let mut opcode = Self { name: parts.next().unwrap_or_default(), types: Vec::new(), modifiers: Vec::new() };
        for part in parts {
            match Type::parse(part) {
                Some(ty) => opcode.types.push(ty),
                None => opcode.modifiers.push(part),
            }
        }
        opcode
    }

    /// The last type, which is that of the inputs.
    pub fn ty(&self) -> Option<Type> {
        self.types.last().copied()
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        let index = self.modifiers.iter().position(|modifier| choices.contains(modifier))?;
        Some(self.modifiers.remove(index))
    }

    /// Takes one of the modifiers in `choices`, and returns what it stands for.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(modifier, _)| self.take(modifier)).map(|&(_, meaning)| meaning)
    }

    /// Drops the modifiers that only steer caches or name a scope, since simulated memory is always coherent.
    pub fn ignore_hints(&mut self) {
        const HINTS: [&str; 12] = ["weak", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "cta", "cluster", "gpu", "sys"];
        self.modifiers.retain(|m| !HINTS.contains(m) && !m.starts_with("L1::") && !m.starts_with("L2"));
    }

    pub fn is_understood(&self) -> bool {
        self.modifiers.is_empty()
    }
}
