//! The reports that `WARPKIT_DUMP` asks for.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use crate::{Error, Result};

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

/// Which topics are reported, and where to.
#[derive(Clone, Default)]
pub(crate) struct Dump {
    /// A bit for each [`Topic`].
    topics: u16,
    /// Takes the reports in place of stderr.
    pub sink: Option<Arc<Sink>>,
}

impl Dump {
    /// Switches on the topic with this name, or `all`.
    pub fn enable(&mut self, name: &str) -> Result<()> {
        self.topics |= match TOPICS.iter().position(|&topic| topic == name) {
            Some(topic) => 1 << topic,
            None if name == "all" => u16::MAX,
            None => return Err(Error::setting(format!("`{name}` is not one of {}, all", TOPICS.join(", ")))),
        };
        Ok(())
    }

    pub fn is_enabled(&self, topic: Topic) -> bool {
        self.topics >> topic as u16 & 1 != 0
    }

    /// Reports on `topic` if it is enabled. Otherwise `text` is not run.
    #[inline]
    pub fn report(&self, topic: Topic, text: impl FnOnce() -> String) {
        if self.is_enabled(topic) {
            self.write(topic, &text());
        }
    }

    #[cold]
    fn write(&self, topic: Topic, text: &str) {
        let line = format!("warpkit {}: {text}", TOPICS[topic as usize]);
        match &self.sink {
            Some(sink) => sink(&line),
            None => drop(writeln!(io::stderr().lock(), "{line}")),
        }
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let enabled = TOPICS.iter().enumerate().filter(|(bit, _)| self.topics >> bit & 1 != 0);
        f.debug_list().entries(enabled.map(|(_, topic)| topic)).finish()
    }
}
