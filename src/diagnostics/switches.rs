//! The switches, and the environment variables that set them.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use crate::runtime::Settings;
use crate::tuning::{Overrides, Rule};
use crate::{Error, Result};

/// What a [`Gpu`](crate::Gpu) reports about its work, and switches that override its choices.
///
/// A new `Gpu` takes these from the environment variables named below, and
/// [`Gpu::with_diagnostics`](crate::Gpu::with_diagnostics) sets them in code.
/// The default has everything off, and a switch that is off costs only the test of a flag.
///
/// ```
/// # warpkit_sim::install_if_no_gpu();
/// use warpkit::{Diagnostics, Gpu};
///
/// let diagnostics = Diagnostics::default().dump("policy,launch")?.force_policy("top_k:parts=4")?.synchronize();
/// let gpu = Gpu::new(0)?.with_diagnostics(diagnostics)?;
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Diagnostics {
    pub(crate) runtime: Settings,
    pub(crate) overrides: Overrides,
    pub(crate) skips_launches: bool,
    pub(crate) synchronizes: bool,
}

impl Diagnostics {
    /// What the `WARPKIT_*` variables ask for.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`], which names the variable whose value cannot be used.
    pub fn from_env() -> Result<Self> {
        Self::default()
            .with_variable("WARPKIT_DUMP", Self::dump)?
            .with_variable("WARPKIT_FORCE_POLICY", Self::force_policy)?
            .with_variable("WARPKIT_EXCLUDE_POLICY", Self::exclude_policy)?
            .with_variable("WARPKIT_FORCE_TARGET", |this, text| {
                let target = text.trim_start_matches("sm_").parse();
                Ok(this.force_target(target.map_err(|_| Error::setting("expected an SM target, such as 80"))?))
            })?
            .with_switch("WARPKIT_IGNORE_IMAGES", Self::ignore_images)?
            .with_switch("WARPKIT_SKIP_LAUNCHES", Self::skip_launches)?
            .with_switch("WARPKIT_SYNCHRONIZE", Self::synchronize)
    }

    /// `WARPKIT_DUMP`: reports on each of a comma-separated list of topics.
    ///
    /// They are `version`, `device`, `images`, `compile_params`, `source`, `ptx`, `policy`, `launch` and `memory`, or
    /// `all`.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] for any other word.
    pub fn dump(mut self, topics: &str) -> Result<Self> {
        list(topics).try_for_each(|topic| self.runtime.dump.enable(topic))?;
        Ok(self)
    }

    /// Gives each report to `sink` in place of stderr. It runs inside warpkit's calls, so it must not make any.
    pub fn sink(mut self, sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.runtime.dump.sink = Some(Arc::new(sink));
        self
    }

    /// `WARPKIT_FORCE_POLICY`: sets knobs at every size, as in `top_k:threads=512:parts=4,sample:cluster=1`.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] for a malformed rule, or for an algorithm, knob or value that does not exist.
    pub fn force_policy(mut self, rules: &str) -> Result<Self> {
        self.overrides.forced.extend(parse_rules(rules)?);
        Ok(self)
    }

    /// `WARPKIT_EXCLUDE_POLICY`: passes over any policy that has all the knobs of a rule, as in `top_k:parts=16`.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] for a malformed rule, or for an algorithm, knob or value that does not exist.
    pub fn exclude_policy(mut self, rules: &str) -> Result<Self> {
        self.overrides.excluded.extend(parse_rules(rules)?);
        Ok(self)
    }

    /// `WARPKIT_FORCE_TARGET`: runs the kernels of an older SM target than the card's, such as 80 for sm_80,
    /// within that target's limit on a block's shared memory.
    pub fn force_target(mut self, target: u32) -> Self {
        self.runtime.forced_target = Some(target);
        self
    }

    /// `WARPKIT_IGNORE_IMAGES=1`: compiles the built-in kernels with NVRTC, as a build without nvcc does.
    pub fn ignore_images(mut self) -> Self {
        self.runtime.ignores_images = true;
        self
    }

    /// `WARPKIT_SKIP_LAUNCHES=1`: does all but launch, to measure the host's share of a call. No result is written.
    pub fn skip_launches(self) -> Self {
        Self { skips_launches: true, ..self }
    }

    /// `WARPKIT_SYNCHRONIZE=1`: waits for each launch outside a capture, so that an [`Error::Fault`] names its kernel.
    pub fn synchronize(self) -> Self {
        Self { synchronizes: true, ..self }
    }

    /// `WARPKIT_CACHE`: keeps what NVRTC compiles under this folder, or nowhere if it is `off`.
    pub fn cache_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.runtime.cache_folder = Some(folder.into());
        self
    }

    fn with_variable(self, name: &str, set: impl FnOnce(Self, &str) -> Result<Self>) -> Result<Self> {
        let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(self) };
        set(self, &value.to_string_lossy()).map_err(|error| Error::setting(format!("{name}: {error}")))
    }

    fn with_switch(self, name: &str, set: fn(Self) -> Self) -> Result<Self> {
        self.with_variable(name, |this, value| match value {
            "0" => Ok(this),
            "1" => Ok(set(this)),
            _ => Err(Error::setting("expected 0 or 1")),
        })
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|word| !word.is_empty())
}

fn parse_rules(text: &str) -> Result<Vec<Rule>> {
    list(text).map(|rule| Rule::parse(rule).map_err(Error::setting)).collect()
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diagnostics").field("dump", &self.runtime.dump).finish_non_exhaustive()
    }
}
