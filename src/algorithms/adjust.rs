//! The sampler's options that take launches of their own: histories, the mask and log-probabilities.

use super::history::Histories;
use super::sample::draw;
use super::softmax::EXP_SUM_BYTES;
use super::top_k::select;
use crate::call::Call;
use crate::data::{Read, Write};
use crate::element::Type;
use crate::element::sealed::Typed;
use crate::runtime::Launch;
use crate::runtime::abi::*;
use crate::runtime::modules::ADJUST;
use crate::shape::Cut;
use crate::{Error, Result};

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
        !self.adjusts() && !self.reports()
    }

    fn adjusts(&self) -> bool {
        self.histories.is_some() || self.mask.is_some()
    }

    fn reports(&self) -> bool {
        self.log_probs.is_some() || self.top.is_some()
    }

    pub fn check(&self, cut: Cut, rows: usize, columns: usize) -> Result<()> {
        let fits = self.is_empty() || matches!(cut, Cut::Whole | Cut::Rows { .. });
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
    /// As for [`draw`], and [`check`](Self::check) must have passed for its shape.
    pub unsafe fn sample<'c>(self, call: &mut Call<'c>, item: Type, plain: SampleArguments) -> Result<()>
    where
        'a: 'c,
    {
        let (shape, adjusts, reports) = (plain.shape, self.adjusts(), self.reports());
        let tiles = shape.longest.div_ceil(ADJUST_TILE.into());
        let adjusted_stride = shape.longest.next_multiple_of(ADJUST_RUN.into());
        let mut scratch = |wanted: bool, each: u64, bytes: usize| {
            if wanted && each > 0 { call.scratch((shape.count * each) as usize * bytes) } else { Ok(0) }
        };
        let top_count = self.top.as_ref().map_or(0, |top| top.0);
        let top_values = scratch(true, top_count as u64, item.bytes)?;
        let mut arguments = AdjustArguments {
            adjusted: scratch(adjusts, adjusted_stride, size_of::<f32>())?,
            tile_sums: scratch(reports, tiles.max(1), EXP_SUM_BYTES)?,
            histories: self.histories.map(|histories| histories.tables(call)).transpose()?.unwrap_or_default(),
            mask: self.mask.map_or(Ok(0), |mask| call.read(mask))?,
            log_probs: self.log_probs.map_or(Ok(0), |log_probs| call.write(log_probs))?,
            logits: plain.logits,
            slot_of_row: plain.slot_of_row,
            tokens: plain.tokens,
            slot_count: plain.slot_count,
            stride: shape.stride,
            adjusted_stride,
            columns: shape.longest as u32,
            tiles: tiles as u32,
            top_count: top_count as u32,
            ..Default::default()
        };
        if let Some((_, log_probs, tokens)) = self.top {
            (arguments.top_log_probs, arguments.top_tokens) = (call.write(log_probs)?, call.write(tokens)?);
        }
        let adjust = call.kernel(&ADJUST, format_args!("adjust_{}", item.name))?;
        let conclude = call.kernel(&ADJUST, format_args!("conclude_{}", item.name))?;
        let early = |blocks, threads| Launch { early: true, ..Launch::new(blocks, threads) };

        // SAFETY: the caller vouches for its buffers, and the scratch has a part for each row.
        unsafe {
            if top_count > 0 {
                let (items, values, indices) = (plain.logits, top_values, arguments.top_tokens);
                select(
                    call,
                    item,
                    top_count.into(),
                    TopKArguments { shape, items, values, indices, ..Default::default() },
                )?;
            }
            call.launch(&adjust, early(shape.count * tiles, ADJUST_THREADS), &arguments)?;
            if adjusts {
                let (shape, order) = (Shape { stride: adjusted_stride, ..shape }, f32::TYPE.order(false));
                draw(call, f32::TYPE, SampleArguments { shape, order, logits: arguments.adjusted, ..plain })?;
            } else {
                draw(call, item, plain)?;
            }
            if reports || arguments.histories.marks != 0 {
                call.launch(&conclude, early(shape.count, 32), &arguments)?;
            }
        }
        Ok(())
    }
}
