//! The sampler's options that take a kernel of their own: histories, the mask and log-probabilities.

use super::history::Histories;
use super::sample::plan;
use super::top_k::select;
use crate::call::Call;
use crate::runtime::abi::*;
use crate::tuning::Size;
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Result, kernels};

#[derive(Default)]
pub(super) struct Extras<'a> {
    pub histories: Option<&'a mut Histories>,
    pub mask: Option<&'a dyn Read>,
    pub log_probs: Option<&'a mut dyn Write>,
    /// How many of each row's likeliest tokens, their log-probabilities, and the tokens.
    pub top: Option<(usize, &'a mut dyn Write, &'a mut dyn Write)>,
}

impl<'a> Extras<'a> {
    pub fn is_empty(&self) -> bool {
        self.histories.is_none() && self.mask.is_none() && self.log_probs.is_none() && self.top.is_none()
    }

    fn reports(&self) -> bool {
        self.log_probs.is_some() || self.top.as_ref().is_some_and(|top| top.0 > 0)
    }

    pub fn check(&self, cut: Segmentation, rows: usize, columns: usize) -> Result<()> {
        let fits = self.is_empty() || matches!(cut, Segmentation::Whole | Segmentation::Rows { .. });
        Error::check(fits, "logits with histories, a mask or log-probabilities", "whole or in rows")?;
        if let Some(histories) = &self.histories {
            Error::check_length("a row of logits", columns, histories.vocabulary)?;
        }
        if let Some(mask) = self.mask {
            Error::check_length("the mask", mask.items(), rows * columns.div_ceil(32))?;
        }
        if let Some(log_probs) = &self.log_probs {
            Error::check_length("log_probs", log_probs.items(), rows)?;
        }
        if let Some((count, log_probs, tokens)) = &self.top {
            Error::check_limit("the number of top tokens", *count as u64, columns as u64)?;
            Error::check_length("the top log-probabilities", log_probs.items(), rows * count)?;
            Error::check_length("the top tokens", tokens.items(), rows * count)?;
        }
        Ok(())
    }

    /// Runs the `plain` sampler with these options.
    ///
    /// # Safety
    ///
    /// The shape must fit the logits, the map and the tokens must have an item for each row, and [`check`](Self::check)
    /// must have passed for that shape.
    pub unsafe fn sample<'c>(self, call: &mut Call<'c>, item: Type, plain: SampleArguments) -> Result<()>
    where
        'a: 'c,
    {
        let (shape, reports) = (plain.shape, self.reports());
        let kernel = call.kernel(kernels::sample_with_options(item))?;
        let launch = plan(call, &kernel, Size::of(&shape, item.bytes), reports)?;

        let mut arguments = ProcessedSampleArguments {
            plain,
            histories: self.histories.map(|histories| histories.tables(call)).transpose()?.unwrap_or_default(),
            mask: self.mask.map_or(Ok(0), |mask| call.read(mask))?,
            finished: call.state("sample", size_of::<u32>())?,
            ..Default::default()
        };
        let report = &mut arguments.log_probs;
        if let Some(log_probs) = self.log_probs {
            report.log_probs = call.write(log_probs)?;
            report.rendezvous = call.state("sample's rendezvous", shape.count as usize * size_of::<u64>())?;
        }
        if let Some((count, log_probs, tokens)) = self.top {
            (report.top_log_probs, report.top_tokens) = (call.write(log_probs)?, call.write(tokens)?);
            report.top_count = count as u32;

            // More top tokens than the sieve holds are left to a top-k of their own.
            if report.top_count > GROUPS_PER_THREAD * launch.threads {
                let values = call.scratch(shape.count as usize * count * item.bytes)?;
                let (items, indices) = (plain.logits, report.top_tokens);
                let buffers = TopKArguments { shape, items, values, indices, ..Default::default() };
                // SAFETY: the shape fits the logits, and both outputs hold `count` for each row.
                unsafe { select(call, item, count.into(), buffers)? };
            }
        }
        // SAFETY: the caller vouches for its buffers, and the state has a meeting for each row.
        unsafe { call.launch(&kernel, launch, &arguments) }
    }
}
