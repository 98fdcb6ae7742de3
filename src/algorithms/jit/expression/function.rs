//! The operations that an expression is made of.

macro_rules! functions {
    ($($variant:ident $name:literal $instructions:literal,)*) => {
        /// A function of `device/jit/operations.cuh`.
        #[derive(Clone, Copy, PartialEq)]
        pub(super) enum Function {
            $($variant,)*
        }

        impl Function {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Roughly how many instructions it compiles to on 32-bit operands, rare paths included.
            pub fn instructions(self) -> usize {
                match self {
                    $(Self::$variant => $instructions,)*
                }
            }
        }
    };
}

functions! {
    Add "add" 1,
    Sub "sub" 1,
    Mul "mul" 1,
    Div "div" 30,
    Rem "rem" 120,
    Neg "neg" 1,
    BitAnd "bit_and" 1,
    BitOr "bit_or" 1,
    BitXor "bit_xor" 1,
    BitNot "bit_not" 1,
    Shl "shl" 2,
    Shr "shr" 2,
    Less "less" 2,
    AtMost "at_most" 2,
    Equal "equal" 2,
    Least "least" 4,
    Greatest "greatest" 4,
    Abs "abs" 2,
    Select "select" 2,
    Cast "cast" 6,
    BitCast "with_bits" 0,
    Gather "gather" 6,
    Bit "bit" 8,
    Zip "zip" 0,
    MulAdd "mul_add" 1,
    Floor "floor" 1,
    Exp "exp" 15,
    Ln "ln" 30,
    Sqrt "sqrt" 20,
    Sin "sin" 100,
    Cos "cos" 100,
    Tanh "tanh" 30,
    Powf "powf" 120,
}

impl Function {
    /// Whether it takes `f16` and `bf16` as they are, and so keeps their bits. The others take them as `f32`.
    pub fn keeps_bits(self) -> bool {
        matches!(self, Self::BitCast | Self::Gather | Self::Zip)
    }

    /// Whether its operands do not determine the type of its result, which is then a template argument.
    pub fn names_result(self) -> bool {
        matches!(self, Self::Cast | Self::BitCast)
    }
}
