//! Switches that show what the library is doing, or change it for an experiment.

mod info;
mod nvtx;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

pub use info::info;
pub(crate) use nvtx::Range;

use super::jit::Cache;
use crate::tuning::Rule;
use crate::{Error, Gpu, Result};

#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Version,
    Device,
    Images,
    CompileParams,
    Source,
    Ptx,
    Policy,
    Launch,
    Memory,
}

/// In the order of [`Topic`].
const TOPICS: [&str; 9] =
    ["version", "device", "images", "compile_params", "source", "ptx", "policy", "launch", "memory"];

type Sink = dyn Fn(&str) + Send + Sync;

/// What a [`Gpu`] reports about its work, and the choices that are taken out of its hands.
///
/// A new `Gpu` takes these from the environment variables named below, and [`Gpu::with_diagnostics`] sets them in code.
/// The default has everything off, which costs a test of a flag.
///
/// ```no_run
/// use warpkit::{Diagnostics, Gpu};
///
/// let diagnostics = Diagnostics::default().dump("policy,launch")?.force_policy("top_k:cluster=4")?.synchronize();
/// let gpu = Gpu::new(0)?.with_diagnostics(diagnostics)?;
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Diagnostics {
    /// A bit for each [`Topic`].
    topics: u16,
    sink: Option<Arc<Sink>>,
    cache_folder: Option<PathBuf>,
    pub(crate) forced: Vec<Rule>,
    pub(crate) excluded: Vec<Rule>,
    pub(crate) target: Option<u32>,
    pub(crate) ignores_images: bool,
    pub(crate) skips_launches: bool,
    pub(crate) synchronizes: bool,
}

impl Diagnostics {
    /// What the `WARPKIT_*` variables ask for.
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
    pub fn dump(mut self, topics: &str) -> Result<Self> {
        for word in list(topics) {
            self.topics |= match TOPICS.iter().position(|&topic| topic == word) {
                Some(topic) => 1 << topic,
                None if word == "all" => u16::MAX,
                None => return Err(Error::setting(format!("`{word}` is not one of {}, all", TOPICS.join(", ")))),
            };
        }
        Ok(self)
    }

    /// Gives each report to `sink` in place of stderr. It runs inside warpkit's calls, so it must not make any.
    pub fn sink(self, sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { sink: Some(Arc::new(sink)), ..self }
    }

    /// `WARPKIT_FORCE_POLICY`: sets knobs at every size, as in `top_k:threads=512:cluster=4,sample:cluster=1`.
    pub fn force_policy(mut self, rules: &str) -> Result<Self> {
        self.forced.extend(parse_rules(rules)?);
        Ok(self)
    }

    /// `WARPKIT_EXCLUDE_POLICY`: passes over any policy that has all the knobs of a rule, as in `top_k:cluster=16`.
    pub fn exclude_policy(mut self, rules: &str) -> Result<Self> {
        self.excluded.extend(parse_rules(rules)?);
        Ok(self)
    }

    /// `WARPKIT_FORCE_TARGET`: runs the kernels of an older SM target than the card's, such as 80 for sm_80.
    pub fn force_target(self, target: u32) -> Self {
        Self { target: Some(target), ..self }
    }

    /// `WARPKIT_IGNORE_IMAGES=1`: compiles the built-in kernels with NVRTC, as a build without nvcc does.
    pub fn ignore_images(self) -> Self {
        Self { ignores_images: true, ..self }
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
    pub fn cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    pub(super) fn cache(&self) -> io::Result<Cache> {
        let variable = || env::var_os("WARPKIT_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        match self.cache_folder.clone().or_else(variable).or_else(Cache::usual_parent) {
            Some(folder) if folder.as_os_str() == "off" => Err(io::Error::other("the cache is off")),
            Some(folder) => Cache::open(&folder),
            None => Err(io::Error::other("there is no home folder")),
        }
    }

    pub(crate) fn dumps(&self, topic: Topic) -> bool {
        self.topics >> topic as u16 & 1 != 0
    }

    #[cold]
    pub(crate) fn report(&self, topic: Topic, text: &str) {
        let line = format!("warpkit {}: {text}", TOPICS[topic as usize]);
        match &self.sink {
            Some(sink) => sink(&line),
            None => drop(writeln!(io::stderr().lock(), "{line}")),
        }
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
        let topics = TOPICS.iter().enumerate().filter(|(bit, _)| self.topics >> bit & 1 != 0).map(|(_, topic)| topic);
        f.debug_struct("Diagnostics").field("dump", &Vec::from_iter(topics)).finish_non_exhaustive()
    }
}

impl Gpu {
    /// Reports on `topic` if that was asked for. Otherwise `text` is not run.
    #[inline]
    pub(crate) fn dump(&self, topic: Topic, text: impl FnOnce() -> String) {
        if self.diagnostics.dumps(topic) {
            self.diagnostics.report(topic, &text());
        }
    }

    /// The reports that are made once for each `Gpu`.
    pub(crate) fn introduced(self) -> Self {
        self.dump(Topic::Version, info::versions);
        self.dump(Topic::Device, || info::card(self.stream.context(), &self.device));
        self
    }

    pub(crate) fn dump_memory(&self, what: &str, bytes: usize) {
        self.dump(Topic::Memory, || format!("{what}: {bytes} bytes; pool: {}", self.pool().stats()));
    }
}
