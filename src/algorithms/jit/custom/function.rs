//! A function that the user gives as CUDA source, and the kernels that are generated around it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::algorithms::jit::Named;
use crate::algorithms::jit::expression::cache_key;
use crate::call::Call;
use crate::runtime::abi::{CUSTOM_WORDS, Mirrored};
use crate::runtime::{Kernel, MAX_CACHE_KEY, USER_FILE};
use crate::{Error, Result};

/// What the user gave, and the layout of the type in Rust.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Text {
    type_name: String,
    function: String,
    source: String,
    size: usize,
    alignment: usize,
}

/// A user's function of two items.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    text: Text,
    /// Equal texts have the same id, which stands for them in a kernel's cache key.
    id: usize,
}

impl Function {
    pub fn new<T>(type_name: &str, function: &str, source: &str) -> Self {
        static IDS: Mutex<BTreeMap<Text, usize>> = Mutex::new(BTreeMap::new());
        let (size, alignment) = (size_of::<T>(), align_of::<T>());
        let text =
            Text { type_name: type_name.into(), function: function.into(), source: source.into(), size, alignment };
        let mut ids = IDS.lock().unwrap_or_else(PoisonError::into_inner);
        let next = ids.len();
        Self { id: *ids.entry(text.clone()).or_insert(next), text }
    }

    pub fn item_bytes(&self) -> usize {
        self.text.size
    }

    /// Instantiates a function template of `warpkit/device/{header}.cuh`. Its parameters are the user's type, the
    /// user's function and then `more`, which must determine the arguments of `__launch_bounds__`.
    pub fn kernel<A: Mirrored>(
        &self,
        call: &Call,
        header: &str,
        template: &str,
        launch_bounds: impl fmt::Display,
        more: fmt::Arguments,
    ) -> Result<Kernel<A>> {
        self.kernel_with(None, call, header, template, launch_bounds, more)
    }

    /// The same in a program that also defines a formula, if there is one, for `more` to name.
    pub fn kernel_with<A: Mirrored>(
        &self,
        formula: Option<Named>,
        call: &Call,
        header: &str,
        template: &str,
        launch_bounds: impl fmt::Display,
        more: fmt::Arguments,
    ) -> Result<Kernel<A>> {
        let Text { size, alignment, .. } = self.text;
        Error::check(size > 0 && alignment <= 16, "a custom type", "of some size, and aligned to at most 16 bytes")?;
        Error::check_limit("a custom type's size", size as u64, u64::from(CUSTOM_WORDS) * 8)?;
        let mut room = [0; MAX_CACHE_KEY];
        let cache_key = cache_key(&mut room, format_args!("{} {more}", self.id), &[formula]);
        let source = |name: &str, arguments: &str| {
            let body = format!("warpkit::detail::{template}<UsersType, UsersFunction, {more}>");
            let kernel = format!("WARPKIT_KERNEL({name}, warpkit::detail::{arguments}, ({launch_bounds}), {body})");
            let formula = formula.map(|named| named.formula.definition(named.name, named.copies)).unwrap_or_default();
            format!("#include <warpkit/device/{header}.cuh>\n{formula}{}\n{kernel}\n", self.text.declarations())
        };
        call.generated_kernel(format_args!("{template}_kernel"), cache_key, &self.text.source, source)
    }
}

impl Text {
    fn declarations(&self) -> String {
        let Self { type_name, function, size, alignment, .. } = self;
        format!(
            r#"#include <warpkit/core/half.cuh>

using warpkit::u8, warpkit::u16, warpkit::u32, warpkit::u64, warpkit::i8, warpkit::i16, warpkit::i32, warpkit::i64;
using warpkit::f16, warpkit::bf16, warpkit::f32, warpkit::f64;

#include "{USER_FILE}"

using UsersType = {type_name};
static_assert(sizeof(UsersType) == {size}, "the type has {size} bytes in Rust, and another size on the device");
static_assert(alignof(UsersType) == {alignment}, "the type is aligned to {alignment} in Rust, but not on the device");

struct UsersFunction {{
  WARPKIT_FN auto operator()(UsersType warpkit_first, UsersType warpkit_second) const {{
    return {function}(warpkit_first, warpkit_second);
  }}
}};
"#
        )
    }
}
