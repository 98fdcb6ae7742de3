//! Loads a model and its tokenizer.

use std::fs;

use anyhow::{Error, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{self, Llama, LlamaConfig};
use tokenizers::Tokenizer;

use crate::files::Files;
use crate::neox::NeoX;

pub struct Model {
    network: Network,
    tokenizer: Tokenizer,
}

enum Network {
    Llama(Llama, llama::Config),
    NeoX(NeoX),
}

/// Takes a text's next tokens and the position of the first, and gives the logits that follow the last.
pub type NextLogits<'a> = Box<dyn FnMut(&Tensor, usize) -> candle_core::Result<Tensor> + 'a>;

impl Model {
    pub fn load(files: &Files, device: &Device) -> Result<Self> {
        let config: serde_json::Value = serde_json::from_slice(&fs::read(&files.config)?)?;
        let weights = VarBuilder::from_buffered_safetensors(fs::read(&files.weights)?, DType::F32, device)?;
        let network = match config["model_type"].as_str() {
            Some("llama") => {
                let config = serde_json::from_value::<LlamaConfig>(config)?.into_config(false);
                Network::Llama(Llama::load(weights, &config)?, config)
            }
            Some("gpt_neox") => Network::NeoX(NeoX::load(weights, &serde_json::from_value(config)?)?),
            _ => bail!("the model's type is {}, but must be llama or gpt_neox", config["model_type"]),
        };
        Ok(Self { network, tokenizer: Tokenizer::from_file(&files.tokenizer).map_err(Error::msg)? })
    }

    /// Starts a text, with a cache of keys and values of its own.
    pub fn begin(&self, device: &Device) -> Result<NextLogits<'_>> {
        Ok(match &self.network {
            Network::Llama(llama, config) => {
                let mut cache = llama::Cache::new(true, DType::F32, config, device)?;
                Box::new(move |tokens, position| llama.forward(tokens, position, &mut cache))
            }
            Network::NeoX(neox) => {
                let mut cache = neox.cache();
                Box::new(move |tokens, position| neox.forward(tokens, position, &mut cache))
            }
        })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let tokens = self.tokenizer.encode(text, true).map_err(Error::msg)?;
        ensure!(!tokens.is_empty(), "the prompt is empty");
        Ok(tokens.get_ids().to_vec())
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, false).map_err(Error::msg)
    }
}
