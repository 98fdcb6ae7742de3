//! What can be tuned. Each algorithm gives the right answer under any of these values, and lowers those that the card
//! or the input rules out.

/// An algorithm's knobs, and the values that each may take.
#[derive(Debug)]
pub(crate) struct Family {
    pub algorithm: &'static str,
    pub knobs: &'static [(&'static str, &'static [u32])],
}

pub(crate) trait Policy: Copy + PartialEq + std::fmt::Debug {
    const ALGORITHM: &'static str;
    fn set(&mut self, knob: &str, value: u32);
}

macro_rules! policies {
    ($($policy:ident for $algorithm:literal { $($(#[$doc:meta])* $knob:ident: $values:expr,)* })*) => {
        pub(crate) const FAMILIES: &[Family] =
            &[$(Family { algorithm: $algorithm, knobs: &[$((stringify!($knob), &$values)),*] }),*];
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub(crate) struct $policy {
                $($(#[$doc])* pub $knob: u32,)*
            }

            impl Policy for $policy {
                const ALGORITHM: &'static str = $algorithm;

                fn set(&mut self, knob: &str, value: u32) {
                    $(if knob == stringify!($knob) {
                        self.$knob = value;
                    })*
                }
            }
        )*
    };
}

policies! {
    TopKPolicy for "top_k" {
        threads: [128, 256, 512, 1024],
        /// Blocks that share a row.
        cluster: [1, 2, 4, 8, 16],
    }
    SortPolicy for "sort" {
        /// Into how many pieces each block's share of a level is cut.
        chunks_per_block: [1, 2, 3, 4, 6, 8],
    }
    SamplePolicy for "sample" {
        threads: [512, 1024],
        /// Blocks that share a row.
        cluster: [1, 2, 4, 8, 16],
    }
}
