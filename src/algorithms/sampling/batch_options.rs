//! What a step can do besides drawing: logits processors (histories and the mask), and log-probabilities.

use super::history_tables::Histories;
use crate::types::buffer::{Read, Write};
use crate::types::shape::Segmentation;
use crate::{Error, Result};

/// Any of these but `is_single_pass` takes the kernel `sample_with_options` in place of a plain one.
#[derive(Default)]
pub(crate) struct BatchOptions<'a> {
    pub(super) histories: Option<&'a mut Histories>,
    pub mask: Option<&'a dyn Read>,
    pub log_probs: Option<&'a mut dyn Write>,
    pub processed_log_probs: Option<&'a mut dyn Write>,
    /// How many of each row's likeliest tokens, their log-probabilities, and the tokens.
    pub top: Option<(usize, &'a mut dyn Write, &'a mut dyn Write)>,
    pub is_single_pass: bool,
}

impl BatchOptions<'_> {
    pub fn is_empty(&self) -> bool {
        self.histories.is_none() && self.mask.is_none() && !self.has_log_probs()
    }

    pub fn has_log_probs(&self) -> bool {
        self.log_probs.is_some() || self.processed_log_probs.is_some() || self.top.is_some()
    }

    pub fn check(&self, segmentation: Segmentation, rows: usize, columns: usize) -> Result<()> {
        if !self.is_empty() {
            segmentation.check_equal_rows("logits with histories, a mask or log-probabilities")?;
        }
        if let Some(histories) = &self.histories {
            Error::check_length("a row of logits", columns, histories.vocabulary)?;
        }
        if let Some(mask) = self.mask {
            Error::check_length("the mask", mask.items(), rows * columns.div_ceil(32))?;
        }
        if let Some(log_probs) = &self.log_probs {
            Error::check_length("log_probs", log_probs.items(), rows)?;
        }
        if let Some(log_probs) = &self.processed_log_probs {
            Error::check_length("processed_log_probs", log_probs.items(), rows)?;
        }
        if let Some((count, log_probs, tokens)) = &self.top {
            Error::check_limit("the number of top tokens", *count as u64, columns as u64)?;
            Error::check_length("the top log-probabilities", log_probs.items(), rows * count)?;
            Error::check_length("the top tokens", tokens.items(), rows * count)?;
        }
        Ok(())
    }
}
